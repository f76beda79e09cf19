"""Quality against wall time: `fast` and CUT's recipe, ten minutes each, through papermill.

python benchmarks/race.py data/bdd100k
"""

import dataclasses
import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor

from n2d3_book.tables import tables_folder
from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import NightAndDay
from n2d3_core.evaluation.scoring import Method, Scorer, applying, untranslated
from n2d3_core.experiments.ablations import CUT_RECIPE
from n2d3_core.inference.models import open_translator
from n2d3_core.media.model_files import load_tensors
from n2d3_core.media.paths import project_folder, runs_folder
from n2d3_core.ops.devices import has_fast_bfloat16, pick_device
from n2d3_core.ops.resizing import resize
from n2d3_core.training.run_folder import RunFolder

DEVICE = pick_device()
BFLOAT16 = has_fast_bfloat16(DEVICE)
# CUT gets bfloat16 too, or the race would be between precisions.
RECIPES: dict[str, dict[str, Any]] = {
    "fast": {"preset": "fast"},
    "CUT": CUT_RECIPE | {"precision": "bfloat16" if BFLOAT16 else "float32"},
}
SCORED_MINUTES = (2, 5, 10)


def train(run: RunFolder, parameters: dict[str, object]) -> None:
    """Keep a copy of the model that the run publishes at each minute."""
    run.path.mkdir(parents=True, exist_ok=True)
    notebook = project_folder() / "notebooks" / "train.ipynb"
    given = json.dumps(parameters | {"minutes": 10, "run_dir": str(run.path)})
    command = [sys.executable, "-m", "papermill", str(notebook), str(run.path / "out.ipynb")]
    began, process = time.monotonic(), subprocess.Popen([*command, "-y", given])
    while process.poll() is None:
        time.sleep(1)
        minute = len(list(run.path.glob("sheets/*.jpg")))
        if minute in SCORED_MINUTES and not snapshot(run, minute).exists():
            shutil.copy(run.model, snapshot(run, minute))
    if process.returncode:
        sys.exit(process.returncode)
    shutil.copy(run.model, snapshot(run, SCORED_MINUTES[-1]))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{run.path.name}: {time.monotonic() - began:.0f} s in all, ru_maxrss {peak}")


def snapshot(run: RunFolder, minute: int) -> Path:
    return run.path / f"minute-{minute}.safetensors"


def method(name: str, model: Path) -> Method:
    generator = open_translator(model, DEVICE)

    def at_training_scale(night: Tensor) -> Tensor:
        with torch.autocast(DEVICE.type, torch.bfloat16, enabled=BFLOAT16):
            return resize(generator(resize(night, (288, 512))), night.shape[2:])

    return applying(at_training_scale if name == "CUT" else generator, DEVICE)


def main(data_root: str, *names: str) -> None:
    runs = {name: RunFolder(runs_folder() / "race" / name) for name in RECIPES}
    for name in names or RECIPES:
        if not runs[name].metrics.exists():
            unscored = {"scored_pictures": 0} if name == "CUT" else {}  # Nine seconds a frame.
            train(
                runs[name],
                {"dataset": "bdd100k", "data_root": data_root} | RECIPES[name] | unscored,
            )
    if names:
        return

    data = read_dataset("bdd100k", data_root)
    untuned = dataclasses.replace(data, test=NightAndDay(data.test.night[1::4], data.test.day))
    scorer = Scorer(untuned, ["inception", "objects"], DEVICE)
    rows = []
    for name, run in runs.items():
        for minute in (0, *SCORED_MINUTES):
            model = snapshot(run, minute)
            steps = (
                load_tensors(model, "night-to-day translator")[1]["trained_steps"] if minute else 0
            )
            scores = scorer.compare({name: method(name, model) if minute else untranslated})
            values = {score: estimate.value for score, estimate in scores.rows[name].items()}
            rows.append({"recipe": name, "minutes": minute, "steps": steps, **values})
            print(rows[-1], flush=True)
    pd.DataFrame(rows).round(2).to_csv(tables_folder() / "race.csv", index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
