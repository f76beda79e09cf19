"""Guided upsampling (He and Sun, 2015): a small map gets the full picture's edges."""

import torch
from torch import Tensor

from n2d3_core.ops.filters import neighbours_mean


def fit_to_guide(small: Tensor, small_guide: Tensor, epsilon: float = 1e-2) -> Tensor:
    """The map as a line in the guide around each place: intercepts and slopes (1, 2, H, W).

    Both are (1, 1, H, W). Variance of the guide below `epsilon` counts as noise.
    """
    mean, centre = neighbours_mean(small), neighbours_mean(small_guide)
    covariance = neighbours_mean(small_guide * small) - centre * mean
    variance = neighbours_mean(small_guide**2) - centre**2
    slope = covariance / (variance + epsilon)
    return torch.cat([mean - slope * centre, slope], 1)


def follow_guide(lines: Tensor, guide: Tensor) -> Tensor:
    """The map at full size, from the enlarged lines and the full guide."""
    return lines[:, :1].addcmul(lines[:, 1:], guide)
