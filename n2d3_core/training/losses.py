"""A loss term. A method's objective is a list of them, to which a user can add."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Loss[Outputs]:
    """`compute` gets what a step has computed, and gives a scalar, or None to sit this step out.

    The log, the curves and the sweeps know it by `name`. At a `weight` of 0, it is not computed.
    """

    name: str
    weight: float
    compute: Callable[[Outputs], Tensor | None]


def weighted_sum[Outputs](
    losses: Iterable[Loss[Outputs]], outputs: Outputs
) -> tuple[Tensor, dict[str, Tensor]]:
    """The objective, and each term before weighting, for the log."""
    terms = [(loss, loss.compute(outputs)) for loss in losses if loss.weight]
    present = [(loss, term) for loss, term in terms if term is not None]
    total = torch.stack([loss.weight * term for loss, term in present]).sum()
    return total, {loss.name: term.detach() for loss, term in present}
