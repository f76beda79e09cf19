"""Parts that the generators and discriminators share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class BlurDownsample(nn.Module):
    """Halve the size behind a [1, 2, 1] filter, which keeps fine patterns from aliasing."""

    kernel: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 2.0, 1.0]) / 4
        self.register_buffer("kernel", taps.outer(taps).repeat(channels, 1, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        padded = F.pad(maps, (1, 1, 1, 1), mode="reflect")
        return F.conv2d(padded, self.kernel, stride=2, groups=len(self.kernel))


class InstanceNorm(nn.Module):
    """PyTorch's has wrong gradients for one channels-last picture on the CPU.

    Batch norm of each picture alone has right ones, and keeps the layout. It loses digits on
    large maps, so it serves for training alone.
    """

    def forward(self, maps: Tensor) -> Tensor:
        if not maps.requires_grad:
            return F.instance_norm(maps)
        if len(maps) > 1:
            return torch.cat([self(picture) for picture in maps.split(1)])
        return F.batch_norm(maps, None, None, training=True)


class ChannelNorm(nn.Module):
    """Normalises each position alone, so that no result depends on the crop or the batch."""

    def forward(self, maps: Tensor) -> Tensor:
        return F.layer_norm(maps.permute(0, 2, 3, 1), [maps.shape[1]]).permute(0, 3, 1, 2)


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2)
    nn.init.kaiming_normal_(layer.weight, a=0.2)
    return nn.Sequential(layer, nn.LeakyReLU(0.2, inplace=True))


def initialise_like_cut(network: nn.Module) -> None:
    """Xavier weights with gain 0.02, and zero biases."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_normal_(layer.weight, gain=0.02)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
