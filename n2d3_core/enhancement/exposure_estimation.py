"""Ours: exposure estimation. Adaptation starts from the one curve that suits a whole picture.

The constants were tuned on 21 pairs of LOL's training split, and those for lamps on the tuning
half of BDD100K's night frames.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.camera import brighten, gain_for_mean
from n2d3_core.ops.resizing import mean_level, resize

_WELL_EXPOSED = 0.43
_PEDESTAL = 0.008  # Cameras clip the deepest shadows; this much is given back.
_WHITE_BALANCE = 0.4
_CONTRAST = 0.17  # The curve flattens what it brightens; this much is given back.
_MOST_GAIN, _MOST_GAIN_AMONG_LAMPS = 200.0, 12.0
_DARK, _LIT = 0.28, 0.42  # Between these means of V, enhancement fades out.
_HALF_GAIN_GLOW = 0.12
_KEPT_SATURATION = 0.6
_SAMPLE = 128


class Exposure(NamedTuple):
    """`gain` is for each channel (1, 3, 1, 1). For a lit picture, it is 1 and the rest do nothing.

    Pixels brighter than `level` get more of it, by their ratio to the power `contrast`. `lamps`
    says how surely the scene has lamps, and `small_shade` is each place's share of the gain.
    """

    pedestal: Tensor
    level: Tensor
    contrast: Tensor
    gain: Tensor
    lamps: Tensor
    small_shade: Tensor

    def apply(self, picture: Tensor, bend: Tensor, shade: Tensor) -> Tensor:
        """With the gain to the power 1 + `bend`, and `small_shade` enlarged to `shade`."""
        picture = picture.lerp(picture.new_ones(()), self.pedestal)
        gain = ((1 + bend) * self.gain.log()).exp_()
        extra = (gain * _local_gain(picture, self.level, self.contrast)).sub_(1) * shade
        # `brighten`, but rolled off toward the brightest channel, or lamps would lose their colour.
        rolled = picture.lerp(picture.amax(1, keepdim=True), _KEPT_SATURATION * self.lamps)
        return picture.addcmul(extra, picture).div_(rolled.mul_(extra).add_(1))


def estimate_exposure(picture: Tensor) -> Exposure:
    sample = F.interpolate(picture, (_SAMPLE, _SAMPLE), mode="nearest-exact")
    value = sample.amax(1, keepdim=True)
    darkness = ((_LIT - value.mean()) / (_LIT - _DARK)).clamp(0, 1)
    # A dark picture with highlights is a night scene and not an underexposed one. What its lamps
    # light is bright enough, and its black is black.
    lamps = ((value.quantile(0.998) - 0.5) / 0.3).clamp(0, 1)
    glow = resize(resize(value, (24, 32)), (_SAMPLE, _SAMPLE))
    shade = 1 / (1 + lamps * (glow / _HALF_GAIN_GLOW) ** 2)

    # More would fog a very dark picture.
    pedestal = (mean_level(sample) / 3).clamp(max=_PEDESTAL) * (1 - lamps)
    sample = sample.lerp(sample.new_ones(()), pedestal) + 1e-6
    colour, level = sample.mean((2, 3), keepdim=True), mean_level(sample)
    balance = (level / colour).clamp(0.5, 2) ** _WHITE_BALANCE
    # A picture of strong contrast has shadows that ought to stay dark.
    wanted = _WELL_EXPOSED - 0.1 * float((sample.mean(1).std() / level).clamp(0.3, 1.3) - 0.7)
    contrast = _CONTRAST * (1 - lamps)
    shaped = brighten(sample, balance * _local_gain(sample, level, contrast))
    most = _MOST_GAIN * (_MOST_GAIN_AMONG_LAMPS / _MOST_GAIN) ** float(lamps)
    gain = torch.pow(balance * gain_for_mean(shaped, wanted, most), darkness)
    return Exposure(pedestal * darkness, level, contrast * darkness, gain, lamps, shade)


def _local_gain(picture: Tensor, level: Tensor, contrast: Tensor) -> Tensor:
    return torch.pow((picture.mean(1, keepdim=True) / level).clamp_(0.05, 2.5), contrast)
