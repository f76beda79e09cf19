"""A loss term. A method's objective is a list of them, to which a user can add."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from n2d3_core.errors import SettingsError

# The log has these columns beside the generator's or the task network's losses.
_OTHER_COLUMNS = ("step", "seconds", "seconds_left", "discriminator")
_warn_once = cache(logging.getLogger(__name__).warning)


@dataclass(frozen=True)
class Loss[Outputs]:
    """`compute` gets what a step has computed, and gives a scalar, or None to sit this step out.

    The log, the curves and the sweeps know it by `name`. At a `weight` of 0, it is not computed.
    """

    name: str
    weight: float
    compute: Callable[[Outputs], Tensor | None]


def distinct[Outputs](*losses: Loss[Outputs]) -> list[Loss[Outputs]]:
    """The losses as a list. Two of one name would hide each other in the log, and are refused."""
    taken = list(_OTHER_COLUMNS)
    for loss in losses:
        if loss.name in taken:
            raise SettingsError(
                f"The loss {loss.name!r} needs another name. These are taken: {', '.join(taken)}."
            )
        taken.append(loss.name)
    return list(losses)


def weighted_sum[Outputs](
    losses: Iterable[Loss[Outputs]], outputs: Outputs
) -> tuple[Tensor, dict[str, Tensor]]:
    """The objective, and each term before weighting, for the log."""
    terms = [(loss, loss.compute(outputs)) for loss in losses if loss.weight]
    present = [(loss, term) for loss, term in terms if term is not None]
    for loss, term in present:
        if not isinstance(term, Tensor) or term.ndim:
            found = f"shape {tuple(term.shape)}" if isinstance(term, Tensor) else repr(term)
            raise SettingsError(
                f"The loss {loss.name!r} must give a scalar tensor, as .mean() does, not {found}."
            )
        if not term.requires_grad:
            _warn_once(f"The loss {loss.name!r} has no gradient, and teaches the network nothing.")
    total = torch.stack([loss.weight * term for loss, term in present]).sum()
    return total, {loss.name: term.detach() for loss, term in present}
