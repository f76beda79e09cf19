"""Do the results help a segmenter that was trained by day?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from torch import Tensor

from n2d3_core.datasets.street_scenes import CITYSCAPES_CLASSES
from n2d3_core.errors import ModelError
from n2d3_core.evaluation.confusion import Confusion, best_classes, mean_iou, sparse_confusion
from n2d3_core.evaluation.engine import Translated
from n2d3_core.media.extras import import_extra
from n2d3_core.media.masks import read_mask
from n2d3_core.media.pretrained import IMAGENET_MEAN, IMAGENET_STD
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.resizing import bicubic

_CLASSES = len(CITYSCAPES_CLASSES)
_PAPER_SIZE = (512, 1024)
_IMAGENET = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1)


@dataclass(frozen=True)
class Segmenter:
    """`logits` maps a picture (1, 3, H, W) in [0, 1] to scores (1, 19, h, w) of any size."""

    description: str
    logits: Callable[[Tensor], Tensor]


def open_onnx(path: Path) -> Segmenter:
    """Any Cityscapes model that takes pictures normalised as for ImageNet."""
    runtime = import_extra("onnxruntime", "evaluate")

    def logits(picture: Tensor) -> Tensor:
        normalised = (bicubic(picture, *_PAPER_SIZE) - _IMAGENET[0]) / _IMAGENET[1]
        feed = {session.get_inputs()[0].name: normalised.contiguous().numpy()}
        return torch.from_numpy(session.run(None, feed)[0]).float()

    try:
        session = runtime.InferenceSession(path, providers=runtime.get_available_providers())
        shape = tuple(logits(torch.zeros(1, 3, 8, 8)).shape)
    except Exception as error:  # ONNX Runtime's errors share no narrower class.
        raise ModelError(f"{path}: cannot be run on a 1x3x512x1024 input: {error}") from error
    if len(shape) != 4 or shape[1] != _CLASSES:
        raise ModelError(f"{path}: must give logits (1, {_CLASSES}, h, w), not {shape}")
    return Segmenter(f"{path.name} at 1024x512", logits)


class MeanIoU(Confusion[Translated]):
    def __init__(self, segmenter: Segmenter, masks: Mapping[Path, Path]) -> None:
        super().__init__({"miou": mean_iou})
        self._segmenter, self._masks = segmenter, masks
        self._read_mask = lru_cache(maxsize=1)(read_mask)  # A night's results come together.

    def observe(self, seen: Translated) -> Tensor | None:
        if seen.path not in self._masks:
            return None
        mask = torch.from_numpy(self._read_mask(self._masks[seen.path], seen.night.shape, _CLASSES))
        logits = self._segmenter.logits(to_tensor(seen.result))
        tally = sparse_confusion(mask, best_classes(logits[0], mask.shape), _CLASSES)
        return tally if tally.values().numel() else None

    def protocol(self, tallies: Sequence[Tensor]) -> str:
        return f"{len(tallies)} masks at their own size, {self._segmenter.description}"
