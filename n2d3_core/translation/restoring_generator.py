"""Our generator for long runs: a U-Net relights the picture, and a filter restores its detail.

Training sees every step that a translation takes. With its heads at zero, it changes nothing.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.camera import brighten
from n2d3_core.ops.resizing import enlarge, resize, shrunk, size_of_area
from n2d3_core.ops.strips import with_enlarged
from n2d3_core.translation.detail_filter import BLOCK, CONTEXT_CHANNELS, DetailFilter
from n2d3_core.translation.generator import Decoded, Generator
from n2d3_core.translation.layers import ChannelNorm, silent_head
from n2d3_core.translation.unet import UNet

_INPUTS = 16  # Four pixels' colours, and four maps of what their row and column hold.
_COARSE_LEVEL = 2
_MOST_STOPS = 5


class RestoringGenerator(Generator):
    """The U-Net sees crops `shrink` times smaller, and whole pictures at `area` pixels."""

    def __init__(self, width: int, area: float, shrink: float) -> None:
        super().__init__()
        self.area, self.shrink = area, shrink
        self.unet = UNet(_INPUTS, width)
        widths = self.unet.widths
        self.contrasted_channels = tuple(widths[2:])
        self.exposure = nn.Sequential(ChannelNorm(), silent_head(widths[-1], 3))
        self.coarse_head = nn.Sequential(ChannelNorm(), silent_head(widths[_COARSE_LEVEL]))
        self.fine_head = silent_head(width)
        self.context = nn.Conv2d(width, CONTEXT_CHANNELS, 1)
        self.filter = DetailFilter()

    def encode(self, crops: Tensor) -> list[Tensor]:
        return self._encode(shrunk(crops, self.shrink))

    def decode(self, crops: Tensor, features: list[Tensor], early: bool = False) -> Decoded:
        return Decoded(self._translate(crops, shrunk(crops, self.shrink), features))

    def forward(self, pictures: Tensor) -> Tensor:
        working = resize(pictures, size_of_area(pictures, self.area))
        return self._translate(pictures, working, self._encode(working)).clamp(0, 1)

    def _encode(self, working: Tensor) -> list[Tensor]:
        # On a log scale, structure in the shadows is as plain as in the light.
        levels = F.pixel_unshuffle(0.7 * (working.clamp(min=0) + 0.01).log() + 1.4, 2)
        # A bar is flat from end to end, which no convolution can see.
        grey = levels.mean(1, keepdim=True)
        lines = []
        for axis in (2, 3):
            most, least = grey.amax(axis, keepdim=True), grey.amin(axis, keepdim=True)
            lines += [most.expand_as(grey), (4 * (least - most)).exp().expand_as(grey)]
        maps = torch.cat([levels, *lines], 1)
        return self.unet.encode(maps.contiguous(memory_format=torch.channels_last))

    def _translate(self, pictures: Tensor, working: Tensor, features: list[Tensor]) -> Tensor:
        levels = self.unet.decode(features)
        stops = self.exposure(levels[-1]).float().mean((2, 3), keepdim=True)
        gain = torch.exp2(_MOST_STOPS * torch.tanh(0.25 * stops / _MOST_STOPS))
        exposed = brighten(working, gain)
        lit, shade = self._relight(exposed, levels)

        gain, exposed = gain.detach(), exposed.detach()
        detail = with_enlarged(lambda part, base: brighten(part, gain) - base, pictures, exposed)
        height, width = pictures.shape[2:]
        detail = F.pad(detail, (0, -width % BLOCK, 0, -height % BLOCK))
        blocks = [side // BLOCK for side in detail.shape[2:]]
        detail = self.filter(detail, resize(self.context(levels[0]), blocks), resize(shade, blocks))
        return with_enlarged(torch.add, detail[:, :, :height, :width], lit)

    def _relight(self, exposed: Tensor, levels: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The result at the working size, and the gain for what is finer than that."""
        fine, coarse = self.fine_head(levels[0]), self.coarse_head(levels[_COARSE_LEVEL])
        maps = 0.5 * fine.float() + enlarge(coarse.float(), fine.shape[2:])
        gain, offset, shade, tint, finer = maps[:, :9].split((3, 3, 1, 1, 1), 1)
        thumbnail = F.avg_pool2d(exposed, 2)
        detail = exposed - enlarge(thumbnail, exposed.shape[2:])
        grey = detail.mean(1, keepdim=True)

        base = _gain(gain / 2) * thumbnail + 0.2 * offset
        # Detail in brightness and in colour have their own gains: at night the latter is noise.
        gains = _gain(torch.cat([shade, tint], 1))
        base, gains = (enlarge(part, exposed.shape[2:]) for part in (base, gains))
        lit = base + gains[:, :1] * grey + gains[:, 1:] * (detail - grey)
        sharpening = 0.05 * F.pixel_shuffle(fine[:, 9:13].float(), 2)
        return lit + sharpening, _gain(shade + finer)


def _gain(logits: Tensor) -> Tensor:
    """From 0 to 4, and 1 at a logit of 0."""
    return 4 * torch.sigmoid(logits - math.log(3))
