"""The enhancer's network in its plain form, to check the fast one against and to time beside it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.enhancement.network import FREQUENCY, LEVELS, ImplicitNetwork


def plain_forward(network: ImplicitNetwork, value: Tensor) -> Tensor:
    """Every pixel through every layer."""

    def through(inputs: Tensor, *layers: nn.Module) -> Tensor:
        for layer in layers:
            inputs = torch.sin(FREQUENCY * F.linear(inputs, *layer.parameters()))
        return inputs

    levels = (value * (LEVELS - 1)).round().view(-1, 1) / (LEVELS - 1)
    places = torch.cartesian_prod(*(torch.linspace(0, 1, n).to(value) for n in value.shape))
    branches = (
        through(levels, *network.value),
        through(places.flip(1), network.place_first, network.place_second),
    )
    joined = through(torch.cat(branches, 1), network.joined)
    return F.linear(joined, network.last.weight, network.last.bias).view_as(value)
