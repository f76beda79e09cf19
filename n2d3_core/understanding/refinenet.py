"""The paper's segmenter: RefineNet (Lin et al., 2017)."""

from collections.abc import Sequence

from torch import Tensor, nn

from n2d3_core.ops.resizing import enlarge


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


class _ResidualUnit(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(
            nn.ReLU(), _convolution(width, width), nn.ReLU(), _convolution(width, width)
        )

    def forward(self, maps: Tensor) -> Tensor:
        change: Tensor = super().forward(maps)
        return maps + change


class _RefineBlock(nn.Module):
    """Adapt one stage, fuse it with the coarser path, pool context in a chain, and refine."""

    def __init__(self, channels: int, width: int, fusing: bool) -> None:
        super().__init__()
        self.adapt = nn.Sequential(
            _convolution(channels, width), _ResidualUnit(width), _ResidualUnit(width)
        )
        self.fuse = nn.ModuleList(_convolution(width, width) for _ in range(2 * fusing))
        self.pools = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(5, 1, 2), _convolution(width, width)) for _ in range(2)
        )
        self.refine = _ResidualUnit(width)

    def forward(self, stage: Tensor, coarser: Tensor | None) -> Tensor:
        maps = self.adapt(stage)
        if coarser is not None:
            enlarged = enlarge(self.fuse[1](coarser), maps.shape[2:])
            maps = self.fuse[0](maps) + enlarged
        maps = context = maps.relu()
        for pool in self.pools:
            context = pool(context)
            maps = maps + context
        refined: Tensor = self.refine(maps)
        return refined


class RefineNet(nn.Module):
    def __init__(self, channels: Sequence[int], classes: int, width: int) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            _RefineBlock(inputs, width, fusing=level > 0)
            for level, inputs in enumerate(reversed(channels))
        )
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """Logits at the first stage's size."""
        maps = None
        for block, stage in zip(self.blocks, reversed(stages), strict=True):
            maps = block(stage, maps)
        logits: Tensor = self.classify(maps)
        return logits
