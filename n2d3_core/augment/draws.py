"""Random numbers on the pictures' device, from the caller's generator alone."""

from collections.abc import Callable

import torch
from torch import Tensor


def uniform(pictures: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """`count` numbers in [0, 1) for each picture: (B, count, 1, 1)."""
    return torch.rand(len(pictures), count, 1, 1, generator=rng, device=pictures.device)


def either(chosen: Tensor, first: Callable[[], Tensor], second: Callable[[], Tensor]) -> Tensor:
    """`torch.where`. A CPU skips a side that no picture needs; a GPU would have to stop to know."""
    if chosen.is_cpu and (chosen.all() or not chosen.any()):
        return first() if chosen.all() else second()
    return torch.where(chosen, first(), second())


def log_uniform(pictures: Tensor, low: float, high: float, rng: torch.Generator) -> Tensor:
    """One number for each picture: (B, 1, 1, 1)."""
    shares: Tensor = (high / low) ** uniform(pictures, 1, rng)
    return low * shares


def normal(pictures: Tensor, shape: tuple[int, ...], rng: torch.Generator) -> Tensor:
    """Standard normal numbers (B, *shape)."""
    return torch.randn(len(pictures), *shape, generator=rng, device=pictures.device)
