"""What someone else's network expects of its pictures."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.transforms import Normalize

from n2d3_core.errors import ModelError
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import input_statistics
from n2d3_core.understanding.network import TaskNetwork


def usual_normalisation(model: Any) -> Callable[[Tensor], Tensor]:
    """A guess would teach the model on pictures that it never gets, so there is none."""
    if resizes_itself(model) or isinstance(model, TaskNetwork):
        return nn.Identity()
    advice = "Pass normalise=, a function from pictures (B, 3, H, W) in [0, 1] to its input."
    if hasattr(model, "pretrained_cfg"):
        mean, deviation = input_statistics(model).flatten(1).tolist()
    elif name := getattr(model, "name_or_path", None):
        try:
            processor = import_extra("transformers", "evaluate").AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise ModelError(
                f"Cannot load the image processor of {name}: {error}\n{advice}"
            ) from error
        if not processor.do_normalize:
            return nn.Identity()
        mean, deviation = processor.image_mean, processor.image_std
    else:
        raise ModelError(f"{type(model).__name__} does not say how it normalises. {advice}")
    normalise: Callable[[Tensor], Tensor] = Normalize(mean, deviation)
    return normalise


def stated_size(model: Any) -> tuple[int, int] | None:
    """The height and width that it was trained at, if it says so."""
    if isinstance(model, TaskNetwork):
        return model.config.height, model.config.width
    side = getattr(getattr(model, "config", None), "image_size", None)
    size: Any = getattr(model, "pretrained_cfg", {}).get("input_size") or (side, side)
    return (size[-2], size[-1]) if isinstance(size[-1], int) else None


def resizes_itself(model: Any) -> bool:
    """As torchvision's detectors do. They also normalise."""
    return isinstance(getattr(model, "transform", None), GeneralizedRCNNTransform)
