"""Muon (Jordan et al., 2024).

PyTorch's takes no convolutions, and always works in bfloat16. On a CPU that must emulate it, that
takes several times as long as the rest of a step.
"""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

from n2d3_core.ops.devices import has_fast_bfloat16

_MOMENTUM = 0.7  # Short, as the discriminator keeps moving the goal.
_QUINTIC = 3.4445, -4.775, 2.0315
_ITERATIONS = 5
_ADAM_STEP = 0.2  # Its typical root mean square.


class Muon(torch.optim.Optimizer):
    """Its steps are as large as Adam's, and orthogonal, so that no direction takes a layer over."""

    def __init__(self, weights: Sequence[Tensor], learning_rate: float) -> None:
        super().__init__(weights, {"lr": learning_rate})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        [group], by_shape = self.param_groups, defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                state = self.state[weight] = self.state[weight] or {"mean": 0 * weight}
                state["mean"].lerp_(weight.grad, 1 - _MOMENTUM)
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            means = torch.stack([self.state[weight]["mean"].flatten(1) for weight in weights])
            size = group["lr"] * _ADAM_STEP * max(means.shape[1:]) ** 0.5
            for weight, direction in zip(weights, _orthogonalised(means), strict=True):
                weight.sub_(direction.reshape(weight.shape), alpha=size)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """Newton-Schulz iterations, which bring every singular value near to 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    if has_fast_bfloat16(matrices.device):
        matrices = matrices.bfloat16()
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = matrices @ matrices.mT
        factor = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(factor, matrices, beta=linear)
    return matrices
