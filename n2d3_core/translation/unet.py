"""The U-Net of the restoring generator. Attention at its bottom sees the whole picture."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.convolutions import Convolution
from n2d3_core.translation.layers import ChannelNorm, convolution

_MULTIPLES = 1, 3, 6, 12, 16
_HEADS = 4


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        last = nn.Conv2d(channels, channels, 3, padding=1)
        super().__init__(ChannelNorm(), convolution(channels, channels), last)

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = super().forward(maps)
        return maps + change


class _Attention(nn.Module):
    """A transformer block. Its depthwise convolution tells it where each token lies."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.place = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.ask = nn.Sequential(nn.LayerNorm(channels), nn.Linear(channels, 3 * channels))
        self.answer = nn.Linear(channels, channels)
        self.think = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, 3 * channels),
            nn.GELU(),
            nn.Linear(3 * channels, channels),
        )

    def forward(self, maps: Tensor) -> Tensor:
        grid = (maps + self.place(maps)).permute(0, 2, 3, 1)
        asked = self.ask(grid).flatten(1, 2).unflatten(2, (3, _HEADS, -1))
        found = F.scaled_dot_product_attention(*asked.permute(2, 0, 3, 1, 4).unbind())
        grid = grid + self.answer(found.transpose(1, 2).reshape_as(grid))
        thought: Tensor = grid + self.think(grid)
        return thought.permute(0, 3, 1, 2)


class UNet(nn.Module):
    """Five levels, each at half the size of the one before."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.widths = widths = [multiple * width for multiple in _MULTIPLES]
        self.down = nn.ModuleList([convolution(inputs, width)])
        for fine, coarse in pairwise(widths[:4]):
            self.down.append(nn.Sequential(convolution(fine, coarse, stride=2), _Residual(coarse)))
        bottom = convolution(widths[3], widths[4], stride=2), ChannelNorm()
        self.down.append(nn.Sequential(*bottom, _Attention(widths[4]), _Attention(widths[4])))
        self.scene = nn.Sequential(
            convolution(widths[4], widths[4], 1), nn.Conv2d(widths[4], sum(widths[:4]), 1)
        )
        self.narrow = nn.ModuleList(
            nn.Sequential(ChannelNorm(), Convolution(coarse, fine, 1))
            for fine, coarse in pairwise(widths)
        )
        self.up = nn.ModuleList([convolution(width, width), *map(_Residual, widths[1:4])])

    def encode(self, maps: Tensor) -> list[Tensor]:
        """The levels, from fine to coarse."""
        levels = [maps]
        for stage in self.down:
            levels.append(stage(levels[-1]))
        return levels[1:]

    def decode(self, features: list[Tensor]) -> list[Tensor]:
        """The same levels, once each has heard from those below it."""
        levels = [features[-1]]
        # The whole scene tells each level whether this is night, and how dark a night.
        scene = self.scene(ChannelNorm()(levels[0]).mean((2, 3), True)).split(self.widths[:4], 1)
        for level in reversed(range(len(self.up))):
            below = self.narrow[level](levels[0]) + scene[level]
            below = F.interpolate(below, scale_factor=2, mode="bilinear")
            levels.insert(0, self.up[level](features[level] + below))
        return levels
