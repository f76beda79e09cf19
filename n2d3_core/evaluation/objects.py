"""The objects score: does a classifier fitted by day still recognise what is in the boxes?"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.bdd100k import OBJECT_CLASSES, object_class
from n2d3_core.datasets.layout import Box
from n2d3_core.evaluation.confusion import Confusion, balanced_accuracy, sparse_confusion
from n2d3_core.evaluation.engine import Translated
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.pictures import cut_box
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.devices import move_to

OBJECT_NETWORK = "resnet18.tv_in1k"
CROP_SIZE = 96


def cut_boxes(picture: np.ndarray, boxes: Sequence[Box]) -> tuple[list[np.ndarray], list[int]]:
    """A square crop and a class for each box of a scored class and size."""
    crops, classes = [], []
    for box in boxes:
        if (label := object_class(box)) is not None and (inside := cut_box(picture, box[1:])).size:
            crop = Image.fromarray(inside).resize((CROP_SIZE, CROP_SIZE), Image.Resampling.BICUBIC)
            crops.append(np.asarray(crop))
            classes.append(label)
    return crops, classes


def fit_ridge(features: Tensor, classes: Tensor, penalty: float = 10.0) -> Tensor:
    """Weights (D, classes) for unit-length features, with every class weighted alike."""
    x = F.normalize(features.double())
    targets = F.one_hot(classes, len(OBJECT_CLASSES)).double()
    weighted = x.T * (len(classes) / classes.bincount()[classes])
    gram = weighted @ x + penalty * torch.eye(x.shape[1])
    weights: Tensor = torch.linalg.solve(gram, weighted @ targets)
    return weights


class Objects(Confusion[Translated]):
    """The balanced accuracy, on the results' boxes, of a ridge classifier of the day's boxes."""

    def __init__(self, boxes: Mapping[Path, Sequence[Box]], device: torch.device) -> None:
        super().__init__({"objects": balanced_accuracy})
        self._boxes, self._device = boxes, device
        self._network = move_to(Pretrained(OBJECT_NETWORK, num_classes=0), device)
        self._by_day: list[tuple[Tensor, Tensor]] = []

    def observe_day(self, path: Path, day: np.ndarray) -> None:
        if cut := self._features(path, day):
            self._by_day.append(cut)

    def observe(self, seen: Translated) -> Tensor | None:
        if not self._by_day or not (cut := self._features(seen.path, seen.result)):
            return None
        features, classes = cut
        predicted = (features.double() @ self._ridge).argmax(1)
        return sparse_confusion(classes, predicted, len(OBJECT_CLASSES))

    def protocol(self, tallies: Sequence[Tensor]) -> str:
        boxes = sum(int(confusion.sum()) for confusion in tallies)
        return f"{boxes} boxes at {CROP_SIZE} px, ridge classifier on timm/{OBJECT_NETWORK}"

    @cached_property
    def _ridge(self) -> Tensor:
        features, classes = map(torch.cat, zip(*self._by_day, strict=True))
        return fit_ridge(features, classes)

    def _features(self, path: Path, picture: np.ndarray) -> tuple[Tensor, Tensor] | None:
        crops, classes = cut_boxes(picture, self._boxes.get(path, ()))
        if not crops:
            return None
        features = disk_cached(
            OBJECT_NETWORK,
            crops,
            lambda: self._network(to_tensor(np.stack(crops)).to(self._device)),
        )
        return features, torch.tensor(classes)
