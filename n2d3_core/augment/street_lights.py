"""The lamps of `nightfall`, as encoded values to add to a picture."""

import torch
from torch import Tensor

from n2d3_core.augment.draws import log_uniform, uniform
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import soft_blur

_LAMPS = 20
# White, bluish, warm and sodium lamps; tail lights; a green signal. Bright cores burn to white.
_COLOURS = (
    *((1.0, 0.97, 0.9), (0.75, 0.85, 1.0), (1.0, 0.85, 0.6), (1.0, 0.75, 0.45), (1.0, 0.55, 0.22)),
    *((1.0, 0.17, 0.13), (1.0, 0.28, 0.15), (0.15, 1.0, 0.8)),
)
_HALOS = (2.5, 0.08), (9, 0.02)  # Each one's radius in cores, and its brightness.


def street_lights(day: Tensor, small: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Lamps that crowd toward a horizon: their cores at `day`'s size, their glare at `small`'s."""
    draws = uniform(day, 8 * _LAMPS, rng).view(len(day), 8, _LAMPS, 1)
    x, y, nearness, size, power, kind, present, stretch = draws.unbind(1)
    crowding, mist, horizon, centre, wet = uniform(day, 5, rng)[..., 0].split(1, 1)
    nearness, horizon = 0.15 + 0.85 * nearness, 0.35 + 0.17 * horizon
    x = 0.35 + 0.3 * centre + 1.4 * (x - 0.5) * nearness.sqrt()
    y = horizon + nearness * (0.06 - 0.5 * y**4)
    radius = 0.0018 + 0.008 * nearness * size**2
    colours = constant(_COLOURS, day)[(kind[..., 0] * len(_COLOURS)).long()]
    peaks = colours * 0.6 * 6**power * (present < 0.25 + crowding)

    def spots(like: Tensor, peaks: Tensor, y: Tensor, tall: Tensor, wide: Tensor) -> Tensor:
        """A Gaussian is the product of two profiles, so all lamps take one matrix product."""
        scale = like.shape[2:].numel() ** 0.5
        down, across = (
            ((torch.arange(side, device=like.device) - at * side) / (scale * spread).clamp(min=0.5))
            .square()
            .clamp(max=40)  # Denormal numbers are slow.
            .mul(-0.5)
            .exp()
            for side, at, spread in zip(like.shape[2:], (y, x), (tall, wide), strict=True)
        )
        return torch.einsum("blc,blh->bchl", peaks, down) @ across[:, None]

    # Some are only glints, on a wet road or a bonnet.
    glint = stretch < 0.25
    y = torch.where(glint, 0.72 + 0.2 * wet + 0.04 * size, y)
    peaks, stretch = torch.where(glint, 0.4 * peaks, peaks), stretch.masked_fill(glint, 1.2)
    reflected = horizon + 0.1 + 0.7 * (horizon - y).abs()
    glare = spots(small, 0.08 * wet**2 * peaks, reflected, 0.03 + 5 * radius, 0.003 + 2 * radius)
    for spread, share in _HALOS:
        glare += spots(small, peaks * share * (0.4 + mist), y, spread * radius, spread * radius)
    return spots(day, peaks, y, radius, radius * (0.8 + stretch**3)), glare


def vivid_lamps(small: Tensor, rng: torch.Generator) -> Tensor:
    """Small, bright spots of red or green by day, such as tail lights and signals, shine."""
    red, green, blue = small.split(1, 1)
    vivid = torch.cat([red - green.maximum(blue), green.minimum(blue + 0.1) - red], 1).clamp(min=0)
    # A painted body or a sign is vivid too, but large.
    lit = (
        (vivid - 2.5 * soft_blur(vivid, 0.025) - constant([0.05, 0.12], small).view(2, 1, 1))
        .mul(8)
        .clamp(0, 1)
    )
    lit = lit * log_uniform(small, 0.5, 3, rng)
    shine = 0.5 * lit + 1.2 * soft_blur(lit, 0.007) + 1.2 * soft_blur(lit, 0.022)
    return torch.einsum("blhw,lc->bchw", shine, constant(_COLOURS[-2:], small))
