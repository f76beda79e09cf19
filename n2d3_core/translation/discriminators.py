"""Networks that tell real day pictures from translated ones, patch by patch."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from n2d3_core.translation.frozen_stages import FrozenStages
from n2d3_core.translation.layers import BlurDownsample, InstanceNorm, initialise_like_cut


class PatchGAN(nn.Module):
    """The paper's discriminator (Isola et al., 2017), with CUT's blurred downsampling."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, width, 4, padding=1), nn.LeakyReLU(0.2, inplace=True)]
        for fine, coarse in pairwise((width, 2 * width, 4 * width, 8 * width)):
            layers += [BlurDownsample(fine), nn.Conv2d(fine, coarse, 4, padding=1)]
            layers += [InstanceNorm(), nn.LeakyReLU(0.2, inplace=True)]
        self.layers = nn.Sequential(*layers, nn.Conv2d(8 * width, 1, 4, padding=1))
        initialise_like_cut(self)

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """One score map, from the pixels in `views[0]`."""
        return [self.layers(2 * views[0] - 1)]


class ProjectedDiscriminator(nn.Module):
    """A small head on the pixels, and one on each stage of some frozen pretrained networks.

    Those already tell sky from road and cars from blobs, so the heads are useful within seconds,
    where a PatchGAN needs hours (Sauer et al., 2021; Kumari et al., 2022).
    """

    def __init__(
        self, names: Sequence[str], width: int, device: torch.device, bfloat16: bool
    ) -> None:
        super().__init__()
        self._backbones = [FrozenStages(name, device, bfloat16) for name in names]
        self.channels = [count for backbone in self._backbones for count in backbone.channels]
        pixels = _head((3, width // 2, 4, 4), (width // 2, width, 4, 2), (width, width, 4, 2))
        stages = [
            _head((channels, width, 3 if channels <= 512 else 1, 1), (width, width, 3, 1))
            for channels in self.channels
        ]
        self.heads = nn.ModuleList([pixels, *stages])

    def project(self, pictures: Tensor) -> list[Tensor]:
        """Three stages of each network."""
        return [stage for backbone in self._backbones for stage in backbone(pictures)]

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """A score map for each of `views`: the pixels, then the stages from `project`."""
        centred = [4 * views[0] - 2, *views[1:]]
        return [head(view) for head, view in zip(self.heads, centred, strict=True)]


def _head(*layers: tuple[int, int, int, int]) -> nn.Sequential:
    """Convolutions given as (inputs, outputs, kernel, stride), and a score after the last."""
    head = nn.Sequential()
    for inputs, outputs, kernel, stride in layers:
        head.append(
            spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, padding=min(1, kernel // 2)))
        )
        head.append(nn.LeakyReLU(0.2, inplace=True))
    return head.append(nn.Conv2d(layers[-1][1], 1, 1))
