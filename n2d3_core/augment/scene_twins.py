"""Ours: dark twins of whole street scenes, whose masks say what the night changes.

By day the sky is the brightest thing in a street, and by night the darkest. No darkening of the
whole picture teaches that.
"""

import torch
from torch import Tensor

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import (
    GAMMA,
    photograph,
)
from n2d3_core.augment.draws import log_uniform, normal, uniform
from n2d3_core.augment.lamps import scattered_lamps
from n2d3_core.media.masks import IGNORED
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import gaussian_blur
from n2d3_core.ops.resizing import enlarge

_SKY = 10
# By train id: the mean and the spread of the log of its light, beside the road's; then how many
# of a thousand pixels are lamps in red, white, amber and green.
_OTHER = (0.0, 0.4, 0, 0, 0, 0)
_VEHICLE = (-0.3, 0.6, 7, 2, 0.3, 0)
_AT_NIGHT = {
    2: (-1.0, 0.9, 0.4, 2, 2, 0.3),  # building
    5: (0.0, 0.5, 0, 5, 5, 0),  # pole
    6: (0.0, 0.5, 80, 0, 10, 80),  # traffic light
    7: (1.0, 0.7, 0, 0, 0, 0),  # traffic sign
    8: (-0.7, 0.7, 0, 0.6, 0.6, 0),  # vegetation
    _SKY: (-4.0, 0.8, 0, 0.6, 0.6, 0),
    **dict.fromkeys((13, 14, 15), _VEHICLE),
}
_VEIL = 0.01, 0.5
_LAMPS_AT_WIDTH = 128  # Larger pictures get the same lamps, enlarged.


@one_or_many
def scene_twins(day: Tensor, masks: Tensor, rng: torch.Generator) -> Tensor:
    """Pictures (B, 3, H, W) with Cityscapes train ids (B, H, W), under lamps and headlights."""
    table = constant([_AT_NIGHT.get(id_, _OTHER) for id_ in range(IGNORED + 1)], day)
    by_class = table[:, 0] + table[:, 1] * normal(day, (len(table),), rng)
    ground = by_class.gather(1, masks.flatten(1)).view_as(masks)[:, None]
    known = ((masks != IGNORED) & (masks != _SKY))[:, None].float()
    ground = gaussian_blur(ground * known, 1.5) / (gaussian_blur(known, 1.5) + 0.01)
    log_light = ground.lerp(by_class[:, _SKY].view(-1, 1, 1, 1), _find_sky(day, masks))

    warmth, green, unevenness, beam, hardness = uniform(day, 5, rng).split(1, 1)
    warmth = 0.9 * warmth - 0.1
    patches = normal(day, (4, 4, 7), rng)
    patches = (0.4 + 0.8 * unevenness) * patches[:, :1] + 0.2 * patches[:, 1:]
    rows, columns = (torch.linspace(0, 1, side, device=day.device) for side in day.shape[2:])
    headlights = torch.exp(-(((rows[:, None] - 0.62) / 0.25) ** 2) - ((columns - 0.5) / 0.35) ** 2)
    log_light = (
        log_light
        + torch.cat([warmth, 0.3 * green - 0.1, -warmth], 1)
        + enlarge(patches, day.shape[2:])
        + 3 * beam * headlights
    )
    lit = (day + 0.03) ** (GAMMA * (0.7 + 0.5 * hardness)) * log_light.exp()
    lit = lit / lit.mean((1, 2, 3), keepdim=True) * log_uniform(day, 0.003, 0.06, rng)
    lit = lit + _lamps(day, masks, table[:, 2:], rng)
    # A windscreen spreads some of the light over everything, which hides the shadows' outlines.
    veil = lit.clamp(max=1).mean((2, 3), keepdim=True) * log_uniform(day, *_VEIL, rng)
    return photograph(lit + veil, 1e-5, rng)


def _find_sky(day: Tensor, masks: Tensor) -> Tensor:
    """The labelled sky, and pixels of its colour beside it: between leaves, and along its edge."""
    sky = (masks == _SKY)[:, None].float()
    near = gaussian_blur(sky, 2)
    distances = (day - gaussian_blur(day * sky, 2) / (near + 1e-4)).square().mean(1, keepdim=True)
    return sky.maximum((20 * near).clamp(max=1) * torch.exp(-distances / 0.05))


def _lamps(day: Tensor, masks: Tensor, rates: Tensor, rng: torch.Generator) -> Tensor:
    stride = max(1, round(day.shape[3] / _LAMPS_AT_WIDTH))
    chances = rates[masks[:, ::stride, ::stride]].movedim(3, 1) / 1000
    chances = chances * log_uniform(day, 0.3, 2, rng)
    return enlarge(scattered_lamps(chances, rng), day.shape[2:])
