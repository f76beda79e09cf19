"""The least-squares adversarial losses (Eq. 16), averaged over a discriminator's score maps."""

from collections.abc import Sequence

import torch
from torch import Tensor


def generator_loss(fake_scores: Sequence[Tensor]) -> Tensor:
    """‖D(fake) - 1‖²."""
    return _squared_distance(fake_scores, 1)


def discriminator_loss(real_scores: Sequence[Tensor], fake_scores: Sequence[Tensor]) -> Tensor:
    """‖D(day) - 1‖² + ‖D(fake)‖²."""
    return _squared_distance(real_scores, 1) + _squared_distance(fake_scores, 0)


def _squared_distance(scores: Sequence[Tensor], target: float) -> Tensor:
    return torch.stack([(score.float() - target).square().mean() for score in scores]).mean()
