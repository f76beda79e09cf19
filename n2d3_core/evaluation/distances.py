"""Distances between two sets of features (N, D): FID's and KID's formulas, in float64."""

from collections.abc import Callable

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
    return kernel_distance_of_draws(first, second)(*map(torch.arange, (len(first), len(second))))


def kernel_distance_of_draws(first: Tensor, second: Tensor) -> Callable[[Tensor, Tensor], float]:
    """`kernel_distance` as a function of indices. A repeated picture is not paired with itself."""
    first, second = _checked(first), _checked(second)

    def kernel(x: Tensor, y: Tensor) -> Tensor:
        return (x @ y.T).div_(x.shape[1]).add_(1).pow_(3)

    def within(pairs: Tensor, shares: Tensor) -> Tensor:
        return shares @ pairs @ shares / (1 - shares @ shares)

    across = kernel(first, second)
    among_first, among_second = (kernel(x, x).fill_diagonal_(0) for x in (first, second))

    def distance(of_first: Tensor, of_second: Tensor) -> float:
        a = of_first.bincount(minlength=len(first)).double() / len(of_first)
        b = of_second.bincount(minlength=len(second)).double() / len(of_second)
        return 1000 * float(within(among_first, a) + within(among_second, b) - 2 * a @ across @ b)

    return distance


def _covariance_root(features: Tensor) -> Tensor:
    root: Tensor = (features - features.mean(0)) / (len(features) - 1) ** 0.5
    return torch.linalg.qr(root, mode="r").R if len(root) > root.shape[1] else root


def _checked(features: Tensor) -> Tensor:
    if len(features) < 2:
        raise DataError(f"A distance needs at least 2 pictures on each side, not {len(features)}")
    return features.cpu().double()
