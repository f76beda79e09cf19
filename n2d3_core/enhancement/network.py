"""CoLIE's implicit network (Chobola et al., 2024): from a pixel's V and place to one number."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.strips import rows_in_cache

FREQUENCY = 30.0
LEVELS = 256
_PIXELS_AT_ONCE = 2048


class _Layer(nn.Module):
    """Initialised as in SIREN (Sitzmann et al., 2020), from `rng` alone."""

    def __init__(
        self, inputs: int, outputs: int, rng: torch.Generator, first: bool = False
    ) -> None:
        super().__init__()
        bound = 1 / inputs if first else math.sqrt(6 / inputs) / FREQUENCY
        self.weight = nn.Parameter(bound * (2 * torch.rand(outputs, inputs, generator=rng) - 1))
        self.bias = nn.Parameter((2 * torch.rand(outputs, generator=rng) - 1) / math.sqrt(inputs))

    def scaled(self) -> tuple[Tensor, Tensor]:
        return FREQUENCY * self.weight, FREQUENCY * self.bias

    def forward(self, inputs: Tensor) -> Tensor:
        return F.linear(inputs, *self.scaled()).sin()


class ImplicitNetwork(nn.Module):
    """Two sine branches, for V and for (x, y), joined by one more sine layer.

    Every one starts from the same weights, so a picture always gets the same result.
    """

    def __init__(self, hidden: int = 256) -> None:
        super().__init__()
        rng = torch.Generator().manual_seed(0)
        self.value = nn.Sequential(_Layer(1, hidden, rng, True), _Layer(hidden, hidden // 2, rng))
        self.place_first = _Layer(2, hidden, rng, True)
        self.place_second = _Layer(hidden, hidden // 2, rng)
        self.joined = _Layer(hidden, hidden, rng)
        self.last = _Layer(hidden, 1, rng)

    def forward(self, value: Tensor) -> Tensor:
        """V (H, W) in [0, 1], read to 8 bits -> one number (H, W) for each pixel.

        The same as sending every pixel through every layer, for half the work: V has only 256
        levels, and the first layer's sin(ax + by + c) splits into rows and columns.
        """
        height, width = value.shape
        weight, bias = self.joined.scaled()
        of_value, of_place = weight.chunk(2, 1)
        by_level = F.linear(self.value(_ramp(LEVELS, value)), of_value, bias)

        slopes, phase = self.place_first.scaled()
        across = _ramp(width, value) * slopes[:, 0] + phase
        down = _ramp(height, value)[:, None] * slopes[:, 1]
        sines, cosines, second = across.sin(), across.cos(), self.place_second.scaled()

        outputs, rows = [], rows_in_cache(value, _PIXELS_AT_ONCE)
        levels = (value * (LEVELS - 1)).round().long()
        for angles, strip in zip(down.split(rows), levels.split(rows), strict=True):
            first = torch.addcmul(sines * angles.cos(), cosines, angles.sin()).flatten(0, 1)
            place = F.linear(first, *second).sin()
            joined = by_level.index_select(0, strip.flatten()).addmm_(place, of_place.T).sin()
            outputs.append(joined @ self.last.weight[0])
        return torch.cat(outputs).view(height, width) + self.last.bias


def _ramp(length: int, like: Tensor) -> Tensor:
    """A column from 0 to 1."""
    return torch.linspace(0, 1, length, device=like.device).to(like.dtype)[:, None]
