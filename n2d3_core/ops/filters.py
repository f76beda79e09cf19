"""Blurs and other filters of maps (B, C, H, W)."""

from functools import lru_cache

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.ops.gaussian_filters import GaussianFilters


def gaussian_blur(maps: Tensor, sigma: float) -> Tensor:
    for axis in (2, 3):
        maps = GaussianFilters(maps.shape[axis], maps.new_full((1,), sigma)).smooth(maps, axis)
    return maps


def soft_blur(maps: Tensor, share: float) -> Tensor:
    """A Gaussian blur whose sigma is this share of the side. As matrices, quick on small maps."""
    sigma = share * maps.shape[2:].numel() ** 0.5
    down, across = (_blur_matrix(side, sigma, maps.device) for side in maps.shape[2:])
    return down @ maps @ across.T


@lru_cache(maxsize=64)
@torch.inference_mode(False)  # A cached tensor may meet gradients later.
def _blur_matrix(side: int, sigma: float, device: torch.device) -> Tensor:
    places = torch.arange(side, device=device)
    distances = ((places[:, None] - places) / sigma).square()
    return (-0.5 * distances).masked_fill(distances > 25, -torch.inf).softmax(1)


def block_blur(maps: Tensor, pixels: int) -> Tensor:
    """The means of blocks of this side, spread over the picture again. Rough, and cheap."""
    return spread_over(F.avg_pool2d(maps, pixels, ceil_mode=True), maps)


def surroundings(maps: Tensor) -> Tensor:
    """The mean of about 24 × 24 pixels around each one."""
    return spread_over(neighbours_mean(F.avg_pool2d(maps, 8)), maps)


def neighbours_mean(maps: Tensor) -> Tensor:
    """The mean of the 3 × 3 pixels around each one, or of fewer at the border."""
    return F.avg_pool2d(maps, 3, 1, 1, count_include_pad=False)


def spread_over(small: Tensor, pictures: Tensor) -> Tensor:
    """Small maps, interpolated to the pictures' size."""
    return F.interpolate(small, pictures.shape[2:], mode="bilinear")


def dilate(mask: Tensor, side: int) -> Tensor:
    """The maximum of a mask (B, 1, H, W) over a square of this odd side around each pixel."""
    for _ in range(2):  # Rows and then columns, which is several times as fast as `max_pool2d`.
        mask = F.max_pool1d(mask[:, 0], side, 1, side // 2).mT[:, None]
    return mask


def correlate(maps: Tensor, kernel: Tensor, axis: int) -> Tensor:
    """Weighted sums along one axis, without padding. The kernel stays on the CPU."""
    # Shifted sums beat a one-channel convolution, and no GPU rounds them to TF32.
    length = maps.shape[axis] - len(kernel) + 1
    first, *others = kernel.tolist()
    total: Tensor = maps.narrow(axis, 0, length) * first
    for start, weight in enumerate(others, 1):
        total.add_(maps.narrow(axis, start, length), alpha=weight)
    return total
