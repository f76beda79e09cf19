"""The enhancer on LOL and in front of the three tasks: the supplement's Tables 2 to 4.

    python benchmarks/enhancer.py DATA [SIDE [PICTURES]]   # After tasks.py.

DATA holds lol and the tasks' sets. The supplement's variants are fitted at SIDE (the paper's is
256), on at most PICTURES nights of each task. `fast` and its controls get all of them.
"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from networks import TRIALS, score_behind, untuned_nights
from torch import Tensor

from n2d3_core.datasets.lol import read_pairs
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.enhancement.recipe import choose_recipe
from n2d3_core.evaluation.restoration import plain_control, score_pairs
from n2d3_core.io.paths import tables_folder
from n2d3_core.workflows.ablations import ENHANCER

Method = Callable[[Tensor], Tensor]


def method(preset: str, **changes: object) -> Method:
    return partial(enhance_pictures, recipe=choose_recipe(preset, changes))


def main(data_root: str, side: str = "256", pictures: str = "10000") -> None:
    data = Path(data_root)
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
                nights = untuned_nights(task, data, 10_000 if table == "fast" else int(pictures))
                estimates[f"gain in {trial.label}"] = score_behind(work, task, "full", nights)[1]
        print(table, variant, estimates, flush=True)
        for score, estimate in estimates.items():
            rows.append({"table": table, "variant": variant, "score": score, **estimate._asdict()})
        pd.DataFrame(rows).round(3).to_csv(tables_folder() / "enhancer.csv", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
