"""Ours: the one curve that exposes a whole picture well. Adaptation starts from it.

The constants were tuned on 21 pairs of LOL's training split.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.physics.exposure import brighten, gain_for_mean

_WELL_EXPOSED = 0.43
_PEDESTAL = 0.005  # Cameras clip the deepest shadows; this much is given back.
_WHITE_BALANCE = 0.3
_MOST_GAIN = 200.0
_DARK, _LIT = 0.28, 0.42  # Between these means of V, enhancement fades out.


class Metering(NamedTuple):
    """`gain` is for each channel (1, 3, 1, 1). For a lit picture, it is 1 and `pedestal` is 0."""

    pedestal: Tensor
    gain: Tensor

    def expose(self, picture: Tensor, bend: Tensor) -> Tensor:
        """With the gain to the power 1 + `bend`. White stays white."""
        return brighten(picture.lerp(picture.new_ones(()), self.pedestal), self.gain ** (1 + bend))


def meter(picture: Tensor) -> Metering:
    sample = F.interpolate(picture, (128, 128), mode="nearest-exact")
    darkness = ((_LIT - sample.amax(1).mean()) / (_LIT - _DARK)).clamp(0, 1)
    pedestal = (sample.mean() / 3).clamp(max=_PEDESTAL)  # More would fog a very dark picture.
    sample = sample.lerp(sample.new_ones(()), pedestal) + 1e-6
    colour = sample.mean((2, 3), keepdim=True)
    balance = (colour.mean() / colour).clamp(0.5, 2) ** _WHITE_BALANCE
    # A picture of strong contrast has shadows that ought to stay dark.
    contrast = sample.mean(1).std() / sample.mean()
    wanted = _WELL_EXPOSED - 0.1 * float(contrast.clamp(0.3, 1.3) - 0.7)
    gain = balance * gain_for_mean(brighten(sample, balance), wanted, _MOST_GAIN)
    return Metering(pedestal * darkness, torch.pow(gain, darkness))
