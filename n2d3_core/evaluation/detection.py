"""The detector score: how much does a COCO detector, trained by others, find in the results?"""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import Box
from n2d3_core.errors import DataError, ModelError
from n2d3_core.evaluation.engine import Metric, Translated
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.evaluation.precision import Matches, match_boxes, precision_of_draws
from n2d3_core.media.cache import disk_cached
from n2d3_core.media.pretrained import input_statistics, quiet_transformers
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.boxes import sides_of
from n2d3_core.ops.devices import move_to
from n2d3_core.ops.resizing import bicubic

DETR = "facebook/detr-resnet-50"
HEIGHT, WIDTH = 540, 960
SMALLEST_SIDE = 24
# For each class, BDD100K's categories and COCO's ids.
CLASSES = {
    "vehicle": (("car", "truck", "bus"), [3, 8, 6]),
    "person": (("pedestrian", "rider"), [1]),
    "light": (("traffic light",), [10]),
}


def load_detr() -> Any:
    library = quiet_transformers()
    try:
        return library.DetrForObjectDetection.from_pretrained(DETR, use_safetensors=True)
    except OSError as error:
        raise ModelError(
            f"Cannot load the pretrained network {DETR}: {error}\nTo work offline, run "
            f"`hf download {DETR}` on a connected machine and copy its $HF_HOME here."
        ) from error


def read_queries(logits: Tensor, boxes: Tensor) -> Tensor:
    """DETR's outputs (N, 92) and (N, 4) as corners in [0, 1] and each class's score (N, 4 + 3)."""
    chances, (centres, sides) = logits.softmax(1), boxes.chunk(2, 1)
    scores = [chances[:, ids].sum(1, keepdim=True) for _, ids in CLASSES.values()]
    return torch.cat([centres - sides / 2, centres + sides / 2, *scores], 1)


def match_queries(queries: Tensor, boxes: Sequence[Box], size: Sequence[int]) -> list[Matches]:
    """For each class, in a picture of `size`. Every query is a detection of every class."""
    corners = queries[:, :4] * sides_of(size)
    matches = []
    for (categories, _), scores in zip(CLASSES.values(), queries[:, 4:].T, strict=True):
        truth = torch.tensor([box[1:] for box in boxes if box.category in categories]).view(-1, 4)
        found = torch.column_stack([corners, scores])[scores.argsort(descending=True, stable=True)]
        matches.append(match_boxes(truth, found, smallest=SMALLEST_SIDE**2))
    return matches


class Detector(Metric[Translated]):
    """AP at an IoU of 0.5 for each class that has boxes, and their mean."""

    def __init__(self, boxes: Mapping[Path, Sequence[Box]], device: torch.device) -> None:
        self._boxes, self._device, self._network = boxes, device, move_to(load_detr(), device)

    def detect(self, picture: np.ndarray) -> Tensor:
        mean, deviation = input_statistics(self._network).to(self._device)
        small = bicubic(to_tensor(picture).to(self._device), HEIGHT, WIDTH)
        found = self._network((small - mean) / deviation)
        return read_queries(found.logits[0], found.pred_boxes[0])

    def queries(self, picture: np.ndarray) -> Tensor:
        label = f"{DETR} at {WIDTH}, {', '.join(CLASSES)}"
        return disk_cached(label, [picture], partial(self.detect, picture))

    def observe(self, seen: Translated) -> list[Matches]:
        boxes = self._boxes.get(seen.path, ())
        return match_queries(self.queries(seen.result), boxes, seen.result.shape)

    def statistics(self, tallies: Sequence[list[Matches]]) -> dict[str, Statistic]:
        each = {
            f"ap_{name}": _average_precision(pictures)
            for name, pictures in zip(CLASSES, zip(*tallies, strict=True), strict=True)
            if any(picture.wanted for picture in pictures)
        }
        if not each:
            raise DataError("It needs boxes of vehicles, people or traffic lights.")
        return {"ap": lambda chosen: _mean([score(chosen) for score in each.values()]), **each}

    def protocol(self, tallies: Sequence[list[Matches]]) -> str:
        boxes = sum(matches.wanted for picture in tallies for matches in picture)
        return (
            f"{boxes} boxes of at least {SMALLEST_SIDE}² px in {len(tallies)} pictures, "
            f"IoU 0.5, {DETR} at {WIDTH}x{HEIGHT}"
        )


def _average_precision(pictures: Sequence[Matches]) -> Statistic:
    precisions = precision_of_draws(pictures)
    return lambda chosen: float(precisions(chosen).mean())


def _mean(scores: list[float]) -> float:
    """A draw can miss every box of a class."""
    return float(torch.tensor(scores, dtype=torch.float64).nanmean())
