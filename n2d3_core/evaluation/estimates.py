"""A score with its interval, and what the scorer asks of a metric."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

RESAMPLES = 400


class Estimate(NamedTuple):
    """`margin` is half the width of the 95% interval."""

    value: float
    margin: float


class Metric(Protocol):
    """Looks at pictures one by one, so that none has to stay in memory."""

    def observe(self, path: Path, night: np.ndarray, result: np.ndarray) -> Any:
        """What it needs of one night picture and its result, or None if it does not apply."""
        ...

    def estimate(self, observed: Sequence[Any]) -> dict[str, tuple[Estimate, str]]:
        """Each of its scores over the observed pictures, with a line on how it was measured."""
        ...


def bootstrap(statistic: Callable[..., float], *sizes: int, resamples: int = RESAMPLES) -> Estimate:
    """`statistic` of whole sets, ± 1.96 deviations over sets redrawn with replacement.

    It gets the indices into each set. Percentiles would be off centre: repeats inflate FID.
    """
    rng = torch.Generator().manual_seed(0)
    redrawn = [
        statistic(*(torch.randint(size, (size,), generator=rng) for size in sizes))
        for _ in range(resamples)
    ]
    # A draw can miss every labelled pixel, and then has no score.
    return Estimate(statistic(*map(torch.arange, sizes)), 1.96 * float(np.nanstd(redrawn, ddof=1)))


def bootstrap_confusion(score: Callable[[Tensor], float], matrices: Sequence[Tensor]) -> Estimate:
    """`score` of the sum of one sparse confusion matrix for each picture."""
    return bootstrap(score_of_draws(score, matrices), len(matrices))


def bootstrap_gain(
    before: Callable[[Tensor], float], after: Callable[[Tensor], float], pictures: int
) -> Estimate:
    """The change in a score. Both sides draw the same pictures, which narrows the interval."""
    return bootstrap(lambda chosen: after(chosen) - before(chosen), pictures)


def bootstrap_mean(values: Sequence[float]) -> Estimate:
    numbers = torch.tensor(values, dtype=torch.float64)
    return bootstrap(lambda chosen: float(numbers[chosen].mean()), len(values))


def score_of_draws(
    score: Callable[[Tensor], float], matrices: Sequence[Tensor]
) -> Callable[[Tensor], float]:
    """From the indices of drawn pictures, to `score` of the sum of their matrices."""
    stacked = torch.stack(list(matrices)).coalesce()
    (pictures, *cells), counts = stacked.indices(), stacked.values().double()

    def statistic(chosen: Tensor) -> float:
        drawn = counts * chosen.bincount(minlength=len(matrices))[pictures]
        return score(counts.new_zeros(stacked.shape[1:]).index_put_(tuple(cells), drawn, True))

    return statistic
