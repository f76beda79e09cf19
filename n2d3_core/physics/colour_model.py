"""The Gaussian colour model (Eq. 9) and its spatial derivatives (Eq. 10)."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

RGB_TO_SPECTRAL = ((0.06, 0.63, 0.27), (0.3, 0.04, -0.35), (0.34, -0.6, 0.17))


def spectral_derivatives(pictures: Tensor) -> Tensor:
    """Eq. 9: RGB (B, 3, H, W) -> the channels E, Eλ and Eλλ."""
    return torch.einsum("ec,bchw->behw", pictures.new_tensor(RGB_TO_SPECTRAL), pictures)


def gaussian_derivatives(maps: Tensor, sigma: float) -> tuple[Tensor, Tensor, Tensor]:
    """Eq. 10: the maps (B, C, H, W) smoothed at scale σ, and their slopes along x and y."""
    radius = math.ceil(3 * sigma)
    offsets = torch.arange(-radius, radius + 1).to(maps)
    smooth = torch.softmax(-0.5 * (offsets / sigma) ** 2, dim=0)
    slope = offsets * smooth / (offsets**2 * smooth).sum()  # A unit ramp gets slope 1 exactly.

    def along(values: Tensor, kernel: Tensor, axis: int) -> Tensor:
        # Shifted sums beat a one-channel convolution, and no GPU rounds them to TF32.
        length = values.shape[axis] - 2 * radius
        total = values.narrow(axis, 0, length) * kernel[0]
        for start in range(1, len(kernel)):
            total.addcmul_(values.narrow(axis, start, length), kernel[start])
        return total

    padded = F.pad(maps, (radius,) * 4, mode="replicate")
    rows, row_slopes = along(padded, smooth, -1), along(padded, slope, -1)
    return along(rows, smooth, -2), along(row_slopes, smooth, -2), along(rows, slope, -2)
