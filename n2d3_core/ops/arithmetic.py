"""Plain arithmetic, in the forms that are several times as fast on a CPU."""

from torch import Tensor


def power_(values: Tensor, exponent: float) -> Tensor:
    """`values **= exponent`, for positive values."""
    return values.log2_().mul_(exponent).exp2_()


def at_least(values: Tensor, bound: Tensor) -> Tensor:
    """`(values >= bound).float()`."""
    return values.clone().ge_(bound)


def at_most(values: Tensor, bound: Tensor) -> Tensor:
    """`(values <= bound).float()`."""
    return values.clone().le_(bound)
