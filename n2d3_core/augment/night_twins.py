"""Night twins: day pictures turned into rough nights, whose right translation is known."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import (
    dim,
    in_eight_bits,
    vary_camera,
)
from n2d3_core.augment.draws import normal, uniform
from n2d3_core.ops.filters import spread_over, surroundings

_UNCHANGED_SHARE = 0.17
_DIMMED_SHARE = 0.08
_LONG_EXPOSURE_STOPS = 6  # So that a bright night is not taken for a day.


@one_or_many
def find_sky(day: Tensor) -> Tensor:
    """How surely each pixel is sky, (B, 1, H, W): bright, not warm, smooth and open to the top."""
    red, green, blue = day.split(1, 1)
    bright = torch.sigmoid((blue - 0.5) / 0.04)
    skylike = bright * torch.sigmoid((blue - red.maximum(green) + 0.06) / 0.015)
    cells = ..., slice(day.shape[2] // 4), slice(day.shape[3] // 4)  # The whole ones.
    down, across = (
        F.avg_pool2d(blue.diff(dim=axis).abs(), 4, ceil_mode=True)[cells] for axis in (2, 3)
    )
    smooth = F.avg_pool2d(skylike, 4) * torch.sigmoid((0.025 - down - across) / 0.005)
    # Widen first, so that wires and branches do not cut off the sky below them.
    from_top = F.max_pool2d(smooth, (5, 7), 1, (2, 3)).cummin(2).values
    rows = torch.linspace(0, 1, from_top.shape[2], device=day.device)[:, None]
    return skylike * spread_over(from_top * torch.sigmoid((0.6 - rows) / 0.03), day)


@one_or_many
def borrow_light(day: Tensor, sky: Tensor, night: Tensor, rng: torch.Generator) -> Tensor:
    """The day's surfaces under the blurred light of an unrelated night, with the sky put out."""
    contrast, sky_glow, grain, blotches = uniform(day, 4, rng).split(1, 1)
    light = surroundings(night) + 0.01
    ground = 1 - sky
    level = (day * ground).mean((1, 2, 3), True) / (ground.mean((1, 2, 3), True) + 1e-4) + 0.05
    surfaces = ((day + 0.02) / level) ** (0.7 + 0.6 * contrast)
    surfaces = 1.15 * surfaces / (1 + 0.15 * surfaces)
    twin = light * surfaces.lerp(0.3 + sky_glow, sky)

    # Video compression leaves blotches in a black sky, which must not be taken for trees.
    height, width = day.shape[2:]
    fine = normal(day, (1, height, width), rng)
    coarse = normal(day, (3, height // 4, width // 4), rng)
    twin = twin + 0.005 * grain * fine + 0.005 * blotches * spread_over(coarse, day)
    return in_eight_bits(twin.clamp(0, 1))


@one_or_many
def make_twins(day: Tensor, night: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Twins, and the sky that was put out in each.

    Some are left unchanged, which teaches that daylight needs no translation, and some are only
    dimmed, as in an unlit room.
    """
    kind, dimness = uniform(day, 2, rng).split(1, 1)
    light = torch.where(kind < _UNCHANGED_SHARE, 1.0, 2 ** (-3 - 6 * dimness))
    borrowed = kind > _UNCHANGED_SHARE + _DIMMED_SHARE
    sky = find_sky(day) * borrowed
    nights = vary_camera(borrow_light(day, sky, night, rng), _LONG_EXPOSURE_STOPS, rng)
    return torch.where(borrowed, nights, dim(day, light, rng)), sky
