"""The lamps of `nightfall`, as encoded values to add to a picture."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.draws import log_uniform, uniform
from n2d3_core.augment.lamps import signal_colours
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import soft_blur

_LAMPS = 20
# White, bluish, warm and sodium lamps, and tail lights. Bright cores burn to white.
# None is green: a detector would learn that a green lamp is no traffic light.
_COLOURS = (
    *((1.0, 0.97, 0.9), (0.75, 0.85, 1.0), (1.0, 0.85, 0.6), (1.0, 0.75, 0.45), (1.0, 0.55, 0.22)),
    *((1.0, 0.17, 0.13), (1.0, 0.28, 0.15), (0.9, 1.0, 0.95)),
)
_SIGNALS, _LEAST_VIVID = ((1.0, 0.14, 0.12), (0.08, 1.0, 0.8)), (0.07, 0.14)
_SIGNALS_ABOVE, _TAIL_LIGHTS = 0.48, 0.1  # Of the height, and of a signal's brightness.
_HALOS = (2.5, 0.08), (9, 0.02)  # Each one's radius in cores, and its brightness.


def street_lights(
    day: Tensor, small: Tensor, rng: torch.Generator
) -> tuple[tuple[Tensor, Tensor], Tensor]:
    """Lamps that crowd toward a horizon: their cores at `day`'s size, their glare at `small`'s.

    The cores come as two factors of each plane, whose product can be added in one pass.
    """
    draws = uniform(day, 8 * _LAMPS, rng).view(len(day), 8, _LAMPS, 1)
    x, y, nearness, size, power, kind, present, stretch = draws.unbind(1)
    crowding, mist, horizon, centre, wet = uniform(day, 5, rng)[..., 0].split(1, 1)
    nearness, horizon = 0.15 + 0.85 * nearness, 0.35 + 0.17 * horizon
    x = 0.35 + 0.3 * centre + 1.4 * (x - 0.5) * nearness.sqrt()
    y = horizon + nearness * (0.06 - 0.5 * y**4)
    radius = 0.0018 + 0.008 * nearness * size**2
    colours = constant(_COLOURS, day)[(kind[..., 0] * len(_COLOURS)).long()]
    peaks = colours * 0.6 * 6**power * (present < 0.25 + crowding)

    def spots(
        like: Tensor, peaks: Tensor, y: Tensor, tall: Tensor, wide: Tensor
    ) -> tuple[Tensor, Tensor]:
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
        coloured = torch.einsum("blc,blh->bchl", peaks, down).flatten(0, 1)
        return coloured, across[:, None].expand(-1, 3, -1, -1).flatten(0, 1)

    # Some are only glints, on a wet road or a bonnet.
    glint = stretch < 0.25
    y = torch.where(glint, 0.72 + 0.2 * wet + 0.04 * size, y)
    peaks, stretch = torch.where(glint, 0.4 * peaks, peaks), stretch.masked_fill(glint, 1.2)
    reflected = horizon + 0.1 + 0.7 * (horizon - y).abs()
    glare = torch.bmm(
        *spots(small, 0.08 * wet**2 * peaks, reflected, 0.03 + 5 * radius, 0.003 + 2 * radius)
    )
    for spread, share in _HALOS:
        glare.baddbmm_(*spots(small, peaks * share * (0.4 + mist), y, *[spread * radius] * 2))
    return spots(day, peaks, y, radius, radius * (0.8 + stretch**3)), glare.view_as(small)


def vivid_lamps(day: Tensor, small: Tensor, rng: torch.Generator) -> Tensor:
    """Spots of red or green by day, such as tail lights and signals, shine: at `small`'s size."""
    # A signal is a few pixels wide, and shrinking would lose it.
    step = max(1, round(day.shape[2] / small.shape[2] / 1.9))
    seen = day[..., ::step, ::step].contiguous()
    colours = signal_colours(seen).clamp_(min=0).mul_(seen[:, :2])
    vivid = F.adaptive_max_pool2d(colours, small.shape[2:])
    around = soft_blur(vivid, 0.025)  # A painted body or a sign is vivid too, but large.
    lit = (vivid - 2 * around - constant(_LEAST_VIVID, small).view(2, 1, 1)).mul_(8).clamp_(0, 1)
    # Signals hang high, and are far brighter than the tail lights below them.
    rows = torch.linspace(0, 1, small.shape[2], device=small.device)[:, None]
    lit = lit * ((_SIGNALS_ABOVE - rows) * 10).clamp(_TAIL_LIGHTS, 1)
    glow = soft_blur(lit, 0.005) + 0.4 * soft_blur(lit, 0.02)
    # As a camera encodes light, under which a faint lamp's glow is not much smaller.
    shine = (glow * log_uniform(small, 2, 20, rng) + 0.04).sqrt() - 0.2
    burnt = (shine - 1).clamp_(min=0).sum(1, keepdim=True)
    return torch.einsum("blhw,lc->bchw", shine, constant(_SIGNALS, small)) + 0.7 * burnt
