"""Enhance pictures, by any preset."""

from collections.abc import Callable
from functools import cache, partial

import torch
from torch import Tensor

from n2d3_core.enhancement.adaptation import Adaptation
from n2d3_core.enhancement.config import EnhancerConfig
from n2d3_core.enhancement.denoising import denoise
from n2d3_core.enhancement.letterbox import Letterbox
from n2d3_core.enhancement.model import SAMPLE, EnhancerModel, load_enhancer
from n2d3_core.enhancement.steady_exposure import SteadyExposure
from n2d3_core.enhancement.tone_curve import PARAMETERS, apply_curve, with_more_stops
from n2d3_core.media.paths import SHIPPED_ENHANCER
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.strips import with_enlarged


@cache
@torch.inference_mode(False)  # Or no later call could pass gradients through the kept weights.
def shipped_enhancer(device: torch.device) -> EnhancerModel:
    return load_enhancer(SHIPPED_ENHANCER, device)


@without_autocast()
def enhance_pictures(
    pictures: Tensor, config: EnhancerConfig, curve: Tensor | None = None
) -> Tensor:
    """(B, 3, H, W) in [0, 1]. One by one, so that no result depends on its neighbours.

    A `curve` takes the place of the one that the learnt meter would choose.
    """
    one = partial(_learnt, curve=curve) if config.start == "learnt" else _adapted
    results = [one(picture, config) for picture in pictures.split(1)]
    return torch.cat(results) if len(results) > 1 else results[0]


def steady_enhancer(config: EnhancerConfig) -> Callable[[Tensor], Callable[[Tensor], Tensor]]:
    """From each frame of one video in turn, to the function that enhances it."""
    steady = SteadyExposure()

    def follow(frame: Tensor) -> Callable[[Tensor], Tensor]:
        box = Letterbox.of(frame)
        wanted = shipped_enhancer(frame.device).choose_curve(frame, box)
        curve = steady(box.sample(frame, SAMPLE), wanted)
        return partial(enhance_pictures, config=config, curve=curve)

    return follow


def _adapted(picture: Tensor, config: EnhancerConfig) -> Tensor:
    result = Adaptation(picture, config).fit().result()
    if not config.stops:
        return result
    curve = with_more_stops(picture.new_zeros(1, PARAMETERS, 1, 1), config.stops)
    return with_enlarged(partial(apply_curve, curve=curve), result).clamp(0, 1)


def _learnt(picture: Tensor, config: EnhancerConfig, curve: Tensor | None) -> Tensor:
    picture = picture.contiguous()  # Planes, over which one value broadcasts several times as fast.
    model, box = shipped_enhancer(picture.device), Letterbox.of(picture)
    if curve is None:
        curve = model.choose_curve(picture, box)
    curve = with_more_stops(curve, config.stops)
    if config.steps:
        shown = Adaptation(picture, config, curve).fit().result()
    else:
        shown = with_enlarged(partial(apply_curve, curve=curve), picture)
    result = model.clean(shown, picture, curve) if config.denoise else shown.clamp(0, 1)
    if 0 < config.denoise < 1:
        result = shown.clamp(0, 1).lerp(result, config.denoise)
    if config.denoise > 1:
        result = denoise(result, config.denoise - 1).clamp(0, 1)
    return box.restore(result, picture)
