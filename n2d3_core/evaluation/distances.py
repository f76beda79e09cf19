"""Distances between two sets of features (N, D): FID's and KID's formulas, in float64."""

import torch
from torch import Tensor

from n2d3_core.errors import DataError


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """‖μ₁ - μ₂‖² + tr(Σ₁ + Σ₂ - 2 (Σ₁ Σ₂)^½) (Heusel et al., 2017)."""
    first, second = _checked(first), _checked(second)
    a, b = _covariance_root(first), _covariance_root(second)
    # With Σ = AᵀA, the trace of the root is the nuclear norm of A Bᵀ: real even at low rank.
    shared = torch.linalg.svdvals(a @ b.T).sum()
    shift = (first.mean(0) - second.mean(0)).square().sum()
    return max(0.0, float(shift + a.square().sum() + b.square().sum() - 2 * shared))


def kernel_distance(first: Tensor, second: Tensor) -> float:
    """1000 × the unbiased squared MMD with kernel (x·y / D + 1)³ (Bińkowski et al., 2018)."""
    first, second = _checked(first), _checked(second)

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (x @ y.T).div_(x.shape[1]).add_(1).pow_(3)

    def within(x: Tensor) -> Tensor:
        return kernel(x, x).fill_diagonal_(0).sum() / (len(x) * (len(x) - 1))

    return 1000 * float(within(first) + within(second) - 2 * kernel(first, second).mean())


def _covariance_root(features: Tensor) -> Tensor:
    centred = (features - features.mean(0)) / (len(features) - 1) ** 0.5
    root: Tensor = torch.linalg.qr(centred, mode="r").R
    return root


def _checked(features: Tensor) -> Tensor:
    if len(features) < 2:
        raise DataError(f"A distance needs at least 2 pictures on each side, not {len(features)}")
    return features.cpu().double()
