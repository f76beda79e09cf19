"""Our generator for short runs: a U-Net reads a thumbnail, and says how to relight the pixels.

It has little means to paint. Colour comes from coarse maps, and detail finer than the
thumbnail can only be the picture's own, so objects stay where they were at any size.
"""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.augment.camera import brighten, gain_for_mean
from n2d3_core.augment.lamps import find_signals
from n2d3_core.ops.arithmetic import power_
from n2d3_core.ops.devices import constant
from n2d3_core.ops.resizing import enlarge, resize, size_of_area
from n2d3_core.ops.strips import with_enlarged
from n2d3_core.translation.generator import Decoded, Generator
from n2d3_core.translation.layers import ChannelNorm, convolution

_COARSE_LEVEL = 2
_SKY_AT_START = (0.65, 0.76, 0.88)
_FINER_SHADE, _FINER_TINT = 0.9, 0.2
_SIGNALS_KEPT = 0.85
_LEAST_MEAN = 0.36


class _Lighting(NamedTuple):
    """At the thumbnail's size: the result, the gains for finer detail, and the sky's logits.

    `strength` is one number for each picture: near 0 for one that is day already.
    """

    lit: Tensor
    shade_gain: Tensor
    tint_gain: Tensor
    sky: Tensor
    strength: Tensor


def _halving(inputs: int, outputs: int, normalised: bool) -> nn.Sequential:
    stage = nn.Sequential(convolution(inputs, outputs, stride=2), convolution(outputs, outputs))
    return stage.append(ChannelNorm()) if normalised else stage


def _silent_head(inputs: int) -> nn.Conv2d:
    head = nn.Conv2d(inputs, 16, 1, bias=False)  # 16 outputs run faster than the few in use.
    nn.init.zeros_(head.weight)
    return head


def _lift(pictures: Tensor) -> Tensor:
    return power_(pictures + 0.01, 0.45)


def _with_detail(base: Tensor, detail: Tensor, gains: Tensor) -> Tensor:
    """Detail in brightness and in colour have their own gains: at night the latter is noise."""
    shade, tint = gains.split(1, 1)
    return base.addcmul(tint, detail).addcmul_(shade - tint, detail.mean(1, keepdim=True))


