"""The enhancer on LOL and in front of the three tasks: the supplement's Tables 2 to 4.

python benchmarks/enhancer.py data --side 64 --pictures 12   # After tasks.py.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cyclopts
import pandas as pd
import torch
from networks import TRIALS, run_dir, score_behind, untuned_nights
from torch import Tensor

from n2d3_book.lol import read_pairs
from n2d3_book.restoration import plain_control, score_pairs
from n2d3_book.tables import tables_folder
from n2d3_core.enhancement.config import choose_config
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.experiments.ablations import ENHANCER

Method = Callable[[Tensor], Tensor]


def method(preset: str, **changes: object) -> Method:
    return partial(enhance_pictures, config=choose_config(preset, changes))


def main(
    data: Path,
    /,
    *,
    side: int = 256,
    pictures: int = 10_000,
    classify: tuple[Path, str] | None = None,
    segment: tuple[Path, str] | None = None,
    detect_faces: tuple[Path, str] | None = None,
) -> None:
    """Score every variant of the enhancer.

    Args:
        data: The folder that holds lol and the tasks' data sets.
        side: The supplement's variants are fitted at this size.
        pictures: They get at most this many nights of each task. `fast` gets all.
        classify: A run folder, and the name of a data set. Default: those of tasks.py.
        segment: Likewise.
        detect_faces: Likewise.
    """
    networks = dict(zip(TRIALS, (classify, segment, detect_faces), strict=True))
    controls: dict[str, Method] = {"no enhancer": torch.clone, "plain control": plain_control}
    ours = controls | {"fast, zero steps": method("fast", steps=0), "fast": method("fast")}
    controls["paper, zero steps"] = method("paper", side=side, steps=0)
    runs = [("fast", *pair) for pair in ours.items()]
    runs += [("controls", *pair) for pair in controls.items()]
    runs += [
        (v.table, v.name, method(**{"preset": "paper", "side": side, **v.parameters}))
        for v in ENHANCER
    ]
    rows = []
    for table, variant, work in runs:
        restored = score_pairs(work, read_pairs(data / "lol" / "eval15"))
        estimates = {name.upper(): estimate for name, estimate in restored.items()}
        for task, trial in TRIALS.items():
            # As in the supplement, the loss weights are varied for classification alone.
            if table != "weights" or task == "classify":
                model, dataset = networks[task] or (run_dir(task, "full"), trial.dataset)
                nights = untuned_nights(
                    task, data / dataset, 10_000 if table == "fast" else pictures
                )
                estimates[f"gain in {trial.label}"] = score_behind(work, task, model, nights)[1]
        print(table, variant, estimates, flush=True)
        for score, estimate in estimates.items():
            rows.append({"table": table, "variant": variant, "score": score, **estimate._asdict()})
        pd.DataFrame(rows).round(3).to_csv(tables_folder() / "enhancer.csv", index=False)


if __name__ == "__main__":
    cyclopts.run(main)
