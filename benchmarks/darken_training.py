"""Train the classifier and the segmenter with `RandomNight` or with dark twins; score real nights.

    python benchmarks/darken_training.py DATA

DATA holds bdd100k and bdd10k-small. The runs stay in runs/darken/.
"""

import contextlib
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch
from networks import TRIALS
from torch import Tensor

from n2d3_book.tables import tables_folder
from n2d3_core import train
from n2d3_core.augment.dark_twins import brighten_some
from n2d3_core.augment.nightfall import nightfall
from n2d3_core.media.paths import runs_folder
from n2d3_core.understanding.step import UniPriorStep

BUDGETS: dict[str, dict[str, Any]] = {
    "segment": {"steps": 100},
    "classify": {"steps": 60, "height": 64, "width": 64},
}
AUGMENTATIONS: dict[str, dict[str, Any]] = {
    "the paper's twins": {"street_share": 0},
    "our street twins": {},
    "RandomNight": {},
}


def _nights(step: UniPriorStep, day: Tensor, _: Tensor, rng: torch.Generator) -> Tensor:
    return brighten_some(nightfall(day, rng), step.config.brightened_share, rng)


def measure(data: Path, task: str, augmentation: str, seed: int) -> dict[str, Any]:
    trial, ours = TRIALS[task], augmentation == "RandomNight"
    with patch.object(UniPriorStep, "twins", _nights) if ours else contextlib.nullcontext():
        metrics = train(
            task,
            dataset=trial.dataset,
            data_root=data / trial.dataset,
            preset="fast",
            method="twins",
            seed=seed,
            run_dir=runs_folder() / "darken" / f"{task}-{augmentation.replace(' ', '-')}-{seed}",
            **BUDGETS[task] | AUGMENTATIONS[augmentation],
        ).metrics
    parts = "day", "night", "night_other_half"
    scores = {part: round(metrics[f"{part}_{trial.score}"], 2) for part in parts}
    print(row := {"task": task, "augmentation": augmentation, "seed": seed} | scores, flush=True)
    return row


if __name__ == "__main__":
    rows = [
        measure(Path(sys.argv[1]), task, augmentation, seed)
        for task in BUDGETS
        for augmentation in AUGMENTATIONS
        for seed in range(3)
    ]
    pd.DataFrame(rows).to_csv(tables_folder() / "darken_training.csv", index=False)
