"""A score with its bootstrap interval."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

RESAMPLES = 400
# From the indices of drawn pictures, one tensor for each set, to their score.
Statistic = Callable[..., float]


class Estimate(NamedTuple):
    """`margin` is half the width of the 95% interval."""

    value: float
    margin: float


def bootstrap(statistic: Statistic, *sizes: int, resamples: int = RESAMPLES) -> Estimate:
    """`statistic` of whole sets, ± 1.96 deviations over sets redrawn with replacement.

    Percentiles would be off centre: repeats inflate FID.
    """
    rng = torch.Generator().manual_seed(0)
    redrawn = [
        statistic(*(torch.randint(size, (size,), generator=rng) for size in sizes))
        for _ in range(resamples)
    ]
    # A draw can miss every labelled pixel, and then has no score.
    return Estimate(statistic(*map(torch.arange, sizes)), 1.96 * float(np.nanstd(redrawn, ddof=1)))


def bootstrap_gain(before: Statistic, after: Statistic, pictures: int) -> Estimate:
    """The change in a score. Both sides draw the same pictures, which narrows the interval."""
    return bootstrap(lambda chosen: after(chosen) - before(chosen), pictures)


def bootstrap_mean(values: Sequence[float]) -> Estimate:
    return bootstrap(mean_of_draws(values), len(values))


def mean_of_draws(values: Sequence[float]) -> Statistic:
    numbers = torch.tensor(values, dtype=torch.float64)
    return lambda chosen: float(numbers[chosen].mean())
