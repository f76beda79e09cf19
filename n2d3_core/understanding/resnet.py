"""The plain ResNets (He et al., 2016), laid out as timm's, to load a model file's weights into.

Importing timm takes longer than all else that a command does for one picture.
"""

from torch import Tensor, nn

# The blocks in each stage, and whether they are bottlenecks.
RESNETS = {
    "resnet18": ((2, 2, 2, 2), False),
    "resnet34": ((3, 4, 6, 3), False),
    "resnet50": ((3, 4, 6, 3), True),
    "resnet101": ((3, 4, 23, 3), True),
}


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        inner = outputs // 4
        layers = (
            [(inputs, inner, 1, 1), (inner, inner, 3, stride), (inner, outputs, 1, 1)]
            if bottleneck
            else [(inputs, outputs, 3, stride), (outputs, outputs, 3, 1)]
        )
        self.depth = len(layers)
        for number, layer in enumerate(layers, 1):
            self.add_module(f"conv{number}", _convolution(*layer))
            self.add_module(f"bn{number}", nn.BatchNorm2d(layer[1]))
        self.downsample: nn.Module = nn.Identity()
        if inputs != outputs:
            projection = _convolution(inputs, outputs, 1, stride)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        maps = inputs
        for number in range(1, self.depth + 1):
            maps = getattr(self, f"conv{number}")(maps if number == 1 else maps.relu_())
            maps = getattr(self, f"bn{number}")(maps)
        return maps.add_(self.downsample(inputs)).relu_()


class ResNet(nn.Module):
    """Gives the maps of its first `stages`, from stride 4 on."""

    def __init__(self, name: str, stages: int) -> None:
        super().__init__()
        depths, bottleneck = RESNETS[name]
        self.conv1, self.bn1 = _convolution(3, 64, 7, 2), nn.BatchNorm2d(64)
        self.maxpool = nn.MaxPool2d(3, 2, 1)
        self.channels = [(256 if bottleneck else 64) * 2**stage for stage in range(stages)]
        inputs = 64
        for stage, outputs in enumerate(self.channels):
            first = _Block(inputs, outputs, 2 if stage else 1, bottleneck)
            rest = (_Block(outputs, outputs, 1, bottleneck) for _ in range(depths[stage] - 1))
            self.add_module(f"layer{stage + 1}", nn.Sequential(first, *rest))
            inputs = outputs

    def forward(self, inputs: Tensor) -> list[Tensor]:
        maps, stages = self.maxpool(self.bn1(self.conv1(inputs)).relu_()), []
        for stage in range(len(self.channels)):
            stages.append(maps := getattr(self, f"layer{stage + 1}")(maps))
        return stages
