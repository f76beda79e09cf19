"""Ours: the light feature pyramid under the `fast` segmenter and face detector."""

import math
from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

BN = True


def normalised_convolution(inputs: int, outputs: int, size: int = 3) -> nn.Sequential:
    # Group norm, so that day pictures and twins share no statistics.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2),
        nn.BatchNorm2d(outputs) if BN else nn.GroupNorm(math.gcd(4, outputs), outputs),
        nn.ReLU(inplace=True),
    )


class Pyramid(nn.Module):
    """Each stage is narrowed to `width`, added to the enlarged coarser level, and smoothed."""

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in channels)
        self.smooth = nn.ModuleList(normalised_convolution(width, width) for _ in channels)

    def forward(self, stages: Sequence[Tensor]) -> list[Tensor]:
        """From fine to coarse, as the stages are."""
        levels: list[Tensor] = []
        for stage, narrow, smooth in [*zip(stages, self.narrow, self.smooth, strict=True)][::-1]:
            maps = narrow(stage)
            if levels:
                maps = maps + F.interpolate(levels[0], maps.shape[2:], mode="bilinear")
            levels.insert(0, smooth(maps))
        return levels
