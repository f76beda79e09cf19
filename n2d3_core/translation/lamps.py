"""Where a night picture has lights that carry meaning."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.night_twins import surroundings

_LOWEST = 0.42  # Of the height. Below are mostly tail lights and reflections.


def find_signals(night: Tensor) -> Tensor:
    """How surely each pixel is at a traffic light or a lit sign: (B, 1, H, W).

    They hang high, and stand out from their surroundings in a colour other than a street lamp's.
    """
    red, green, blue = night.split(1, 1)
    brightest = night.amax(1, keepdim=True)
    saturation = 1 - night.amin(1, keepdim=True) / (brightest + 0.01)
    orange = torch.sigmoid((red - green + 0.03) / 0.01) * torch.sigmoid(
        (green - blue - 0.4 * (red - blue)) / 0.01
    )
    stands_out = torch.sigmoid((brightest - surroundings(brightest) - 0.15) / 0.03)
    signal = stands_out * torch.sigmoid((saturation - 0.3) / 0.04) * (1 - orange)
    rows = torch.arange(night.shape[2], device=night.device)[:, None] / (night.shape[2] - 1)
    signal = signal * torch.sigmoid((_LOWEST - rows) / 0.03)
    for _ in range(2):  # Rows and then columns, which is several times as fast as `max_pool2d`.
        signal = F.max_pool1d(signal[:, 0], 5, 1, 2).mT[:, None]
    return F.avg_pool2d(signal, 3, 1, 1)
