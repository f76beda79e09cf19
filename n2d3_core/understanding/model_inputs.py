"""What someone else's network expects of its pictures."""

import contextlib
from collections.abc import Callable
from typing import Any

from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.transforms import Normalize

from n2d3_core.errors import ModelError
from n2d3_core.media.pretrained import built_size, from_hub, input_statistics
from n2d3_core.understanding.network import TaskNetwork


def usual_normalisation(model: Any) -> Callable[[Tensor], Tensor]:
    """A guess would teach the model on pictures that it never gets, so there is none."""
    if resizes_itself(model) or isinstance(model, TaskNetwork):
        return nn.Identity()
    advice = "Pass normalise=, a function from pictures (B, 3, H, W) in [0, 1] to its input."
    if hasattr(model, "pretrained_cfg"):
        normalise: Callable[[Tensor], Tensor] = Normalize(
            *input_statistics(model).flatten(1).tolist()
        )
        return normalise
    if not (name := getattr(model, "name_or_path", None)):
        raise ModelError(f"{type(model).__name__} does not say how it normalises. {advice}")
    try:
        return _colour_map(from_hub("AutoImageProcessor", name))
    except ModelError as error:
        raise ModelError(f"{error}\n{advice}") from error


def _colour_map(processor: Any) -> Callable[[Tensor], Tensor]:
    """Read from what it makes of four flat pictures, since some processors also swap channels."""
    flat = [Image.new("RGB", (64, 64), colour) for colour in ("black", "red", "lime", "blue")]
    inputs = _processed(processor, flat)
    black, primaries = inputs[..., inputs.shape[2] // 2, inputs.shape[3] // 2].split([1, 3])
    kernels = (primaries - black).T[..., None, None]
    return lambda pictures: F.conv2d(pictures, kernels.to(pictures), black[0].to(pictures))


def _processed(processor: Any, pictures: list[Image.Image]) -> Tensor:
    pixels: Tensor = processor(images=pictures, return_tensors="pt")["pixel_values"]
    return pixels


def stated_size(model: Any) -> tuple[int, int] | None:
    """The height and width that it was trained at, if it says so."""
    if isinstance(model, TaskNetwork):
        return model.config.height, model.config.width
    # A SegFormer's config has the size of its backbone's first training, and not its own.
    if name := getattr(model, "name_or_path", None):
        with contextlib.suppress(ModelError):
            pixels = _processed(from_hub("AutoImageProcessor", name), [Image.new("RGB", (64, 96))])
            if pixels.shape[2] == pixels.shape[3]:  # Else it follows each picture's shape.
                return pixels.shape[2], pixels.shape[3]
    side = getattr(getattr(model, "config", None), "image_size", None)
    size: Any = built_size(model) or getattr(model, "pretrained_cfg", {}).get("input_size")
    size = size or (side, side)
    return (size[-2], size[-1]) if isinstance(size[-1], int) else None


def resizes_itself(model: Any) -> bool:
    """As torchvision's detectors do. They also normalise."""
    return isinstance(getattr(model, "transform", None), GeneralizedRCNNTransform)
