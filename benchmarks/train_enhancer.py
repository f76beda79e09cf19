"""Train the shipped enhancer: first its meter, then its denoiser. A stopped run resumes.

    python benchmarks/train_enhancer.py SCENES BDD100K RUN_DIR

SCENES is a folder of photos, of which the well-lit ones are used. The model is written to
RUN_DIR/model.safetensors.
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.crops import CropStream
from n2d3_core.datasets.layout import fingerprint
from n2d3_core.datasets.pixel_samples import PixelSampleStream
from n2d3_core.enhancement.model import EnhancerModel, save_enhancer
from n2d3_core.enhancement.steps import DenoiserStep, MeterStep
from n2d3_core.experiments.callbacks import ProgressBar
from n2d3_core.media.paths import BDD100K_NOTICE
from n2d3_core.media.pictures import list_pictures, read_picture
from n2d3_core.ops.devices import pick_device
from n2d3_core.training.budget import Budget, hold_then_decay
from n2d3_core.training.code_digests import CodeDigests
from n2d3_core.training.loading import Batches
from n2d3_core.training.loop import fit
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.step import Step

SEED = 0
STEPS = {"meter": 6000, "denoiser": 18_000}
NOTICE = (
    "Trained on SICE (Cai et al., 2018), which is for non-commercial use, and on BDD100K.\n\n"
    + BDD100K_NOTICE.read_text(encoding="utf-8")
)


def well_lit(folder: Path) -> Sequence[Path]:
    return [
        path for path in list_pictures(folder) if 0.36 <= read_picture(path).mean() / 255 <= 0.6
    ]


def main(scenes_folder: Path, bdd100k: Path, run_dir: Path) -> None:
    scenes, nights = well_lit(scenes_folder), read_dataset("bdd100k", bdd100k).train.night
    record: dict[str, Any] = {"seed": SEED, "scene_pictures": fingerprint(scenes)}
    record["night_pictures"] = fingerprint(nights)

    def train(name: str, step: Step, batches: Batches) -> None:
        folder, bar, steps = RunFolder(run_dir / name), ProgressBar(), STEPS[name]
        with folder.claim(record | {"steps": steps}, CodeDigests.of({"the step": type(step)})):
            fit(
                step,
                batches,
                Budget(steps),
                hold_then_decay,
                folder,
                SEED,
                lambda s: bar(folder, s),
            )

    torch.manual_seed(SEED)
    model, device = EnhancerModel(), pick_device()
    samples = [
        PixelSampleStream(scenes, side=48, zoom=5, least=0.35, seed=(SEED, 0)),
        PixelSampleStream(nights, side=48, zoom=4, least=0.6, seed=(SEED, 1)),
    ]
    train("meter", MeterStep(model.meter, device), Batches(samples, 25))
    crops = CropStream(scenes, crop=(96, 96), zoom=4.5, seed=(SEED, 2))
    train("denoiser", DenoiserStep(model.denoiser, model.meter, device), Batches([crops], 8))
    provenance = record | {"trained_steps": STEPS, "notice": NOTICE}
    save_enhancer(run_dir / "model.safetensors", model, provenance)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
