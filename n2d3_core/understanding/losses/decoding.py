"""L_iip-decode: the backbone's features of a dark picture should still hold the day's prior."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.physics.signal_prior import PRIOR_CHANNELS

_WIDTHS = (128, 64, 32, 16)


class PriorDecoder(nn.Module):
    """Fig. 3: from the coarsest stage up, convolve, enlarge, and join the next finer stage."""

    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        widths = _WIDTHS[-len(channels) :]
        self.layers = nn.ModuleList(
            nn.Conv2d(stage + below, width, 3, padding=1)
            for stage, below, width in zip(channels[::-1], (0, *widths), widths, strict=False)
        )
        self.last = nn.Conv2d(_WIDTHS[-1], len(PRIOR_CHANNELS), 3, padding=1)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """The prior, at twice the size of the first stage."""
        below: list[Tensor] = []
        for layer, stage in zip(self.layers, reversed(stages), strict=True):
            maps = layer(torch.cat([stage, *below], 1)).relu()
            below = [F.interpolate(maps, scale_factor=2, mode="nearest")]
        decoded: Tensor = self.last(below[0])
        return decoded


def decoding_loss(decoded: Tensor, day_prior: Tensor) -> Tensor:
    """The mean squared error, at the decoder's size."""
    size = decoded.shape[2], decoded.shape[3]
    return F.mse_loss(decoded.float(), F.adaptive_avg_pool2d(day_prior.detach(), size))
