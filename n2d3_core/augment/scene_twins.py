"""Ours: dark twins of whole street scenes, whose masks say what the night changes.

By day the sky is the brightest thing in a street, and by night the darkest. No darkening of the
whole picture teaches that.
"""

import torch
from torch import Tensor

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.camera import GAMMA, darken, draw_logarithmic, draw_per_picture
from n2d3_core.media.masks import IGNORED
from n2d3_core.ops.resizing import enlarge
from n2d3_core.physics.gaussian_filters import GaussianFilters

_SKY = 10
_LAMP_COLOURS = ((1.0, 0.05, 0.03), (1.0, 0.9, 0.8), (1.0, 0.55, 0.15), (0.1, 1.0, 0.7))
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
    table = day.new_tensor([_AT_NIGHT.get(id_, _OTHER) for id_ in range(IGNORED + 1)])
    draws = torch.randn(len(day), len(table), generator=rng, device=day.device)
    by_class = table[:, 0] + table[:, 1] * draws
    ground = by_class.gather(1, masks.flatten(1)).view_as(masks)[:, None]
    known = ((masks != IGNORED) & (masks != _SKY))[:, None].float()
    ground = _blur(ground * known, 1.5) / (_blur(known, 1.5) + 0.01)
    log_light = ground.lerp(by_class[:, _SKY].view(-1, 1, 1, 1), _find_sky(day, masks))

    warmth, green, unevenness, beam, hardness = draw_per_picture(day, 5, rng).split(1, 1)
    warmth = 0.9 * warmth - 0.1
    patches = torch.randn(len(day), 4, 4, 7, generator=rng, device=day.device)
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
    lit = lit / lit.mean((1, 2, 3), keepdim=True) * draw_logarithmic(day, 0.003, 0.06, rng)
    lit = lit + _lamps(day, masks, table[:, 2:], rng)
    # A windscreen spreads some of the light over everything, which hides the shadows' outlines.
    veil = lit.clamp(max=1).mean((2, 3), keepdim=True) * draw_logarithmic(day, *_VEIL, rng)
    scene = (lit + veil).clamp(0, 1) ** (1 / GAMMA)
    return darken(scene, day.new_ones(()), draw_logarithmic(day, 1e-7, 1e-5, rng), rng)


def _find_sky(day: Tensor, masks: Tensor) -> Tensor:
    """The labelled sky, and pixels of its colour beside it: between leaves, and along its edge."""
    sky = (masks == _SKY)[:, None].float()
    near = _blur(sky, 2)
    distances = (day - _blur(day * sky, 2) / (near + 1e-4)).square().mean(1, keepdim=True)
    return sky.maximum((20 * near).clamp(max=1) * torch.exp(-distances / 0.05))


def _lamps(day: Tensor, masks: Tensor, rates: Tensor, rng: torch.Generator) -> Tensor:
    stride = max(1, round(day.shape[3] / _LAMPS_AT_WIDTH))
    chances = rates[masks[:, ::stride, ::stride]].movedim(3, 1) / 1000
    chances = chances * draw_logarithmic(day, 0.3, 2, rng)
    draws = torch.rand(chances.shape, generator=rng, device=day.device) / (chances + 1e-12)
    strengths = torch.exp(4.5 - 5.5 * draws.clamp(max=1).sqrt()) * (draws < 1)
    points = torch.einsum("blhw,lc->bchw", strengths, day.new_tensor(_LAMP_COLOURS))
    glow = 0.55 * _blur(points, 0.6) + 0.25 * _blur(points, 2) + 0.2 * _blur(points, 8)
    glow = glow + 0.3 * (glow.mean(1, keepdim=True) - 0.2).clamp(min=0)  # Cores burn to white.
    return enlarge(glow, day.shape[2:])


def _blur(maps: Tensor, sigma: float) -> Tensor:
    for axis in (2, 3):
        maps = GaussianFilters(maps.shape[axis], maps.new_tensor([sigma])).smooth(maps, axis)
    return maps
