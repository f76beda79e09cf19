"""Do the results help a segmenter that was trained by day?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.street_scenes import CITYSCAPES_CLASSES
from n2d3_core.errors import ModelError
from n2d3_core.evaluation.confusion import mean_iou, sparse_confusion
from n2d3_core.evaluation.estimates import Estimate, bootstrap_confusion
from n2d3_core.media.extras import import_extra
from n2d3_core.media.masks import read_mask
from n2d3_core.media.pretrained import IMAGENET_MEAN, IMAGENET_STD
from n2d3_core.media.tensors import to_tensor
from n2d3_core.ops.resizing import bicubic
from n2d3_core.understanding.network_files import load_network
from n2d3_core.understanding.segmentation import best_classes

_CLASSES = len(CITYSCAPES_CLASSES)
_PAPER_SIZE = (512, 1024)
_IMAGENET = torch.tensor([IMAGENET_MEAN, IMAGENET_STD]).view(2, 3, 1, 1)


@dataclass(frozen=True)
class Segmenter:
    """`logits` maps a picture (1, 3, H, W) in [0, 1] to scores (1, 19, h, w) of any size."""

    description: str
    logits: Callable[[Tensor], Tensor]


def open_segmenter(path: Path, device: torch.device) -> Segmenter:
    """One of our model files or run folders, or any Cityscapes model as ONNX."""
    if path.suffix.lower() == ".onnx":
        return _open_onnx(path)
    network = load_network(path, "segment", device)
    size = f"{network.config.width}x{network.config.height}"
    return Segmenter(
        f"our {network.config.backbone} segmenter ({network.config.method}) at {size}",
        lambda picture: network(picture.to(device)).cpu(),
    )


def _open_onnx(path: Path) -> Segmenter:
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


@dataclass(frozen=True)
class Segmentation:
    segmenter: Segmenter
    masks: Mapping[Path, Path]

    def observe(self, path: Path, night: np.ndarray, result: np.ndarray) -> Tensor | None:
        if path not in self.masks:
            return None
        mask = torch.from_numpy(read_mask(self.masks[path], night.shape, _CLASSES))
        logits = self.segmenter.logits(to_tensor(result))
        predicted = best_classes(logits[0], mask.shape)
        tally = sparse_confusion(mask, predicted, _CLASSES)
        return tally if tally.values().numel() else None

    def estimate(self, observed: Sequence[Tensor]) -> dict[str, tuple[Estimate, str]]:
        protocol = f"{len(observed)} masks at their own size, {self.segmenter.description}"
        return {"miou": (bootstrap_confusion(mean_iou, observed), protocol)}
