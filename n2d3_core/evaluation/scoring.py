"""Score night-to-day methods on a data set's held-out pictures."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.layout import Box
from n2d3_core.errors import DataError, PictureError
from n2d3_core.evaluation import objects
from n2d3_core.evaluation.distances import frechet_distance, kernel_distance
from n2d3_core.io.devices import move_to
from n2d3_core.io.pictures import read_picture
from n2d3_core.io.pretrained import Pretrained
from n2d3_core.io.tensors import to_array, to_tensor

INCEPTION = "inception_v3.tv_in1k"
OBJECT_NETWORK = "resnet18.tv_in1k"
DINOV2 = "vit_small_patch14_dinov2.lvd142m"
# Below this, the noise in KID is as large as the gap between methods.
FEWEST_PICTURES = 20

Method = Callable[[Tensor], Tensor]
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scores:
    """`rows[method][metric]`, and how they were measured."""

    rows: dict[str, dict[str, float]]
    protocol: dict[str, Any]


class Features(NamedTuple):
    """Of one picture or, joined, of many: each extractor's (N, D), and the boxes' with classes."""

    frames: dict[str, Tensor]
    boxes: Tensor
    classes: Tensor


def untranslated(pictures: Tensor) -> Tensor:
    return pictures


def gamma(pictures: Tensor) -> Tensor:
    return pictures**0.45


class Scorer:
    """Compares night pictures, after any method, with one set of day pictures.

    `dinov2` adds a Fréchet distance on a network that never saw ImageNet's labels.
    """

    def __init__(
        self,
        day: Sequence[Path],
        boxes: Mapping[Path, Sequence[Box]],
        device: torch.device,
        dinov2: bool = False,
        progress: Callable[[Sequence[Path], str], Iterable[Path]] = lambda paths, _: paths,
    ) -> None:
        self._boxes, self._device, self._progress = boxes, device, progress
        self.unreadable: set[str] = set()
        self._extractors = {INCEPTION: (self._network(INCEPTION), 299)}
        if dinov2:
            self._extractors[DINOV2] = self._network(DINOV2, img_size=224), 224
        self._object_network = self._network(OBJECT_NETWORK) if boxes else None
        self._day = _joined(self.observe(day, untranslated, "day"))
        fitted = len(self._day.classes) > 0
        self._ridge = objects.fit_ridge(self._day.boxes, self._day.classes) if fitted else None

    @torch.inference_mode()
    def observe(self, paths: Sequence[Path], method: Method, label: str) -> list[Features]:
        """The features of each readable picture after `method`, which keeps a picture's size."""
        observed = []
        for path in self._progress(paths, label):
            try:
                picture = to_tensor(read_picture(path)).to(self._device)
            except PictureError as error:
                self.unreadable.add(str(error))
                _log.warning("Scoring goes on without %s", error)
                continue
            result = to_array(method(picture))[0]  # Rounded to 8 bits, as a user would get it.
            small = _bicubic(to_tensor(result).to(self._device), 256, 512)
            frames = {
                name: network(_bicubic(small, side, side)).cpu()
                for name, (network, side) in self._extractors.items()
            }
            crops, classes = objects.cut_boxes(result, self._boxes.get(path, ()))
            boxes = torch.empty(0)
            if crops and self._object_network:
                boxes = self._object_network(to_tensor(np.stack(crops)).to(self._device)).cpu()
            observed.append(Features(frames, boxes, torch.tensor(classes, dtype=torch.long)))
        return observed

    def score(self, observed: Mapping[str, Sequence[Features]]) -> Scores:
        """One row for each method, from what `observe` gave for the same night pictures."""
        rows = {}
        for name, pictures in observed.items():
            night = _joined(pictures)
            sets = night.frames[INCEPTION], self._day.frames[INCEPTION]
            rows[name] = row = {"fid": frechet_distance(*sets), "kid": kernel_distance(*sets)}
            if self._ridge is not None and len(night.classes):
                row["objects"] = objects.balanced_accuracy(self._ridge, night.boxes, night.classes)
            if DINOV2 in night.frames:
                row["fd_dinov2"] = frechet_distance(night.frames[DINOV2], self._day.frames[DINOV2])
        protocol = {
            "extractors": [*self._extractors, *[OBJECT_NETWORK] * bool(self._boxes)],
            "resize": "translated at full size; bicubic to 512x256, then to the extractor's size",
            "night_pictures": len(night.frames[INCEPTION]),
            "day_pictures": len(self._day.frames[INCEPTION]),
            "night_boxes": len(night.classes),
        }
        return Scores(rows, protocol)

    def _network(self, name: str, **options: Any) -> Pretrained:
        network = Pretrained(name, num_classes=0, **options)
        return move_to(network, self._device)


def _joined(pictures: Sequence[Features]) -> Features:
    if not pictures:
        raise DataError("None of the held-out pictures on one side can be read")
    frames, boxes, classes = zip(*pictures, strict=True)
    by_extractor = {name: torch.cat([frame[name] for frame in frames]) for name in frames[0]}
    return Features(by_extractor, torch.cat(boxes), torch.cat(classes))


def _bicubic(pictures: Tensor, height: int, width: int) -> Tensor:
    return F.interpolate(pictures, (height, width), mode="bicubic", antialias=True).clamp(0, 1)
