"""Day to night: a dark sky, uneven coloured light, lamps with glare, noise and compression.

Nothing moves, so labels stay true. Light is worked out on a small copy of the picture, and on
encoded values: a power law lets a gain pass through. Only a few passes touch every pixel.
"""

import torch
from torch import Tensor

from n2d3_core.augment.dark_twins import street_twins
from n2d3_core.augment.draws import either, log_uniform, normal, uniform
from n2d3_core.augment.jpeg import saved_as_jpeg
from n2d3_core.augment.street_lights import street_lights, vivid_lamps
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.filters import soft_blur
from n2d3_core.ops.resizing import bilinear

_WORKING_SIDE = 128
_FULL_ROUGHNESS_SIDE = 500
_CLOSE_UP_SIDE, _CLOSE_UP_ASPECT, _CLOSE_UP_SHARE = 300, 1.25, 0.8
_NOISE_TILE = 192
_MEAN_LEVELS = 0.04, 0.2
_QUALITIES = 60, 95


@torch.no_grad()
@without_autocast()
def nightfall(day: Tensor, rng: torch.Generator, strength: float = 1.0) -> Tensor:
    """A random night for each picture (B, 3, H, W) in [0, 1]. A `strength` of 0 changes nothing."""
    day = day.detach().contiguous()
    if not strength:
        return day.clone()
    short, long = sorted(day.shape[2:])
    if long > min(_CLOSE_UP_SIDE, _CLOSE_UP_ASPECT * short):
        return _scene(day, rng, strength)
    # A small, square picture is mostly a close-up of one thing: it has no sky, and large lamps.
    return either(
        uniform(day, 1, rng) < _CLOSE_UP_SHARE,
        lambda: day.lerp(street_twins(day, rng), strength),
        lambda: _scene(day, rng, strength),
    )


def _scene(day: Tensor, rng: torch.Generator, strength: float) -> Tensor:
    side = day.shape[2:].numel() ** 0.5
    shrink = min(1.0, _WORKING_SIDE / side)
    small = bilinear(day, [max(1, round(length * shrink)) for length in day.shape[2:]])

    near_sky = _near_sky(small)
    light, haze = _light(small, near_sky, rng)
    cores, halos = street_lights(day, small, rng)
    glow = vivid_lamps(day, small, rng).add_(halos).add_(haze)

    # Pixel by pixel, so that no bright fringe is left around roofs and between leaves.
    sky = _skylike(day).mul_(bilinear(near_sky * (0.93 * strength), day.shape[2:]))
    # Lamps give hard light, with no sky to fill the shadows.
    shading = day[:, 1:2].mul(1.2 * strength).add_(1 - 0.55 * strength)
    shading.addcmul_(shading, sky, value=-1)
    night = bilinear(light**strength, day.shape[2:]).mul_(day).mul_(shading)
    night.add_(bilinear(glow, day.shape[2:]), alpha=strength)
    night.flatten(0, 1).baddbmm_(*cores, alpha=strength)
    # A small picture has been shrunk, which averages noise and JPEG's blocks away.
    roughness = strength * min(1.0, side / _FULL_ROUGHNESS_SIDE)
    night.add_(_grain(day, rng), alpha=roughness).clamp_(0, 1)
    worst, best = _QUALITIES
    quality = best - (best - worst) * uniform(day, 1, rng)
    return saved_as_jpeg(night, 100 - roughness * (100 - quality))


def _skylike(day: Tensor) -> Tensor:
    """A sky is blue, white or grey, so its blue channel is bright."""
    return (day[:, 2:] - 0.2).mul_(3).clamp_(0, 1)


def _near_sky(small: Tensor) -> Tensor:
    """1 in and beside what is bright, not warm, smooth and open to the top: (B, 1, H, W)."""
    red, green, blue = small.split(1, 1)
    cool = (30 * (blue - red.maximum(green) + 0.09)).clamp(0, 1)
    edges = (blue - soft_blur(blue, 0.008)).abs()
    smooth = (10 * (blue - 0.42)).clamp(0, 1) * cool * (2 - 70 * edges).clamp(0, 1)
    # Widen first, so that wires and branches do not cut off the sky below them.
    wide = soft_blur(smooth, 0.025).mul(4).clamp(max=1)
    from_top = wide.cummin(2).values
    rows = torch.linspace(0, 1, small.shape[2], device=small.device)[:, None]
    sky = smooth * from_top * (8 * (0.68 - rows)).clamp(0, 1)
    return soft_blur(sky, 0.025).mul(5).clamp(max=1)


def _light(small: Tensor, near_sky: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """The gain of each place, and the haze that lies over it."""
    warmth, green, unevenness, beam, reach, aim, veil = uniform(small, 7, rng).split(1, 1)
    rows, columns = (torch.linspace(0, 1, side, device=small.device) for side in small.shape[2:])
    pool = torch.exp(-(((rows[:, None] - 0.5 - 0.2 * reach) / 0.22) ** 2))
    pool = pool * torch.exp(-(((columns - 0.35 - 0.3 * aim) / 0.45) ** 2))
    warmth = 0.4 * warmth**1.5 - 0.03
    cast = torch.cat([0.8 * warmth, 0.08 * green - 0.04, -warmth], 1)
    patches = normal(small, (4, 4, 6), rng)
    patches = (0.2 + 0.4 * unevenness) * patches[:, :1] + 0.06 * patches[:, 1:] + cast
    # The sun's patches and shadows go with the sun.
    daylight = soft_blur(small.mean(1, keepdim=True), 0.06) + 0.2
    light = (
        bilinear(patches, small.shape[2:]) + (1.0 + 1.5 * beam) * pool - 0.6 * near_sky
    ).exp() / daylight
    level = log_uniform(small, *_MEAN_LEVELS, rng)
    lit = (light * small * (1 - near_sky * _skylike(small))).mean((1, 2, 3), keepdim=True)
    usual = light.mean((1, 2, 3), keepdim=True)
    light = (light * (0.8 * level / lit.maximum(0.15 * usual))).clamp(max=1)
    # Below zero, it is a camera that crushes its shadows.
    haze = level * ((0.45 * veil - 0.15) * cast.exp() + 0.25 * near_sky * cast.exp())
    return light, haze


def _grain(day: Tensor, rng: torch.Generator) -> Tensor:
    """One tile of grey noise, repeated: a draw for every pixel would take half of the time."""
    height, width = day.shape[2:]
    tile = normal(day, (1, min(height, _NOISE_TILE), min(width, _NOISE_TILE)), rng)
    tile = tile * log_uniform(day, 0.001, 0.012, rng)
    return tile.repeat(1, 1, -(-height // _NOISE_TILE), -(-width // _NOISE_TILE))[
        ..., :height, :width
    ]
