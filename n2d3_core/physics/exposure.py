"""The same scene through another camera, or under less light."""

import math

import torch
from torch import Tensor

_GAMMA = 2.2


def vary_camera(pictures: Tensor, stops: float, rng: torch.Generator) -> Tensor:
    """Expose each picture up to `stops` longer, with another white balance and saturation.

    The strength is skewed toward zero, so that most pictures stay close to the camera's own.
    """
    strength = draw_per_picture(pictures, 1, rng) ** 3
    gain = 2 ** (strength * (stops + draw_per_picture(pictures, 3, rng) * 1.2 - 0.6) / _GAMMA)
    grey = pictures.mean(1, keepdim=True)
    saturation = 1 + strength * (draw_per_picture(pictures, 1, rng) * 1.6 - 1)
    varied = torch.lerp(grey, pictures, saturation).clamp(0, 1)
    # Cameras roll highlights off; a plain product would clip them.
    return varied * gain / (1 + varied * (gain - 1))


def darken(pictures: Tensor, light: Tensor, rng: torch.Generator) -> Tensor:
    """Photograph each picture again under a share `light` (B, 1, 1, 1) of its light.

    The dimmer light has a colour cast, and the sensor adds shot noise and rounds to 8 bits.
    A share of 1 changes nothing.
    """
    dimness = 1 - light
    cast = 2 ** (dimness * (draw_per_picture(pictures, 3, rng) - 0.5) * 0.6)
    linear = pictures**_GAMMA * light * cast
    photons = torch.exp(math.log(1e4) + draw_per_picture(pictures, 1, rng) * math.log(1e2))
    noise = torch.randn(pictures.shape, generator=rng, device=pictures.device)
    linear = linear + dimness * (linear / photons).sqrt() * noise
    return (linear.clamp(0, 1) ** (1 / _GAMMA) * 255).round() / 255


def draw_per_picture(pictures: Tensor, channels: int, rng: torch.Generator) -> Tensor:
    """Uniform numbers (B, channels, 1, 1)."""
    return torch.rand(len(pictures), channels, 1, 1, generator=rng, device=pictures.device)
