"""Random numbers on the pictures' device, from the caller's generator alone."""

import torch
from torch import Tensor


def uniform(pictures: Tensor, count: int, rng: torch.Generator) -> Tensor:
    """`count` numbers in [0, 1) for each picture: (B, count, 1, 1)."""
    return torch.rand(len(pictures), count, 1, 1, generator=rng, device=pictures.device)


def log_uniform(pictures: Tensor, low: float, high: float, rng: torch.Generator) -> Tensor:
    """One number for each picture: (B, 1, 1, 1)."""
    shares: Tensor = (high / low) ** uniform(pictures, 1, rng)
    return low * shares


def normal(pictures: Tensor, shape: tuple[int, ...], rng: torch.Generator) -> Tensor:
    """Standard normal numbers (B, *shape)."""
    return torch.randn(len(pictures), *shape, generator=rng, device=pictures.device)
