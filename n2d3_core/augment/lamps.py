"""Lamps: their linear light, to add to a day picture, and their masks in a night picture."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.draws import log_uniform, normal, uniform
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import block_blur, dilate, gaussian_blur, spread_over, surroundings

_STRAY_LAMPS = 3
_STRAY_COLOURS = ((1.0, 0.06, 0.03), (1.0, 0.95, 0.9), (1.0, 0.6, 0.2), (1.0, 0.06, 0.03))
_RED_WHITE_AMBER_GREEN = ((1.0, 0.05, 0.03), (1.0, 0.9, 0.8), (1.0, 0.55, 0.15), (0.1, 1.0, 0.7))
_GLARING_LAMPS = 20
# White, bluish, warm and sodium lamps are white by day. Signals keep their colour.
_AT_NIGHT = (
    *((1.0, 1.0, 0.95), (0.7, 0.85, 1.0), (1.0, 0.8, 0.5), (1.0, 0.5, 0.15)),
    *((1.0, 0.06, 0.04), (1.0, 0.12, 0.04), (0.06, 1.0, 0.6)),
)
_BY_DAY = (*[(0.95, 0.95, 0.92)] * 4, (1.0, 0.22, 0.18), (1.0, 0.35, 0.2), (0.25, 1.0, 0.8))
_HALOS = (2, 0.03), (5, 0.005), (14, 0.001)  # Each one's radius in cores, and its brightness.
_LOWEST_SIGNAL = 0.42  # Of the height. Below are mostly tail lights and reflections.


def own_lamps(day: Tensor, rng: torch.Generator) -> Tensor:
    """A bright spot of red or green by day, such as a tail light, shines by night."""
    brightest = day.amax(1, keepdim=True)
    vivid = (day[:, :1] - day[:, 1:2]).abs()
    stands_out = torch.sigmoid((vivid - block_blur(vivid, 32) - 0.14) / 0.02)
    # A sign or a painted body is vivid too, but large, or no brighter than what is around it.
    bright = torch.sigmoid((brightest - day.mean((1, 2, 3), True) - 0.2) / 0.03)
    small = torch.sigmoid((0.15 - (vivid > 0.15).float().mean((2, 3), True)) / 0.02)
    colour = (day / (brightest + 0.01)) ** 4
    lamps = stands_out * bright * small * colour * log_uniform(day, 1, 60, rng)
    glow, halo = block_blur(block_blur(lamps, 8), 5), block_blur(block_blur(lamps, 22), 8)
    return 0.4 * block_blur(lamps, 2) + 0.4 * glow + 0.3 * halo


def stray_lamps(day: Tensor, rng: torch.Generator) -> Tensor:
    """Up to three round lamps with halos, anywhere."""
    batch, _, height, width = day.shape
    draws = uniform(day, 5 * _STRAY_LAMPS, rng).view(batch, 5, _STRAY_LAMPS, 1, 1)
    x, y, size, kind, present = draws.unbind(1)
    rows = torch.arange(height, device=day.device)[:, None] - y * height
    columns = torch.arange(width, device=day.device) - x * width
    distances = (rows**2 + columns**2) / (max(height, width) * (0.015 + 0.06 * size**2)) ** 2
    halos = (present < 0.1) * 3 / (1 + distances) ** 2
    colours = constant(_STRAY_COLOURS, day)[(kind.flatten(1) * len(_STRAY_COLOURS)).long()]
    return torch.einsum("blhw,blc->bchw", halos, colours)


def scattered_lamps(chances: Tensor, rng: torch.Generator) -> Tensor:
    """Glowing points, from each pixel's chances (B, 4, H, W) of red, white, amber and green."""
    draws = torch.rand(chances.shape, generator=rng, device=chances.device) / (chances + 1e-12)
    strengths = torch.exp(4.5 - 5.5 * draws.clamp(max=1).sqrt()) * (draws < 1)
    points = torch.einsum("blhw,lc->bchw", strengths, constant(_RED_WHITE_AMBER_GREEN, chances))
    core, glow, halo = (gaussian_blur(points, sigma) for sigma in (0.6, 2, 8))
    light = 0.55 * core + 0.25 * glow + 0.2 * halo
    return light + 0.3 * (light.mean(1, keepdim=True) - 0.2).clamp(min=0)  # Cores burn to white.


