"""Well-lit pictures, underexposed by random cameras. The enhancer learns to undo this."""

from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.augment.camera import in_eight_bits
from n2d3_core.augment.draws import log_uniform, normal, uniform
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import neighbours_mean, spread_over
from n2d3_core.ops.srgb import to_encoded, to_linear

_MOST_STOPS = 8.5
_GREY_SHARE = 0.04


class Camera(NamedTuple):
    """For each picture (B, 1 or 3, 1, 1). All but `toe` act on linear light."""

    light: Tensor
    """The share of a good exposure, with a colour cast."""
    shoulder: Tensor
    """How far highlights roll off, from 0 to 1."""
    black_level: Tensor
    """Too much of it is taken away, or too little, and not the same in each colour."""
    toe: Tensor
    """Encoded values below about this are pressed toward black."""
    rounding: Tensor
    """What integer arithmetic adds to each encoded colour, which leaves shadows green or purple."""
    shot_noise: Tensor
    read_noise: Tensor
    late_noise: Tensor
    """Added to the encoded values, as by dithering, sharpening or an analogue line."""
    colour_noise: Tensor
    coarseness: Tensor
    """Demosaicing, resizing and a camera's own denoising spread noise over neighbours."""
    colourful: Tensor
    """Many cameras drop colour at night."""

    def scene(self, pictures: Tensor) -> Tensor:
        """The linear light of which this camera would make these pictures."""
        linear = to_linear(pictures)
        return linear * (1 - self.shoulder) / (1 - self.shoulder * linear)

    def develop(self, scene: Tensor) -> Tensor:
        """The inverse of `scene`. It does not clip what is below black."""
        rolled = scene / (1 - self.shoulder + self.shoulder * scene.clamp(min=0))
        return to_encoded(rolled.clamp(max=1))

    def expose(self, scene: Tensor, rng: torch.Generator) -> Tensor:
        """The dark picture, in 8 bits."""
        signal = scene * self.light
        grain = normal(scene, scene.shape[1:], rng)
        halved = normal(scene, (3, scene.shape[2] // 2, scene.shape[3] // 2), rng)
        grain = torch.where(self.coarseness > 0.75, 1.1 * spread_over(halved, scene), grain)
        grain = (3**0.5 * grain.mean(1, keepdim=True)).lerp(grain, self.colour_noise)
        grain = grain.lerp(2.2 * neighbours_mean(grain), self.coarseness)
        noise = grain * (self.shot_noise * signal + self.read_noise**2).sqrt()
        noisy = self._encode(signal + noise)
        noisy = noisy.addcmul(normal(scene, scene.shape[1:], rng), self.late_noise)
        return in_eight_bits(noisy.clamp(0, 1))

    def without_tint(self) -> "Camera":
        """The same, with grey shadows."""
        black_level, rounding = (x.mean(1, True) for x in (self.black_level, self.rounding))
        return self._replace(black_level=black_level, rounding=rounding)

    def noiseless(self, scene: Tensor) -> Tensor:
        """What `expose` would give without noise, clipping at zero or rounding."""
        return self._encode(scene * self.light)

    def _encode(self, signal: Tensor) -> Tensor:
        encoded = self.develop(signal - self.black_level)
        lit = encoded.clamp(min=0)
        pressed = encoded - self.toe * lit / (lit + self.toe + 1e-6) * (1 - lit)
        pressed = pressed + self.rounding
        return pressed.mean(1, keepdim=True).lerp(pressed, self.colourful)


def draw_cameras(pictures: Tensor, darkness: Tensor, rng: torch.Generator) -> Camera:
    """`darkness` (B, 1, 1, 1) is from 0, at which a camera only adds noise, to 1."""
    cast, shoulder, black, toe, late, colour, coarse, grey = uniform(pictures, 8, rng).split(1, 1)
    strength = (4 * darkness).clamp(max=1)
    tint = 0.45 * strength * cast**2 * normal(pictures, (3, 1, 1), rng)
    level = 2 ** (-_MOST_STOPS * darkness)
    shoulder = 0.8 * shoulder
    # Noise is stated by how it looks after brightening: a darker picture mostly has more.
    grain = log_uniform(pictures, 0.08, 2.5, rng) * (0.025 + 0.035 * darkness)
    middle = level * 0.2 * (1 - shoulder)
    offsets = (1.1 * black**4 - 0.1) * (1 + 0.2 * normal(pictures, (3, 1, 1), rng))
    green = constant([1.0, 0.0, 1.0], pictures).view(3, 1, 1) * (uniform(pictures, 1, rng) - 0.2)
    return Camera(
        light=level * 2 ** (tint - tint.mean(1, keepdim=True)),
        shoulder=shoulder,
        black_level=0.15 * middle * darkness * offsets,
        toe=strength * toe**3 * 0.015,
        rounding=strength * (0.35 * normal(pictures, (3, 1, 1), rng) - green * 1.3) / 255,
        shot_noise=middle * (4.5 * grain) ** 2,
        read_noise=middle * 4.5 * grain * log_uniform(pictures, 0.05, 0.8, rng) * (0.3 + darkness),
        late_noise=(3.4 * late - 1).clamp(min=0) / 255,
        colour_noise=colour.sqrt(),
        coarseness=coarse**1.5,
        colourful=(grey > _GREY_SHARE).float(),
    )
