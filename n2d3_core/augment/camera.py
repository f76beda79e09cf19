"""The same scene through another camera, or under less light."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.batching import one_or_many
from n2d3_core.augment.draws import log_uniform, normal, uniform
from n2d3_core.ops.resizing import mean_level

GAMMA = 2.2
_RAW_LEVELS = 2**14 - 1


@one_or_many
def vary_camera(pictures: Tensor, stops: float, rng: torch.Generator) -> Tensor:
    """Expose each picture up to `stops` longer, with another white balance and saturation.

    The strength is skewed toward zero, so that most pictures stay close to the camera's own.
    """
    strength = uniform(pictures, 1, rng) ** 3
    gain = 2 ** (strength * (stops + uniform(pictures, 3, rng) * 1.2 - 0.6) / GAMMA)
    grey = pictures.mean(1, keepdim=True)
    saturation = 1 + strength * (uniform(pictures, 1, rng) * 1.6 - 1)
    varied = torch.lerp(grey, pictures, saturation).clamp(0, 1)
    return brighten(varied, gain)


def brighten(pictures: Tensor, gain: Tensor) -> Tensor:
    """Multiply the shadows by `gain`, and roll the highlights off where a product would clip."""
    raised = pictures * gain
    return raised / (raised - pictures).add_(1)


def gain_between(level: Tensor, wanted: float | Tensor) -> Tensor:
    """The gain with which `brighten` takes `level` to `wanted`, or 1 if it is brighter already."""
    return (wanted / (1 - wanted) * (1 - level) / level).clamp(min=1)


def gain_for_mean(pictures: Tensor, wanted: float, most: float) -> Tensor:
    """The gain (B, 1, 1, 1), from 1 to `most`, with which `brighten` gives each a `wanted` mean."""
    # Single pixels and not averages, since the curve bends.
    sample = F.interpolate(pictures, (128, 128), mode="nearest-exact")
    gain = torch.ones_like(sample[:, :1, :1, :1])
    for _ in range(8):
        gain = gain * gain_between(mean_level(brighten(sample, gain)), wanted)
        gain = gain.clamp(max=most)
    return gain


@one_or_many
def darken(pictures: Tensor, light: Tensor, shot_noise: Tensor, rng: torch.Generator) -> Tensor:
    """Photograph each picture again, under a share `light` of its light.

    The picture is taken back to a sensor's linear values, dimmed, given noise of variance
    `shot_noise` × value plus read noise, and developed again. Both broadcast to the pictures.
    """
    overlap, red, blue, spread = uniform(pictures, 4, rng).split(1, 1)
    overlap = 0.3 + 0.3 * overlap  # A sensor's colour filters let some of the other colours in.
    gains = torch.cat([1.9 + 0.5 * red, torch.ones_like(red), 1.5 + 0.4 * blue], 1)

    linear = pictures**GAMMA * light
    raw = linear.lerp(linear.mean(1, keepdim=True), overlap) / gains
    # Read noise grows with shot noise, as Brooks et al. (2019) fitted it.
    read_noise = torch.exp(2.18 * shot_noise.log() + 1.2 + 0.9 * (spread - 0.5))
    noise = normal(pictures, pictures.shape[1:], rng)
    raw = (raw + noise * (shot_noise * raw + read_noise).sqrt()).mul(_RAW_LEVELS).round()

    balanced = raw * gains / _RAW_LEVELS
    linear = (balanced - overlap * balanced.mean(1, keepdim=True)) / (1 - overlap)
    return _develop(linear)


@one_or_many
def dim(pictures: Tensor, light: Tensor, rng: torch.Generator) -> Tensor:
    """A milder `darken`: a colour cast and a little shot noise, which vanish at a `light` of 1."""
    dimness = 1 - light
    cast = 2 ** (dimness * (uniform(pictures, 3, rng) - 0.5) * 0.6)
    linear = pictures**GAMMA * light * cast
    photons = log_uniform(pictures, 1e4, 1e6, rng)
    noise = normal(pictures, pictures.shape[1:], rng)
    return _develop(linear + dimness * (linear / photons).sqrt() * noise)


def photograph(linear: Tensor, most_noise: float, rng: torch.Generator) -> Tensor:
    """A scene's linear light through `darken`'s sensor, with up to this much shot noise."""
    shot_noise = log_uniform(linear, 1e-7, most_noise, rng)
    return darken(linear.clamp(0, 1) ** (1 / GAMMA), linear.new_ones(()), shot_noise, rng)


def in_eight_bits(pictures: Tensor) -> Tensor:
    return (pictures * 255).round() / 255


def _develop(linear: Tensor) -> Tensor:
    return in_eight_bits(linear.clamp(0, 1) ** (1 / GAMMA))
