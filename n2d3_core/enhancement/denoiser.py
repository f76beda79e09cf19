"""Ours: a small U-Net that removes the noise, blotches and blocks that brightening brings out.

It scales the bands of a Laplacian pyramid, and adds a little to each. Left to subtract the noise
by itself, so small a network would need far longer to learn. Colour is kept at half the size, as
in a JPEG.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.convolutions import Convolution, Pointwise
from n2d3_core.ops.dct import ORTHOGONAL_COLOURS
from n2d3_core.ops.resizing import bilinear

MULTIPLE = 16
REACH = 64
_WIDTHS = 16, 24, 48, 48
_BAND_CHANNELS = 4, 12, 12  # Four pixels each.


class Denoiser(nn.Module):
    """Its finest level is at half the size, and its coarsest at a sixteenth."""

    colours: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("colours", F.normalize(torch.tensor(ORTHOGONAL_COLOURS)))
        self.first = _layer(5, _WIDTHS[0])
        self.read = nn.ModuleList([Pointwise(15, _WIDTHS[1]), Pointwise(19, _WIDTHS[2])])
        self.down = nn.ModuleList(Convolution(*pair, 2, 2) for pair in pairwise(_WIDTHS))
        self.encode = nn.ModuleList(_layer(width, width) for width in _WIDTHS[1:])
        self.narrow = nn.ModuleList(Pointwise(wide, thin) for thin, wide in pairwise(_WIDTHS))
        self.decode = nn.ModuleList(_layer(width, width) for width in _WIDTHS[:3])
        self.heads = nn.ModuleList(
            Pointwise(_WIDTHS[level], 2 * count) for level, count in enumerate(_BAND_CHANNELS)
        )
        for weight in self.heads.parameters():
            nn.init.zeros_(weight)

    def forward(self, pictures: Tensor, stops: Tensor) -> Tensor:
        """Pictures that were brightened by `stops`, and whose sides are multiples of 16."""
        grey = pictures.sum(1, keepdim=True) / 3**0.5
        base = _mixed(_halved(pictures), self.colours)
        bands = [_unshuffled(grey - _doubled(base[:, :1]))]
        for _ in _BAND_CHANNELS[1:]:
            finer, base = base, _halved(base)
            bands.append(_unshuffled(finer - _doubled(base)))

        levels = [self.first(_features(bands[0]))]
        scene: list[list[Tensor]] = [[], [base, stops.expand_as(base[:, :1]) / 4]]
        for level, read in enumerate(self.read):
            maps = read(_features(bands[level + 1], *scene[level])) + self.down[level](levels[-1])
            levels.append(self.encode[level](F.leaky_relu_(maps, 0.1)))

        maps, cleaned = self.encode[-1](self.down[-1](levels[-1])), []
        for level in reversed(range(len(bands))):
            maps = self.decode[level](_with_below(levels[level], self.narrow[level](maps)))
            gates, added = self.heads[level](maps).contiguous().chunk(2, 1)
            band = (0.03 * added).addcmul_(torch.sigmoid(gates + 1), bands[level], value=1.1)
            cleaned.append(F.pixel_shuffle(band, 2))
        for band in cleaned[:-1]:
            base = _doubled(base) + band
        return _doubled(_mixed(base, self.colours.T)).add_(cleaned[-1], alpha=3**-0.5)


def _layer(inputs: int, outputs: int) -> nn.Sequential:
    layer = Convolution(inputs, outputs, 3, padding=1)
    nn.init.kaiming_normal_(layer.weight, a=0.1)
    return nn.Sequential(layer, nn.LeakyReLU(0.1, inplace=True))


def _features(band: Tensor, *more: Tensor) -> Tensor:
    """With each colour's strength on a log scale, where noise of any level looks alike."""
    strengths = band.abs().unflatten(1, (-1, 4)).sum(2).add_(0.012).log().add_(2.6)
    return torch.cat([12 * band, strengths, *more], 1).contiguous(memory_format=torch.channels_last)


def _unshuffled(maps: Tensor) -> Tensor:
    return F.pixel_unshuffle(maps.contiguous(), 2)


def _mixed(pictures: Tensor, matrix: Tensor) -> Tensor:
    first, second, third = zip(pictures.split(1, 1), matrix.T[..., None, None], strict=True)
    return torch.mul(*first).addcmul_(*second).addcmul_(*third)


def _with_below(maps: Tensor, below: Tensor) -> Tensor:
    """Their sum, with each value of `below` under four of `maps`."""
    rows = torch.cat([below.permute(0, 2, 3, 1)] * 2, 3).flatten(2)[:, :, None]
    pairs = maps.permute(0, 2, 3, 1).flatten(2).unflatten(1, (-1, 2))
    added = pairs + rows if maps.requires_grad else pairs.add_(rows)
    return added.flatten(1, 2).unflatten(2, (-1, maps.shape[1])).permute(0, 3, 1, 2)


def _halved(maps: Tensor) -> Tensor:
    """Three times as fast as `avg_pool2d`."""
    rows = maps[:, :, ::2] + maps[:, :, 1::2]
    return (rows[..., ::2] + rows[..., 1::2]).div_(4)


def _doubled(maps: Tensor) -> Tensor:
    return bilinear(maps, [2 * side for side in maps.shape[2:]])
