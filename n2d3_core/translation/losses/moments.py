"""Ours: pull the results' mean features, in a frozen network, toward those of day pictures."""

import torch
from torch import Tensor, nn

_DAY_MEMORY, _RESULT_MEMORY = 500, 50


class MeanMatching(nn.Module):
    """A batch of one says little about a mean, so running means give the direction to move in.

    A discriminator scores patch by patch; this asks for the right mix of things overall.
    """

    day: Tensor
    day_squared: Tensor
    result: Tensor
    count: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        for name in ("day", "day_squared", "result"):
            self.register_buffer(name, torch.zeros(channels))
        self.register_buffer("count", torch.zeros(()))

    def forward(self, day: Tensor, result: Tensor) -> Tensor:
        """Features (B, C, H, W) -> the gap between means, in deviations. Updates the means."""
        day, result = day.float().mean((2, 3)), result.float().mean((0, 2, 3))
        with torch.no_grad():
            self.count += 1
            self.day.lerp_(day.mean(0), 1 / self.count.clamp(max=_DAY_MEMORY))
            self.day_squared.lerp_(day.square().mean(0), 1 / self.count.clamp(max=_DAY_MEMORY))
            self.result.lerp_(result, 1 / self.count.clamp(max=_RESULT_MEMORY))
            variance = (self.day_squared - self.day.square()).clamp(min=0)
            # Features that hardly vary by day must not take over. At first, none has varied.
            floor = variance.mean() + self.day_squared.mean() / self.count**2 + 1e-8
            scale = (variance + floor).rsqrt()
            direction = nn.functional.normalize((self.result - self.day) * scale, dim=0)
        gap: Tensor = direction @ ((result - self.day) * scale) / len(direction) ** 0.5
        return gap
