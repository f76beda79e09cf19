"""The objects score: does a classifier fitted by day still recognise what is in the boxes?"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.bdd100k import OBJECT_CLASSES, object_class
from n2d3_core.datasets.layout import Box
from n2d3_core.evaluation.confusion import balanced_accuracy, sparse_confusion
from n2d3_core.evaluation.estimates import Estimate, bootstrap_confusion
from n2d3_core.media.cache import remembered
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


class Objects:
    """The balanced accuracy, on the results' boxes, of a ridge classifier of the day's boxes."""

    def __init__(
        self,
        day: Iterable[tuple[Path, np.ndarray]],
        boxes: Mapping[Path, Sequence[Box]],
        device: torch.device,
    ) -> None:
        self._boxes, self._device = boxes, device
        self._network = move_to(Pretrained(OBJECT_NETWORK, num_classes=0), device)
        found = [cut for path, picture in day if (cut := self._features(path, picture))]
        self._ridge = None
        if found:
            features, classes = map(torch.cat, zip(*found, strict=True))
            self._ridge = fit_ridge(features, classes)

    def observe(self, path: Path, night: np.ndarray, result: np.ndarray) -> Tensor | None:
        if self._ridge is None or not (cut := self._features(path, result)):
            return None
        features, classes = cut
        predicted = (features.double() @ self._ridge).argmax(1)
        return sparse_confusion(classes, predicted, len(OBJECT_CLASSES))

    def estimate(self, observed: Sequence[Tensor]) -> dict[str, tuple[Estimate, str]]:
        boxes = sum(int(confusion.sum()) for confusion in observed)
        protocol = f"{boxes} boxes at {CROP_SIZE} px, ridge classifier on timm/{OBJECT_NETWORK}"
        return {"objects": (bootstrap_confusion(balanced_accuracy, observed), protocol)}

    def _features(self, path: Path, picture: np.ndarray) -> tuple[Tensor, Tensor] | None:
        crops, classes = cut_boxes(picture, self._boxes.get(path, ()))
        if not crops:
            return None
        features = remembered(
            OBJECT_NETWORK,
            crops,
            lambda: self._network(to_tensor(np.stack(crops)).to(self._device)),
        )
        return features, torch.tensor(classes)
