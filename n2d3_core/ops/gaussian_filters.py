"""Gaussian smoothing and slopes along one axis, where each picture has its own σ and learns it."""

import math
from functools import cached_property

import torch
from torch import Tensor

from n2d3_core.ops.devices import send

_LEAST_EXPONENT = -20  # Smaller weights count as zero, which also keeps subnormals out.
_BLOCK = 32


class GaussianFilters:
    """The filters as matrices (B, length, length), for scales σ (B,).

    The slope is a weighted straight-line fit, so it is exact on a ramp even at the border. Only
    the blocks along the diagonal are kept, so that time grows with the pixels and no faster.
    """

    def __init__(self, length: int, sigma: Tensor) -> None:
        reach = block = length  # A GPU would rather multiply zeros than stop to report σ.
        if sigma.is_cpu:
            widest = sigma.detach().nan_to_num(1).max()
            reach, block = int(math.sqrt(-2 * _LEAST_EXPONENT) * widest), _BLOCK
        span = min(length, block + 2 * reach)
        starts = torch.arange(0, length, block)
        firsts = (starts - reach).clamp(0, length - span)
        self._length, self._spans = length, [(first, span) for first in firsts.tolist()]

        places = (starts[:, None] + torch.arange(block)).clamp(max=length - 1)
        to_first = send(firsts[:, None] - places, sigma.device)[:, None, :, None]
        self._offsets = to_first + torch.arange(span, dtype=sigma.dtype, device=sigma.device)
        exponents = self._offsets**2 * (-0.5 / sigma**2)[:, None, None]
        self._smooth = exponents.masked_fill(exponents < _LEAST_EXPONENT, -torch.inf).softmax(-1)

    @cached_property
    def _slope(self) -> Tensor:
        centred = self._offsets - (self._smooth * self._offsets).sum(-1, keepdim=True)
        moments = self._smooth * centred
        return moments / ((moments * centred).sum(-1, keepdim=True) + 1e-8)

    def smooth(self, maps: Tensor, axis: int) -> Tensor:
        """Of maps (B, C, H, W), along axis 2 or 3."""
        return self._apply(self._smooth, maps, axis)

    def slope(self, maps: Tensor, axis: int) -> Tensor:
        return self._apply(self._slope, maps, axis)

    def _apply(self, blocks: Tensor, maps: Tensor, axis: int) -> Tensor:
        parts = [
            block[:, None] @ maps.narrow(2, *span)
            if axis == 2
            else (maps.flatten(1, 2).narrow(2, *span) @ block.mT).unflatten(1, maps.shape[1:3])
            for block, span in zip(blocks, self._spans, strict=True)
        ]
        return torch.cat(parts, axis).narrow(axis, 0, self._length)
