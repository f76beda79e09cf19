"""sRGB's transfer function (IEC 61966-2-1). Its straight part goes on below zero."""

import torch
from torch import Tensor

_SLOPE, _KNEE = 12.92, 0.0031308


def to_linear(encoded: Tensor) -> Tensor:
    curved = ((encoded.clamp(min=0) + 0.055) / 1.055) ** 2.4
    return torch.where(encoded > _SLOPE * _KNEE, curved, encoded / _SLOPE)


def to_encoded(linear: Tensor) -> Tensor:
    curved = 1.055 * linear.clamp(min=_KNEE) ** (1 / 2.4) - 0.055
    return torch.where(linear > _KNEE, curved, linear * _SLOPE)
