"""Gaussian smoothing and slopes along one axis, where each picture has its own σ and learns it."""

import math

import torch
from torch import Tensor

_LEAST_EXPONENT = -20  # Smaller weights count as zero, which also keeps subnormals out.
_BLOCK = 32


class GaussianFilters:
    """The filters as matrices (B, length, length), for scales σ (B,).

    The slope is a weighted straight-line fit, so it is exact on a ramp even at the border. Only
    the blocks along the diagonal are kept, so that time grows with the pixels and no faster.
    """

    def __init__(self, length: int, sigma: Tensor) -> None:
        # A GPU would rather multiply zeros than stop to report σ.
        on_cpu = sigma.device.type == "cpu"
        widest = math.sqrt(-2 * _LEAST_EXPONENT) * sigma.detach().nan_to_num(1).max()
        reach, block = (int(widest), _BLOCK) if on_cpu else (length, length)
        span = min(length, block + 2 * reach)
        starts = torch.arange(0, length, block)
        firsts = (starts - reach).clamp(0, length - span)
        self._length, self._spans = length, [(first, span) for first in firsts.tolist()]

        places = (starts[:, None] + torch.arange(block)).clamp(max=length - 1)
        offsets = ((firsts[:, None] - places)[..., None] + torch.arange(span)).to(sigma)
        exponents = offsets[:, None] ** 2 * (-0.5 / sigma**2)[:, None, None]
        self._smooth = exponents.masked_fill(exponents < _LEAST_EXPONENT, -torch.inf).softmax(-1)
        centred = offsets[:, None] - (self._smooth * offsets[:, None]).sum(-1, keepdim=True)
        moments = self._smooth * centred
        self._slope = moments / ((moments * centred).sum(-1, keepdim=True) + 1e-8)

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
