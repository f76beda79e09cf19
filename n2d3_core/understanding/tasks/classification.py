"""One class for each picture."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.datasets import bdd100k, class_folders, samples
from n2d3_core.datasets.layout import Reader
from n2d3_core.evaluation.confusion import PredictedClasses, accuracy, balanced_accuracy
from n2d3_core.media.pictures import resize_picture
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.head import Head
from n2d3_core.understanding.tasks import FAST, Task


class Classifier(Head):
    def __init__(self, channels: Sequence[int], classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(channels[-1], classes)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        logits: Tensor = self.linear(stages[-1].mean((2, 3)))
        return logits

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.cross_entropy(logits, targets)

    def postprocess(self, output: Tensor, size: Sequence[int]) -> Tensor:
        return output.argmax()


def _shrink(picture: np.ndarray, config: UniPriorConfig) -> np.ndarray:
    """Or a large photo's noise would average away."""
    height, width = picture.shape[:2]
    scale = min(1, max(config.height / height, config.width / width))
    return resize_picture(picture, round(height * scale), round(width * scale))


TASK = Task(
    name="classify",
    kind="classifier",
    head=lambda channels, classes, config: Classifier(channels, classes),
    datasets={
        "samples": Reader(samples.read_scenes, samples.LAYOUT, samples.SOURCE),
        "bdd100k": Reader(bdd100k.read_objects, bdd100k.LAYOUT, bdd100k.SOURCE),
        "codan": class_folders.CODAN,
        "folder": class_folders.FOLDER,
    },
    score=PredictedClasses({"balanced_accuracy": balanced_accuracy, "top1": accuracy}),
    presets={
        "paper": {},
        "fast": {
            **FAST,
            "height": 96,
            "width": 96,
            "batch_size": 16,
            "frozen_statistics": True,
            "balanced": True,
            "keep_shape": True,
            "head_rate": 20.0,
            "teacher_tokens": 64,
            "taught_pictures": 2,
            "learning_rate": 5e-5,
        },
    },
    paper_datasets=["codan"],
    fast_on_samples={"height": 64, "width": 64, "teacher_tokens": 16},
    own_settings=["balanced", "keep_shape", "stages"],
    before_darkening=_shrink,
)
