"""The book's ablations: both papers' parts, and our own loss terms.

    python benchmarks/ablations.py DATA [STUDY...]

DATA holds bdd100k and bdd10k-small. The runs stay in runs/ablations/, and resume.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from faults import MEASURES
from networks import TRIALS

from n2d3_book.tables import tables_folder
from n2d3_core import translate
from n2d3_core.datasets import read_dataset
from n2d3_core.evaluation.scoring import UNTRANSLATED
from n2d3_core.experiments import ablations
from n2d3_core.experiments.sweeps import Variant, finished_runs
from n2d3_core.media.paths import runs_folder
from n2d3_core.media.pictures import read_picture, resize_picture, write_picture

Row = dict[str, Any]
FOLDER = runs_folder() / "ablations"
# The paper's networks at a quarter of their width, with CUT's optimiser and mean over layers.
FROM_SCRATCH = {
    "preset": "paper",
    "crop_height": 64,
    "crop_width": 64,
    "zoom": 1.125,
    "width": 16,
    "critic_width": 16,
    "degnce_weight": 0.2,
    "learning_rate": 2e-4,
    "beta1": 0.5,
    "steps": 2000,
    "scores": "inception,ssim",
}


def thumbnails(data: Path) -> Path:
    """Scored against full-size days, results this small would be judged by their blur alone."""
    frames, root = read_dataset("bdd100k", data / "bdd100k"), runs_folder() / "thumbnails"
    sides = frames.train.night, frames.train.day, frames.test.night, frames.test.day
    for name, paths in zip(("trainA", "trainB", "testA", "testB"), sides, strict=True):
        (root / name).mkdir(parents=True, exist_ok=True)
        for path in paths:
            if not (target := root / name / f"{path.stem}.png").exists():
                write_picture(target, resize_picture(read_picture(path), 72, 128))
    return root


def degnce(data: Path) -> Iterator[Row]:
    variants = [v for v in ablations.DEGNCE if v.table == "components" and v.seeds > 1]
    variants.append(Variant("controls", "after one step", {"steps": 1}))
    shared = FROM_SCRATCH | {"dataset": "folder", "data_root": thumbnails(data)}
    for row, run in finished_runs(None, variants, shared, FOLDER / "degnce"):
        yield row
        if row["table"] == "controls":
            night = {key: x["value"] for key, x in run.metrics["rows"][UNTRANSLATED].items()}
            yield row | night | {"variant": UNTRANSLATED, "steps": 0, "seconds": 0}


def fast_losses(data: Path) -> Iterator[Row]:
    shared: Row = {"dataset": "bdd100k", "data_root": data / "bdd100k", "preset": "fast"}
    shared |= {"steps": 1500, "scores": "inception,clip,objects"}
    for row, run in finished_runs(None, ablations.FAST_LOSSES, shared, FOLDER / "fast_losses"):
        model = partial(translate, model=run.folder.model)
        yield row | {fault.__name__: float(fault(model)) for fault in MEASURES}


def uniprior(data: Path, task: str = "classify", steps: int = 800) -> Iterator[Row]:
    variants = [v._replace(seeds=6) for v in ablations.UNIPRIOR if v.table != "alpha"]
    dataset = TRIALS[task].dataset
    shared: Row = {"dataset": dataset, "data_root": data / dataset, "preset": "fast"}
    runs = finished_runs(task, variants, shared | {"steps": steps}, FOLDER / task)
    return (row for row, _ in runs)


STUDIES: dict[str, Callable[[Path], Iterator[Row]]] = {
    "degnce": degnce,
    "fast_losses": fast_losses,
    "uniprior": uniprior,
    "segmentation": partial(uniprior, task="segment", steps=1000),
}

if __name__ == "__main__":
    for name in sys.argv[2:] or STUDIES:
        rows = []
        for found in STUDIES[name](Path(sys.argv[1]).resolve()):
            print(found, flush=True)
            rows.append(found)
        pd.DataFrame(rows).round(3).to_csv(tables_folder() / f"{name}.csv", index=False)
