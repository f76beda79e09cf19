"""The Gaussian colour model (Eq. 9) and its spatial derivatives (Eq. 10)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import correlate

RGB_TO_SPECTRAL = ((0.06, 0.63, 0.27), (0.3, 0.04, -0.35), (0.34, -0.6, 0.17))


def spectral_derivatives(pictures: Tensor) -> Tensor:
    """Eq. 9: RGB (B, 3, H, W) -> the channels E, Eλ and Eλλ."""
    return torch.einsum("ec,bchw->behw", constant(RGB_TO_SPECTRAL, pictures), pictures)


def gaussian_derivatives(maps: Tensor, sigma: float) -> tuple[Tensor, Tensor, Tensor]:
    """Eq. 10: the maps (B, C, H, W) smoothed at scale σ, and their slopes along x and y."""
    radius = math.ceil(3 * sigma)
    offsets = torch.arange(-radius, radius + 1, dtype=maps.dtype)
    smooth = torch.softmax(-0.5 * (offsets / sigma) ** 2, dim=0)
    slope = offsets * smooth / (offsets**2 * smooth).sum()  # A unit ramp gets slope 1 exactly.

    padded = F.pad(maps, (radius,) * 4, mode="replicate")
    rows, row_slopes = correlate(padded, smooth, -1), correlate(padded, slope, -1)
    along_x, along_y = correlate(row_slopes, smooth, -2), correlate(rows, slope, -2)
    return correlate(rows, smooth, -2), along_x, along_y