def glaring_lamps(day: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Lamps with glare, as linear light; and their cores by day, as colours and a cover."""
    batch, _, height, width = day.shape
    draws = uniform(day, 6 * _GLARING_LAMPS, rng).view(batch, 6, _GLARING_LAMPS, 1)
    x, y, size, power, kind, present = draws.unbind(1)
    crowding, haze = uniform(day, 2, rng)[..., 0].split(1, 1)
    present = present < crowding
    radius = width / 900 * 7 ** (size**1.5)
    rows = ((torch.arange(height, device=day.device) - 0.7 * y * height) / radius) ** 2
    columns = ((torch.arange(width, device=day.device) - x * width) / radius) ** 2
    kind = (kind[..., 0] * len(_AT_NIGHT)).long()

    def spots(colours: Tensor, spread: float) -> Tensor:
        """A Gaussian is the product of two profiles, so all lamps take one matrix product."""
        down, across = ((-0.5 * squares / spread**2).exp() for squares in (rows, columns))
        return torch.einsum("blc,blh->bchl", colours * present, down) @ across[:, None]

    peaks = constant(_AT_NIGHT, day)[kind] * 2 * 12**power
    glare = spots(peaks, 0.7)
    for spread, share in _HALOS:
        glare = glare + spots(peaks * share * 8 ** (haze - 0.6), spread)
    cover = spots(torch.ones_like(x), 1)
    cores = spots(constant(_BY_DAY, day)[kind], 1) / (cover + 1e-6)
    return glare, cores, (1.8 * cover - 0.2).clamp(0, 1)


def lit_windows(day: Tensor, rng: torch.Generator) -> Tensor:
    """Small patches that are darker than their walls by day, lit here and there."""
    grey = day.mean(1, keepdim=True)
    recessed = ((block_blur(grey, 12) - grey - 0.06) / 0.08).clamp(0, 1)
    rooms, districts = (
        spread_over(normal(day, (1, day.shape[2] // side + 1, day.shape[3] // side + 1), rng), day)
        for side in (4, 48)
    )
    lit = recessed * (rooms + districts - 0.6).clamp(0, 1)
    warmth = uniform(day, 1, rng) * constant([0.0, 0.6, 1.8], day).view(3, 1, 1)
    return (lit + 0.2 * block_blur(lit, 4)) * log_uniform(day, 0.2, 3, rng) * torch.exp(-warmth)


def signal_colours(pictures: Tensor) -> Tensor:
    """How red and how green each pixel is (B, 2, H, W). Sodium lamps and a blue sky are neither."""
    red, green, blue = pictures.split(1, 1)
    return torch.cat([red - green - (green - blue).relu(), green - red - (blue - green).relu()], 1)


def find_coloured_lamps(night: Tensor) -> Tensor:
    """1 at and beside small lamps of strong colour, and 0 elsewhere: (B, 1, H, W)."""
    saturation, prominence = _saturation_and_prominence(night, floor=1e-12)
    return dilate(((saturation > 0.5) & (prominence > 0.25)).float(), 5)


def find_signals(night: Tensor) -> Tensor:
    """How surely each pixel is at a traffic light or a lit sign: (B, 1, H, W).

    They hang high, and stand out from their surroundings in a colour other than a street lamp's.
    """
    red, green, blue = night.split(1, 1)
    saturation, prominence = _saturation_and_prominence(night, floor=0.01)
    lamp = torch.sigmoid((prominence - 0.15) / 0.03) * torch.sigmoid((saturation - 0.3) / 0.04)
    reddish = torch.sigmoid((red - green + 0.03) / 0.01)
    orange = reddish * torch.sigmoid((green - blue - 0.4 * (red - blue)) / 0.01)
    rows = torch.arange(night.shape[2], device=night.device)[:, None] / (night.shape[2] - 1)
    high = torch.sigmoid((_LOWEST_SIGNAL - rows) / 0.03)
    return F.avg_pool2d(dilate(lamp * (1 - orange) * high, 5), 3, 1, 1)


def _saturation_and_prominence(night: Tensor, floor: float) -> tuple[Tensor, Tensor]:
    """The second is how much brighter each pixel is than its surroundings."""
    brightest = night.amax(1, keepdim=True)
    saturation = 1 - night.amin(1, keepdim=True) / (brightest + floor)
    return saturation, brightest - surroundings(brightest)
