"""What `fit` asks of a method."""

from typing import Protocol

import torch
from torch import Tensor, nn


class Step(Protocol):
    """All of its state is in `networks` and `optimisers`, and all randomness comes from `rng`."""

    device: torch.device
    networks: nn.ModuleDict
    optimisers: dict[str, torch.optim.Optimizer]

    def step(
        self, batch: tuple[Tensor, ...], index: int, spent: float, rng: torch.Generator
    ) -> dict[str, Tensor]:
        """Learn from batch `index`, with a share of the budget `spent`. Returns each loss term."""
        ...
