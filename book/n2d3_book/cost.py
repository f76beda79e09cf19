"""The UniPrior supplement's Table 5: what the prior adds to ResNet-18."""

from typing import Literal

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from n2d3_core.media.pretrained import create_network
from n2d3_core.understanding.stem import add_prior

_STEMS: tuple[Literal["wide", "front"], ...] = ("wide", "front")


def resnets() -> dict[str, nn.Module]:
    """ResNet-18 with its 1,000 classes: plain, and with each stem."""

    def plain() -> nn.Module:
        network: nn.Module = create_network("resnet18", pretrained=False)
        return network.eval()

    return {"ResNet-18": plain()} | {f"{stem} stem": add_prior(plain(), stem) for stem in _STEMS}


def cost(network: nn.Module, side: int = 224) -> dict[str, str]:
    """Parameters, and multiply-adds in convolutions and products: what the paper calls FLOPs."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.rand(1, 3, side, side))
    return {
        "parameters": f"{sum(weight.numel() for weight in network.parameters()):,}",
        "multiply-adds": f"{counter.get_total_flops() / 2e9:.2f} G",
    }
