"""Train the shipped `long` translator, in its two stages. A stopped run resumes.

    python benchmarks/train_translator.py SCENES BDD100K RUN_DIR

SCENES is a folder of photos, of which the well-lit ones are used. The model is written to
RUN_DIR/model.safetensors.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

from train_enhancer import NOTICE, well_lit

from n2d3_core import train
from n2d3_core.media.model_files import load_tensors, save_tensors
from n2d3_core.translation.translator_files import KIND

# Small crops and VGG-16 alone, since the full discriminator would leave a dark sky dark.
FIRST_STAGE: dict[str, Any] = {
    "steps": 3600,
    "crop_height": 320,
    "crop_width": 576,
    "shrink": 2,
    "batch_size": 1,
    "critic": "vgg16.tv_in1k",
    "late_share": 0,
    "warm_up": 0.25,
    "perceptual_weight": 0,
    "content_weight": 1,
    "signal_weight": 0.3,
}
STAGES = {"first": FIRST_STAGE, "second": {"warm_up": 0}}


def publish(model: Path, target: Path) -> None:
    """In float16, which halves the file, and with the terms of the scenes too."""
    tensors, settings = load_tensors(model, KIND)
    halved = {name: weights.half() for name, weights in tensors.items()}
    save_tensors(target, halved, KIND, settings | {"notice": NOTICE})


def main(photos: Path, bdd100k: Path, run_dir: Path) -> None:
    (scenes := run_dir / "scenes").mkdir(parents=True, exist_ok=True)
    for path in well_lit(photos):
        shutil.copy(path, scenes)
    shared: dict[str, Any] = {"dataset": "bdd100k", "data_root": bdd100k, "scenes": scenes}
    shared |= {"preset": "long", "verbose": True}
    for name, stage in STAGES.items():
        shared["start_from"] = train(**shared | stage, run_dir=run_dir / name).folder.model
    publish(shared["start_from"], run_dir / "model.safetensors")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
