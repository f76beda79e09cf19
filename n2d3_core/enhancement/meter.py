"""Ours: the network that meters a picture, and gives its tone curve."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.enhancement.tone_curve import PARAMETERS
from n2d3_core.ops.convolutions import Convolution, Pointwise
from n2d3_core.ops.resizing import mean_level
from n2d3_core.ops.srgb import to_linear

_CELLS = 16
_WIDTH = 48
_NEAR_BLACK = 1 / 255
_MIDDLE_GREY = 0.2
_MOST_STOPS = 9


class Meter(nn.Module):
    """Reads single pixels and not averages, since noise and clipping tell of the black level."""

    def __init__(self) -> None:
        super().__init__()
        self.pixels = nn.Sequential(Pointwise(7, 16), nn.ReLU(), Pointwise(16, 16), nn.ReLU())
        self.places = nn.Sequential(
            *(Convolution(16, _WIDTH // 2, 3, padding=1), nn.ReLU()),
            *(Convolution(_WIDTH // 2, _WIDTH, 2, 2), nn.ReLU()),
            *(Convolution(_WIDTH, _WIDTH, 3, padding=1), nn.ReLU()),
        )
        self.attention = Convolution(_WIDTH, 1, 1)
        self.scene = nn.Sequential(
            Pointwise(2 * _WIDTH + 16, 128), nn.GELU(), Pointwise(128, 128), nn.GELU()
        )
        self.head = Pointwise(128, PARAMETERS + 1)
        for weight in self.head.parameters():
            nn.init.zeros_(weight)

    def forward(self, sample: Tensor) -> tuple[Tensor, Tensor]:
        """The curve for a square of a multiple of 16 pixels, and the logit that it needs one."""
        # A mean of fourth roots, which a lamp or a caption moves little.
        level = mean_level((sample + _NEAR_BLACK).sqrt().sqrt()) ** 4
        relative = ((sample + _NEAR_BLACK) / level).log()
        grey = relative.mean(1, keepdim=True)
        inputs = [relative, 3 * (relative - grey), (level.log() + 2.5).expand_as(grey)]
        pixels = self.pixels(torch.cat(inputs, 1).contiguous(memory_format=torch.channels_last))
        cells = F.avg_pool2d(pixels, sample.shape[2] // _CELLS)
        places = self.places(cells)
        weights = self.attention(places).flatten(2).softmax(2)
        summary = [(places.flatten(2) * weights).sum(2), places.mean((2, 3)), cells.mean((2, 3))]
        found = self.head(self.scene(torch.cat(summary, 1)[..., None, None]))

        need, stops, tint, black, shape, hue, rest = found.split((1, 1, 3, 3, 2, 1, 2), 1)
        stops = (2 * stops + torch.log2(_MIDDLE_GREY / to_linear(level))).clamp(max=_MOST_STOPS)
        black = 0.01 * (black + 2 * black.mean(1, keepdim=True))
        curve = torch.cat([stops, 0.3 * tint, black, 2 * shape, 4 * hue, rest], 1)
        need = 4 * (need - level.log() - 1.1)
        # Exactly zero for a picture that is surely well lit, or that holds nothing to show.
        shows = sample.amax((1, 2, 3), keepdim=True) > 0
        return curve * shows * (1.4 * torch.sigmoid(need) - 0.3).clamp(0, 1), need
