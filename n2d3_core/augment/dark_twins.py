"""Dark twins: day pictures as a camera would see them in the dark. Their labels stay true."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import (
    GAMMA,
    brighten,
    darken,
    draw_logarithmic,
    draw_per_picture,
    gain_between,
)
from n2d3_core.augment.scene_twins import scene_twins

_LAMP_COLOURS = ((1.0, 0.06, 0.03), (1.0, 0.95, 0.9), (1.0, 0.6, 0.2), (1.0, 0.06, 0.03))
_LAMPS = 3


@one_or_many
def make_dark_twins(
    day: Tensor,
    street_share: float,
    rng: torch.Generator,
    masks: Tensor | None = None,
    least_light: float = 0.01,
) -> Tensor:
    """Street or, given masks, scene twins for that share of a shuffled batch; else sensor twins."""
    even = len(day) - round(street_share * len(day))
    twins = [sensor_twins(day[:even], rng, least_light)] if even else []
    if len(streets := day[even:]):
        twins.append(
            street_twins(streets, rng) if masks is None else scene_twins(streets, masks[even:], rng)
        )
    return torch.cat(twins)


@one_or_many
def sensor_twins(day: Tensor, rng: torch.Generator, least_light: float = 0.01) -> Tensor:
    """UniPrior's twins: 1% to 10% of the light everywhere, and a sensor's noise."""
    light = least_light + 9 * least_light * draw_per_picture(day, 1, rng)
    return darken(day, light, draw_logarithmic(day, 1e-4, 0.012, rng), rng)


@one_or_many
def street_twins(day: Tensor, rng: torch.Generator) -> Tensor:
    """Ours: hard, uneven, warm light; lamps that bloom; and the blur of a long exposure."""
    warmth, green, unevenness, hardness, blurred = draw_per_picture(day, 5, rng).split(1, 1)
    warmth = 0.9 * warmth - 0.15
    cast = torch.cat([warmth, 0.3 * green - 0.2, -warmth], 1).exp()
    patches = torch.randn(len(day), 1, 3, 3, generator=rng, device=day.device)
    field = F.interpolate(1.2 * unevenness * patches, day.shape[2:], mode="bilinear").exp()
    lit = (day + 0.02) ** (GAMMA * (0.9 + 0.7 * hardness)) * cast * field
    lit = lit / lit.mean((1, 2, 3), keepdim=True) * draw_logarithmic(day, 0.002, 0.1, rng)

    glowing = _own_lamps(day, rng) + _stray_lamps(day, rng)
    scene = lit + glowing + 0.15 * glowing.mean(1, keepdim=True)  # Lamps' cores burn to white.
    scene = scene.lerp(_blur(scene, 3), blurred).clamp(0, 1) ** (1 / GAMMA)
    return darken(scene, day.new_ones(()), draw_logarithmic(day, 1e-7, 3e-5, rng), rng)


@one_or_many
def brighten_some(twins: Tensor, share: float, rng: torch.Generator) -> Tensor:
    """Ours: expose that share of the twins well again, as an enhancer or a night mode would."""
    chosen, level = draw_per_picture(twins, 2, rng).split(1, 1)
    gain = gain_between(twins.mean((1, 2, 3), keepdim=True) + 1e-3, 0.3 + 0.35 * level)
    return brighten(twins, gain.where(chosen < share, 1))


def _own_lamps(day: Tensor, rng: torch.Generator) -> Tensor:
    """A bright spot of red or green by day, such as a tail light, shines by night."""
    brightest = day.amax(1, keepdim=True)
    vivid = (day[:, :1] - day[:, 1:2]).abs()
    stands_out = torch.sigmoid((vivid - _blur(vivid, 32) - 0.14) / 0.02)
    # A sign or a painted body is vivid too, but large, or no brighter than what is around it.
    stands_out = stands_out * torch.sigmoid((brightest - day.mean((1, 2, 3), True) - 0.2) / 0.03)
    stands_out = stands_out * torch.sigmoid(
        (0.15 - (vivid > 0.15).float().mean((2, 3), True)) / 0.02
    )
    lamps = stands_out * (day / (brightest + 0.01)) ** 4 * draw_logarithmic(day, 1, 60, rng)
    return (
        0.4 * _blur(lamps, 2) + 0.4 * _blur(_blur(lamps, 8), 5) + 0.3 * _blur(_blur(lamps, 22), 8)
    )


def _stray_lamps(day: Tensor, rng: torch.Generator) -> Tensor:
    """Up to three round lamps with halos, anywhere."""
    batch, _, height, width = day.shape
    draws = draw_per_picture(day, 5 * _LAMPS, rng).view(batch, 5, _LAMPS, 1, 1)
    x, y, size, kind, present = draws.unbind(1)
    longer = max(height, width)
    rows = torch.arange(height, device=day.device)[:, None] - y * height
    columns = torch.arange(width, device=day.device) - x * width
    distances = (rows**2 + columns**2) / (longer * (0.015 + 0.06 * size**2)) ** 2
    halos = (present < 0.1) * 3 / (1 + distances) ** 2
    colours = day.new_tensor(_LAMP_COLOURS)[(kind.flatten(1) * len(_LAMP_COLOURS)).long()]
    return torch.einsum("blhw,blc->bchw", halos, colours)


def _blur(maps: Tensor, pixels: int) -> Tensor:
    small = F.avg_pool2d(maps, pixels, ceil_mode=True)
    return F.interpolate(small, maps.shape[2:], mode="bilinear")
