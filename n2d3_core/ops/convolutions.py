"""Layers that round alike on any number of threads, so a folder gives what single pictures give.

For small maps and kernels, PyTorch would choose a matrix product that does not. oneDNN's does.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Convolution(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        return _convolve(maps, self.weight, self.bias, self.stride[0], int(self.padding[0]))


class Pointwise(nn.Linear):
    """Of the channels of maps (B, C, H, W)."""

    def forward(self, maps: Tensor) -> Tensor:
        return _convolve(maps, self.weight[..., None, None], self.bias)


def _convolve(
    maps: Tensor, kernels: Tensor, bias: Tensor | None, stride: int = 1, padding: int = 0
) -> Tensor:
    if not maps.is_cpu or torch.compiler.is_exporting() or not torch.backends.mkldnn.is_available():
        return F.conv2d(maps, kernels, bias, stride, padding)
    return torch.mkldnn_convolution(maps, kernels, bias, [padding] * 2, [stride] * 2, [1, 1], 1)
