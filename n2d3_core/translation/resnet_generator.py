"""The paper's generator: `resnet_9blocks`, laid out as in CUT (Park et al., 2020)."""

from typing import Any

from torch import Tensor, nn, sym_int, sym_max, sym_min
from torch.nn import functional as F

from n2d3_core.ops.resizing import resize
from n2d3_core.translation.generator import Decoded, Generator
from n2d3_core.translation.layers import BlurDownsample, InstanceNorm, initialise_like_cut

# Activations take about 2 kB a pixel, so larger pictures are translated at this area.
_MAX_PIXELS = 1920 * 1080


def _normalised(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(convolution, InstanceNorm(), nn.ReLU(inplace=True))


class ResidualBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _normalised(nn.Conv2d(channels, channels, 3, padding=1, padding_mode="reflect")),
            nn.Conv2d(channels, channels, 3, padding=1, padding_mode="reflect"),
            InstanceNorm(),
        )

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.body(maps)


class ResnetGenerator(Generator):
    """11,378,179 parameters at the paper's width of 64.

    Given `cover`, a height and a width, it translates each picture at the scale that covers them.
    """

    def __init__(self, width: int = 64, cover: tuple[float, float] | None = None) -> None:
        super().__init__()
        self.cover = cover
        self.contrasted_channels = (3, 2 * width, 4 * width, 4 * width, 4 * width)
        # One stage for each contrastive layer after the pixels themselves (Appendix D).
        self.stages = nn.ModuleList(
            [
                nn.Sequential(
                    _normalised(nn.Conv2d(3, width, 7, padding=3, padding_mode="reflect")),
                    nn.Conv2d(width, 2 * width, 3, padding=1),
                ),
                nn.Sequential(
                    *self._halve(2 * width), nn.Conv2d(2 * width, 4 * width, 3, padding=1)
                ),
                nn.Sequential(*self._halve(4 * width), ResidualBlock(4 * width)),
                nn.Sequential(*(ResidualBlock(4 * width) for _ in range(4))),
            ]
        )
        self.decoder = nn.Sequential(
            *(ResidualBlock(4 * width) for _ in range(4)),
            # Doubling bilinearly is the same as CUT's [1, 3, 3, 1] filter with replicate padding.
            nn.Upsample(scale_factor=2, mode="bilinear"),
            _normalised(nn.Conv2d(4 * width, 2 * width, 3, padding=1)),
            nn.Upsample(scale_factor=2, mode="bilinear"),
            _normalised(nn.Conv2d(2 * width, width, 3, padding=1)),
            nn.Conv2d(width, 3, 7, padding=3, padding_mode="reflect"),
        )
        initialise_like_cut(self)

    @staticmethod
    def _halve(channels: int) -> list[nn.Module]:
        return [InstanceNorm(), nn.ReLU(inplace=True), BlurDownsample(channels)]

    def encode(self, crops: Tensor) -> list[Tensor]:
        features = [2 * crops - 1]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features

    def decode(self, crops: Tensor, features: list[Tensor], early: bool = False) -> Decoded:
        return Decoded((self.decoder(features[-1]).float().tanh() + 1) / 2)

    def forward(self, pictures: Tensor) -> Tensor:
        size = pictures.shape[2:]
        scale = sym_max(self.cover[0] / size[0], self.cover[1] / size[1]) if self.cover else 1.0
        scale = sym_min(scale, (_MAX_PIXELS / (size[0] * size[1])) ** 0.5)
        height, width = (sym_int(sym_max(1.0, side * scale + 0.5)) for side in size)
        # Two halvings need multiples of 4, and reflection needs two cells at the bottom.
        below, right = (sym_max(8, (side + 3) // 4 * 4) - side for side in (height, width))
        padding: list[Any] = [0, right, 0, below]  # Symbols, under export.
        padded = F.pad(resize(pictures, (height, width)), padding, mode="replicate")
        result = self.decode(padded, self.encode(padded)).pictures
        return resize(result[..., :height, :width], size).clamp(0, 1)
