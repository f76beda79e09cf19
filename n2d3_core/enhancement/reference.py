"""The implicit network in its plain form, to check the fast one against and to time it beside."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.enhancement.network import FREQUENCY, LEVELS, ImplicitNetwork


class PlainNetwork(ImplicitNetwork):
    """Every pixel through every layer."""

    def forward(self, value: Tensor) -> Tensor:
        def through(inputs: Tensor, *layers: torch.nn.Module) -> Tensor:
            for layer in layers:
                inputs = torch.sin(FREQUENCY * F.linear(inputs, *layer.parameters()))
            return inputs

        levels = (value * (LEVELS - 1)).round().view(-1, 1) / (LEVELS - 1)
        places = torch.cartesian_prod(*(torch.linspace(0, 1, n).to(value) for n in value.shape))
        branches = (
            through(levels, *self.value),
            through(places.flip(1), self.place_first, self.place_second),
        )
        joined = through(torch.cat(branches, 1), self.joined)
        return F.linear(joined, self.last.weight, self.last.bias).view_as(value)
