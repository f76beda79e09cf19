"""Adam for fits that last milliseconds."""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor
from torch.optim.adam import adam


class QuickAdam:
    """`torch.optim.Adam` loads the compiler, which takes as long as enhancing twenty pictures."""

    def __init__(
        self, weights: Iterable[Tensor], learning_rate: float, weight_decay: float
    ) -> None:
        self._weights = list(weights)
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._steps = [weight.new_zeros(()) for weight in self._weights]
        self._step = partial(
            adam, lr=learning_rate, weight_decay=weight_decay, beta1=0.9, beta2=0.999, eps=1e-8
        )

    def descend(self, loss: Tensor) -> None:
        gradients = list(torch.autograd.grad(loss, self._weights))
        state = self._means, self._squares, list[Tensor](), self._steps
        with torch.no_grad():
            self._step(self._weights, gradients, *state, amsgrad=False, maximize=False, fused=True)
