"""Degradation disentanglement (Eq. 11): every pixel of a night picture gets one of four regions."""

import math
from enum import IntEnum
from functools import partial

import torch
from torch import Tensor

from n2d3_core.ops.strips import with_margin
from n2d3_core.physics.invariant import invariant

_LEVELS = 256
# Rounding leaves N near 1e-7 on a grey picture, and a z-score would magnify that into regions.
_ROUNDING = 1e-5


class Region(IntEnum):
    DARKNESS = 0
    WELL_LIT = 1
    LIGHT_EFFECTS = 2
    HIGH_LIGHT = 3


# Blue, light blue, green and yellow, in the order of the paper's Fig. 3.
REGION_COLOURS = ((24, 36, 110), (86, 180, 233), (0, 158, 115), (240, 228, 66))


def illuminance(pictures: Tensor) -> Tensor:
    """L = max(R, G, B): (B, 3, H, W) -> (B, H, W)."""
    red, green, blue = pictures.unbind(1)
    return red.maximum(green).maximum(blue)


def three_means(histograms: Tensor) -> tuple[Tensor, Tensor]:
    """The last levels of the low and the middle cluster, for histograms (B, levels).

    In one dimension clusters are intervals, so trying every pair of cuts finds the exact
    optimum: the pair with the largest variance between clusters. No seed is needed.
    """
    size = histograms.shape[1]
    counts = histograms.cumsum(1)
    sums = (histograms * torch.arange(size, device=histograms.device)).cumsum(1)
    mean = (sums[:, -1] / counts[:, -1])[:, None, None]

    def spread(count: Tensor, total: Tensor) -> Tensor:
        return torch.where(count > 0, count * (total / count - mean) ** 2, -torch.inf)

    between = (
        spread(counts[:, :, None], sums[:, :, None])
        + spread(counts[:, None] - counts[:, :, None], sums[:, None] - sums[:, :, None])
        + spread((counts[:, -1:] - counts)[:, None], (sums[:, -1:] - sums)[:, None])
    )
    best = between.flatten(1).argmax(1)
    # Fewer than three levels cannot form three clusters: cut the range in thirds.
    flat = (histograms > 0).sum(1) < 3
    return (best // size).masked_fill(flat, size // 3), (best % size).masked_fill(
        flat, 2 * size // 3
    )


def illuminance_regions(pictures: Tensor) -> Tensor:
    """Darkness, well-lit and high-light, by 3-means on each picture's L: (B, H, W), uint8."""
    levels = illuminance(pictures).mul_(_LEVELS - 1).round_().long().flatten(1)
    histograms = levels.new_zeros(len(levels), _LEVELS)
    low, middle = three_means(
        histograms.scatter_add_(1, levels, levels.new_ones(1).expand_as(levels))
    )
    regions = torch.full_like(levels, Region.DARKNESS, dtype=torch.uint8)
    regions.masked_fill_(levels > low[:, None], Region.WELL_LIT)
    regions.masked_fill_(levels > middle[:, None], Region.HIGH_LIGHT)
    return regions.view_as(pictures[:, 0])


def disentangle_regions(pictures: Tensor, noise_floor: float = 0.02, sigma: float = 1.0) -> Tensor:
    """Eq. 11: light effects are the well-lit pixels whose N has a positive z-score.

    Pictures (B, 3, H, W) in [0, 1] -> `Region` values (B, H, W), uint8.
    """
    regions = illuminance_regions(pictures)
    response = with_margin(
        partial(invariant, sigma=sigma, noise_floor=noise_floor), pictures, math.ceil(3 * sigma)
    )
    above_mean = response > response.mean((1, 2), keepdim=True) + _ROUNDING
    return regions.masked_fill(above_mean & (regions == Region.WELL_LIT), Region.LIGHT_EFFECTS)


def colour_regions(regions: Tensor) -> Tensor:
    """`Region` values (B, H, W) as pictures (B, 3, H, W) in `REGION_COLOURS`."""
    palette = torch.tensor(REGION_COLOURS, device=regions.device) / 255
    return palette[regions.int()].permute(0, 3, 1, 2)
