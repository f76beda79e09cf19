"""Muon (Jordan et al., 2024) for convolutions. PyTorch's takes matrices alone."""

from collections.abc import Sequence

import torch
from torch import Tensor


def muon(weights: Sequence[Tensor], learning_rate: float) -> torch.optim.Optimizer:
    """Its steps are as large as Adam's, and orthogonal, so that no direction takes a layer over.

    It trains matrices that share the weights' memory, so kernels must be channels-last.
    """
    matrices = [_as_matrix(weight.detach()) for weight in weights]

    def hand_over_gradients(*_: object) -> None:
        for matrix, weight in zip(matrices, weights, strict=True):
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
            weight.grad = None

    optimiser = torch.optim.Muon(
        matrices,
        learning_rate,
        weight_decay=0,
        momentum=0.7,  # Short, as the discriminator keeps moving the goal.
        nesterov=False,
        adjust_lr_fn="match_rms_adamw",
    )
    optimiser.register_step_pre_hook(hand_over_gradients)
    return optimiser


def _as_matrix(kernels: Tensor) -> Tensor:
    return kernels.movedim(1, -1).view(len(kernels), -1)
