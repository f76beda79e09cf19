"""Night twins: day pictures turned into rough nights, whose right translation is known."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import GAMMA, draw_per_picture, vary_camera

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
    return skylike * _enlarged(from_top * torch.sigmoid((0.6 - rows) / 0.03), day)


@one_or_many
def borrow_light(day: Tensor, sky: Tensor, night: Tensor, rng: torch.Generator) -> Tensor:
    """The day's surfaces under the blurred light of an unrelated night, with the sky put out."""
    contrast, sky_glow, grain, blotches = draw_per_picture(day, 4, rng).split(1, 1)
    light = surroundings(night) + 0.01
    ground = 1 - sky
    level = (day * ground).mean((1, 2, 3), True) / (ground.mean((1, 2, 3), True) + 1e-4) + 0.05
    surfaces = ((day + 0.02) / level) ** (0.7 + 0.6 * contrast)
    surfaces = 1.15 * surfaces / (1 + 0.15 * surfaces)
    twin = light * surfaces.lerp(0.3 + sky_glow, sky)

    # Video compression leaves blotches in a black sky, which must not be taken for trees.
    batch, _, height, width = day.shape
    fine = torch.randn(batch, 1, height, width, generator=rng, device=day.device)
    coarse = torch.randn(batch, 3, height // 4, width // 4, generator=rng, device=day.device)
    twin = twin + 0.005 * grain * fine + 0.005 * blotches * _enlarged(coarse, day)
    return (twin.clamp(0, 1) * 255).round() / 255


@one_or_many
def dim(pictures: Tensor, light: Tensor, rng: torch.Generator) -> Tensor:
    """Each picture under a share `light` of its light, with a colour cast and a little noise.

    A share of 1 changes nothing.
    """
    dimness = 1 - light
    cast = 2 ** (dimness * (draw_per_picture(pictures, 3, rng) - 0.5) * 0.6)
    linear = pictures**GAMMA * light * cast
    photons = torch.exp(math.log(1e4) + draw_per_picture(pictures, 1, rng) * math.log(1e2))
    noise = torch.randn(pictures.shape, generator=rng, device=pictures.device)
    linear = linear + dimness * (linear / photons).sqrt() * noise
    return (linear.clamp(0, 1) ** (1 / GAMMA) * 255).round() / 255


@one_or_many
def make_twins(day: Tensor, night: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Twins, and the sky that was put out in each.

    Some are left unchanged, which teaches that daylight needs no translation, and some are only
    dimmed, as in an unlit room.
    """
    kind, dimness = draw_per_picture(day, 2, rng).split(1, 1)
    light = torch.where(kind < _UNCHANGED_SHARE, 1.0, 2 ** (-3 - 6 * dimness))
    borrowed = kind > _UNCHANGED_SHARE + _DIMMED_SHARE
    sky = find_sky(day) * borrowed
    nights = vary_camera(borrow_light(day, sky, night, rng), _LONG_EXPOSURE_STOPS, rng)
    return torch.where(borrowed, nights, dim(day, light, rng)), sky


def surroundings(pictures: Tensor) -> Tensor:
    """The mean of about 24 × 24 pixels around each one."""
    blurred = F.avg_pool2d(F.avg_pool2d(pictures, 8), 3, 1, 1, count_include_pad=False)
    return _enlarged(blurred, pictures)


def _enlarged(maps: Tensor, like: Tensor) -> Tensor:
    return F.interpolate(maps, like.shape[2:], mode="bilinear")
