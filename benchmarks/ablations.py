"""The book's ablations: both papers' parts, and our own loss terms. They need a GPU.

    python benchmarks/ablations.py DATA SECOND_STAGE [STUDY...]

DATA holds bdd100k and bdd10k-small. SECOND_STAGE is the run folder `second` of
train_translator.py, whose scenes lie beside it. The runs stay in runs/ablations/, and resume.
"""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from faults import MEASURES
from networks import TRIALS
from train_translator import THIRD_STAGE

from n2d3_book.tables import tables_folder
from n2d3_core import train, translate
from n2d3_core.experiments import ablations
from n2d3_core.experiments.sweeps import Variant
from n2d3_core.media.paths import runs_folder

# The paper's networks at half their width, with CUT's crops, optimiser and mean over layers.
FROM_SCRATCH = {
    "preset": "paper",
    "precision": "bfloat16",
    "crop_width": 256,
    "zoom": 286 / 256,
    "width": 32,
    "critic_width": 32,
    "degnce_weight": 0.2,
    "learning_rate": 2e-4,
    "beta1": 0.5,
}


class Study(NamedTuple):
    task: str | None
    variants: Sequence[Variant]
    seeds: int
    settings: dict[str, Any]


def studies(second_stage: Path) -> dict[str, Study]:
    components = [v for v in ablations.DEGNCE if v.table == "components" and v.seeds > 1]
    uniprior = [variant for variant in ablations.UNIPRIOR if variant.table != "alpha"]
    scores = {"scores": "inception,clip,objects,ssim"}
    long = {"preset": "long", "start_from": second_stage, "scenes": second_stage.parent / "scenes"}
    long |= THIRD_STAGE | {"batch_size": 1, "scores": "inception,clip,objects,detector"}
    return {
        "degnce": Study(None, components, 4, FROM_SCRATCH | scores | {"steps": 4000}),
        "fast_losses": Study(None, ablations.FAST_LOSSES, 3, scores | {"steps": 1500}),
        "long_losses": Study(None, ablations.LONG_LOSSES, 3, long | {"steps": 500}),
        "uniprior": Study("classify", uniprior, 6, {"steps": 800}),
        "segmentation": Study("segment", uniprior, 6, {"steps": 1000}),
    }


def measure(name: str, study: Study, data: Path) -> Iterator[dict[str, Any]]:
    dataset = TRIALS[study.task].dataset if study.task else "bdd100k"
    shared = {"dataset": dataset, "data_root": data / dataset, "preset": "fast"} | study.settings
    for variant in study.variants:
        for seed in range(study.seeds):
            folder = runs_folder() / "ablations" / name / f"{variant.name} {seed}"
            run = train(study.task, **shared | dict(variant.parameters), seed=seed, run_dir=folder)
            row = {"table": variant.table, "variant": variant.name, "seed": seed}
            row |= {key: x for key, x in run.metrics.items() if isinstance(x, int | float)}
            if name.endswith("losses"):
                model = partial(translate, model=run.folder.model)
                row |= {fault.__name__: float(fault(model)) for fault in MEASURES}
            print(row, flush=True)
            yield row


if __name__ == "__main__":
    for known, chosen in studies(Path(sys.argv[2])).items():
        if known in sys.argv[3:] or not sys.argv[3:]:
            table = pd.DataFrame(measure(known, chosen, Path(sys.argv[1])))
            table.round(3).to_csv(tables_folder() / f"{known}.csv", index=False)
