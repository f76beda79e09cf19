"""Ours: the light feature pyramid network (FPN) under the `fast` segmenter and face detector."""

from collections.abc import Sequence

from torch import Tensor, nn

from n2d3_core.ops.resizing import enlarge


def _convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class FPN(nn.Module):
    """Each stage is narrowed to `width`, added to the enlarged coarser level, and smoothed.

    torchvision's FPN smooths only its outputs, and enlarges by nearest neighbours.
    """

    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.narrow = nn.ModuleList(nn.Conv2d(inputs, width, 1) for inputs in channels)
        self.smooth = nn.ModuleList(_convolution(width, width) for _ in channels)

    def forward(self, stages: Sequence[Tensor]) -> list[Tensor]:
        """From fine to coarse, as the stages are."""
        levels: list[Tensor] = []
        for stage, narrow, smooth in [*zip(stages, self.narrow, self.smooth, strict=True)][::-1]:
            maps = narrow(stage)
            if levels:
                maps = maps + enlarge(levels[0], maps.shape[2:])
            levels.insert(0, smooth(maps))
        return levels
