"""Our generator for long runs: a U-Net relights the picture, and a filter restores its detail.

Training sees every step that a translation takes. Untrained, it changes next to nothing.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.camera import brighten
from n2d3_core.augment.lamps import signal_colours
from n2d3_core.ops.convolutions import Convolution
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import dilate
from n2d3_core.ops.resizing import enlarge, resize, shrunk, size_of_area
from n2d3_core.ops.strips import with_enlarged, with_margin
from n2d3_core.translation.detail_filter import BLOCK, CONTEXT_CHANNELS, DetailFilter
from n2d3_core.translation.generator import Decoded, Generator
from n2d3_core.translation.layers import ChannelNorm
from n2d3_core.translation.unet import UNet

_INPUTS = 16  # Four pixels' colours, and four maps of what their row and column hold.
_COARSE_LEVEL = 2
_MOST_STOPS = 5
_SKY = 0.65, 0.76, 0.88


class RestoringGenerator(Generator):
    """The U-Net sees crops `shrink` times smaller, and whole pictures at `area` pixels."""

    def __init__(self, width: int, area: float, shrink: float) -> None:
        super().__init__()
        self.area, self.shrink = area, shrink
        self.unet = UNet(_INPUTS, width)
        widths = self.unet.widths
        self.contrasted_channels = tuple(widths[2:])
        self.exposure = nn.Sequential(ChannelNorm(), _head(widths[-1], 3))
        self.coarse_head = nn.Sequential(ChannelNorm(), _head(widths[_COARSE_LEVEL]))
        self.fine_head = _head(width)
        self.context = Convolution(width, CONTEXT_CHANNELS, 1)
        self.filter = DetailFilter()

    def encode(self, crops: Tensor) -> list[Tensor]:
        return self._encode(shrunk(crops, self.shrink))

    def decode(self, crops: Tensor, features: list[Tensor], early: bool = False) -> Decoded:
        return self._translate(crops, shrunk(crops, self.shrink), features)

    def forward(self, pictures: Tensor) -> Tensor:
        working = resize(pictures, size_of_area(pictures, self.area))
        return self._translate(pictures, working, self._encode(working)).pictures.clamp_(0, 1)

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

    def _translate(self, pictures: Tensor, working: Tensor, features: list[Tensor]) -> Decoded:
        levels = self.unet.decode(features)
        stops = self.exposure(levels[-1]).float().mean((2, 3), keepdim=True)
        gain = torch.exp2(_MOST_STOPS * torch.tanh(0.25 * stops / _MOST_STOPS))
        working = working.contiguous()
        exposed = brighten(working, gain)
        lit, shade, sky = self._relight(exposed, levels)
        lit, shade = _with_signals(lit, shade, working)

        if not pictures.requires_grad:  # Training spares itself this part of the backward pass.
            gain, exposed = gain.detach(), exposed.detach()
        # A whole row of gains multiplies channels-last pixels faster than three would.
        row = gain.expand(-1, -1, 1, pictures.shape[3])
        gain = row.contiguous(memory_format=torch.channels_last)
        detail = with_enlarged(lambda part, base: brighten(part, gain) - base, pictures, exposed)
        height, width = pictures.shape[2:]
        if torch.compiler.is_exporting() or height % BLOCK or width % BLOCK:
            detail = F.pad(detail, (0, -width % BLOCK, 0, -height % BLOCK))
        blocks = [side // BLOCK for side in detail.shape[2:]]
        maps = (resize(part, blocks) for part in (self.context(levels[0]).float(), shade))
        if shade.requires_grad:
            detail = self.filter(detail, *maps)
        else:
            detail = with_margin(self.filter, detail, BLOCK, *maps)
        return Decoded(with_enlarged(torch.add, detail[:, :, :height, :width], lit), sky)

    def _relight(self, exposed: Tensor, levels: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        """The result at the working size, the gain for what is finer, and the sky's logits."""
        fine = self.fine_head(levels[0]).float()
        coarse = enlarge(self.coarse_head(levels[_COARSE_LEVEL]).float(), fine.shape[2:])
        maps = coarse[:, :10].add(fine[:, :10], alpha=0.5).contiguous()
        gain, offset, shade, tint, finer, sky = maps.split((3, 3, 1, 1, 1, 1), 1)
        sky = 3 * sky - 6
        ground = torch.sigmoid(-2.5 * sky)  # Bolder than its odds, which would draw a fog.
        colour = 0.2 * coarse[:, 10:13].contiguous() + constant(_SKY, coarse).view(3, 1, 1)

        thumbnail = F.avg_pool2d(exposed, 2)
        base = colour.lerp(_gain(gain / 2) * thumbnail + 0.2 * offset, ground)
        # Detail in brightness and in colour have their own gains: at night the latter is noise.
        small = torch.cat([thumbnail, base, ground * _gain(shade), ground * _gain(tint)], 1)
        large = enlarge(small.contiguous(memory_format=torch.channels_last), exposed.shape[2:])
        thumbnail, base, shades, tints = large.contiguous().split((3, 3, 1, 1), 1)
        detail = exposed - thumbnail
        sharpening = 0.05 * F.pixel_shuffle(ground * fine[:, 10:14], 2)
        grey = sharpening.addcmul(shades - tints, detail.mean(1, keepdim=True))
        return base.addcmul(tints, detail) + grey, ground * _gain(shade + finer), sky


def _with_signals(lit: Tensor, shade: Tensor, night: Tensor) -> tuple[Tensor, Tensor]:
    """Bright pixels in and beside red and green lamps pass as they are.

    The gains on colour would overshoot in a green light's white core, and turn it amber. This is
    a rule and not learnt: a loss for it is too weak, and a discriminator closes a learnt gate.
    """
    vivid = signal_colours(F.avg_pool2d(night, 2)).amax(1, keepdim=True)
    near = enlarge(dilate((5 * vivid - 1).clamp(0, 1), 7), night.shape[2:])
    kept = near * (3 * night.amax(1, keepdim=True) - 1.4).clamp(0, 1)
    return lit.lerp(night, kept), shade.lerp(shade.new_ones(()), F.avg_pool2d(kept, 2))


def _head(inputs: int, outputs: int = 16) -> nn.Conv2d:
    """It starts at zero. Without its bias, the U-Net would spend its features on a constant."""
    head = Convolution(inputs, outputs, 1)
    for weight in head.parameters():
        nn.init.zeros_(weight)
    return head


def _gain(logits: Tensor) -> Tensor:
    """From 0 to 4, and 1 at a logit of 0."""
    return 4 * torch.sigmoid(logits - math.log(3))
