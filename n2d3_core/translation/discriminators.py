"""Networks that tell real day pictures from translated ones, patch by patch."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.parametrizations import spectral_norm

from n2d3_core.media.pretrained import Pretrained
from n2d3_core.translation.layers import BlurDownsample, InstanceNorm, initialise_like_cut

_STAGES = (2, 3, 4)  # In timm's count: strides 4 to 16 of a VGG, and 8 to 32 of a ResNet.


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
    """Ours: a small head on the pixels, and one on each stage of a frozen pretrained network.

    That network already tells sky from road and cars from blobs, so the heads are useful
    within seconds, where a PatchGAN needs hours.
    """

    def __init__(self, name: str, width: int, device: torch.device, bfloat16: bool) -> None:
        super().__init__()
        backbone = Pretrained(name, features_only=True, out_indices=_STAGES)
        self.channels = [stage.shape[1] for stage in backbone(torch.zeros(1, 3, 64, 64))]
        # A function and not a child, so that the frozen weights stay out of checkpoints.
        self.project = backbone.prepare(device, bfloat16).forward
        pixels = _head((3, width // 2, 4, 4), (width // 2, width, 4, 2), (width, width, 4, 2))
        stages = [
            _head((channels, width, 3 if channels <= 512 else 1, 1), (width, width, 3, 1))
            for channels in self.channels
        ]
        self.heads = nn.ModuleList([pixels, *stages])

    def forward(self, views: Sequence[Tensor]) -> list[Tensor]:
        """A score map for each of `views`: the pixels, then the stages from `project`."""
        centred = [4 * views[0] - 2, *views[1:]]
        return [head(view) for head, view in zip(self.heads, centred, strict=True)]


def glimpses(batches: Sequence[Tensor], index: int, rng: torch.Generator) -> list[Tensor]:
    """A quarter of the pixels, for a costly frozen network: by turns the scene and a close-up."""
    if index % 2 == 0:
        return [F.avg_pool2d(crops, 2) for crops in batches]
    rows, columns = (_random_half(side, rng) for side in batches[0].shape[2:])
    return [crops.index_select(2, rows).index_select(3, columns) for crops in batches]


def _random_half(length: int, rng: torch.Generator) -> Tensor:
    """Indices and not a slice, whose start a GPU would have to stop and report."""
    start = torch.randint(length // 2 + 1, (), generator=rng, device=rng.device)
    return start + torch.arange(length // 2, device=rng.device)


def _head(*layers: tuple[int, int, int, int]) -> nn.Sequential:
    """Convolutions given as (inputs, outputs, kernel, stride), and a score after the last."""
    head = nn.Sequential()
    for inputs, outputs, kernel, stride in layers:
        head.append(
            spectral_norm(nn.Conv2d(inputs, outputs, kernel, stride, padding=min(1, kernel // 2)))
        )
        head.append(nn.LeakyReLU(0.2, inplace=True))
    return head.append(nn.Conv2d(layers[-1][1], 1, 1))