class RelightingGenerator(Generator):
    """`area` is the number of pixels in a training crop; every picture is read at that area."""

    def __init__(self, width: int, area: int) -> None:
        super().__init__()
        self.area = area
        self.widths = widths = (width, 2 * width, 4 * width, 6 * width, 8 * width)
        self.contrasted_channels = widths[1:4]
        self.down = nn.ModuleList([convolution(3, width)])
        self.down.extend(
            _halving(*pair, level > 0) for level, pair in enumerate(pairwise(widths[:4]))
        )
        self.bottom = _halving(widths[3], widths[4], normalised=True)
        self.scene = nn.Sequential(
            convolution(widths[4], widths[4], 1), nn.Conv2d(widths[4], sum(widths[1:]), 1)
        )
        self.narrow = nn.ModuleList(
            nn.Sequential(ChannelNorm(), nn.Conv2d(coarse, fine, 1))
            for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList([convolution(width, width)])
        self.up.extend(nn.Sequential(convolution(w, w), convolution(w, w)) for w in widths[1:4])
        self.coarse_head = _silent_head(widths[_COARSE_LEVEL])
        self.fine_head = _silent_head(width)

    def encode(self, crops: Tensor) -> list[Tensor]:
        # On a log scale, structure in the shadows is as plain as in the light.
        features = [0.7 * (F.avg_pool2d(crops, 2).clamp(min=0) + 0.01).log() + 1.4]
        for stage in self.down:
            features.append(stage(features[-1]))
        return features[1:]

    def decode(self, crops: Tensor, features: list[Tensor], early: bool = False) -> Decoded:
        lit, light = self._relight(crops, features)
        # While the relighting is still poor, the quickest way to a lower loss is to switch it off,
        # and then it learns no more.
        strength = light.strength.detach() if early else light.strength
        return Decoded(crops.lerp(lit, strength), light.sky)

    def forward(self, pictures: Tensor) -> Tensor:
        """What training taught, at the crops' area, and three fixed steps at the full size."""
        working = resize(pictures, size_of_area(pictures, self.area))
        lit, light = self._relight(working, self.encode(working))

        def at_full_size(part: Tensor, maps: Tensor, gains: Tensor) -> Tensor:
            base, coarse, signals = maps.split((3, 3, 1), 1)
            lifted = _lift(part)
            result = _with_detail(base, lifted - coarse, gains)
            result = result.lerp(lifted.lerp(part, 0.5), signals)
            return part.lerp(result, light.strength).clamp_(0, 1)

        # Detail finer than training ever saw is damped: much of it is noise and compression.
        gains = torch.cat([_FINER_SHADE * light.shade_gain, _FINER_TINT * light.tint_gain], 1)
        # A discriminator likes lamps gone, but a traffic light must stay, in its own colour.
        maps = torch.cat([lit, _lift(working), _SIGNALS_KEPT * find_signals(working)], 1)
        result = with_enlarged(at_full_size, pictures, maps, gains)
        # Auto-exposure, for a result that is still dim.
        gain = gain_for_mean(result, _LEAST_MEAN, most=4)
        if torch.compiler.is_exporting() or gain.max() > 1:
            result = with_enlarged(lambda part: brighten(part, gain), result)
        return result

    def _relight(self, working: Tensor, features: list[Tensor]) -> tuple[Tensor, _Lighting]:
        thumbnail = _lift(F.avg_pool2d(working, 2))
        light = self._lighting(thumbnail, features)
        detail = _lift(working) - enlarge(thumbnail, working.shape[2:])
        small = light.lit, torch.cat([light.shade_gain, light.tint_gain], 1)
        base, gains = (enlarge(maps, working.shape[2:]) for maps in small)
        return _with_detail(base, detail, gains), light

    def _lighting(self, thumbnail: Tensor, features: list[Tensor]) -> _Lighting:
        coarse, fine = self._heads(features)
        gain, offset, colour, sky = enlarge(coarse[:, :10], fine.shape[2:]).split((3, 3, 3, 1), 1)
        fine_gain, fine_offset, fine_sky, shade, tint = fine[:, :7].split((1, 3, 1, 1, 1), 1)

        gain = torch.exp(2 * torch.tanh((gain + 0.5 * fine_gain + 0.3) / 2))
        ground = gain * thumbnail + 0.25 * offset + 0.1 * fine_offset
        sky = 4 * (sky + fine_sky) - 3
        colour = 0.25 * colour + constant(_SKY_AT_START, colour).view(3, 1, 1)
        cover = sky.sigmoid()
        ceiling = 2 * gain.mean(1, keepdim=True) * (1 - cover)
        shade, tint = ceiling * shade.sigmoid(), ceiling * (tint - 1).sigmoid()
        strength = torch.sigmoid(4 * coarse[:, 10:11].mean((2, 3), keepdim=True) + 3)
        return _Lighting(ground.lerp(colour, cover), shade, tint, sky, strength)

    def _heads(self, features: list[Tensor]) -> tuple[Tensor, Tensor]:
        maps = self.bottom(features[-1])
        # The whole scene tells each level whether this is night, and how dark a night.
        scene = self.scene(maps.mean((2, 3), keepdim=True)).split(self.widths[1:], 1)
        for level in reversed(range(len(self.up))):
            maps = F.interpolate(
                self.narrow[level](maps + scene[level]), scale_factor=2, mode="bilinear"
            )
            maps = self.up[level](features[level] + maps)
            if level == _COARSE_LEVEL:
                coarse = self.coarse_head(maps)
        return coarse.float(), self.fine_head(maps).float()
