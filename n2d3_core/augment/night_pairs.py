"""Night pairs: day pictures relit, with lamps and through a camera, beside their right answer.

They are `night_twins` for a generator that works at full size, and for scenes of any kind.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.camera import GAMMA, vary_camera
from n2d3_core.augment.draws import either, uniform
from n2d3_core.augment.lamps import glaring_lamps, lit_windows, own_lamps
from n2d3_core.augment.night_twins import find_sky
from n2d3_core.augment.recording import record
from n2d3_core.ops.devices import constant
from n2d3_core.ops.filters import dilate, gaussian_blur, spread_over

_UNCHANGED_SHARE = 0.15
_DIMMED_SHARE = 0.25
_LONG_EXPOSURE_STOPS = 5  # So that a bright night is not taken for a day.


def make_pairs(day: Tensor, night: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """Twins of the days in the unrelated nights' light, their answers, and the sky put out.

    Some stay unchanged, and some are only dimmed, as at dusk or in an unlit room. The answer is
    the day, with the lamps' small cores and without their glare.
    """
    kind, lamps_on, windows_on = uniform(day, 3, rng).split(1, 1)
    dimmed = kind < _UNCHANGED_SHARE + _DIMMED_SHARE
    sky = sky_matte(day)
    scene = either(dimmed, lambda: _dusk(day, sky, rng), lambda: _night(day, sky, night, rng))

    lamps_on = lamps_on < torch.where(dimmed, 0.4, 0.85)
    glare, cores, cover = glaring_lamps(day, rng)
    half = F.avg_pool2d(day, 2)
    own = 0.3 * own_lamps(half, rng) + (windows_on < 0.4) * lit_windows(half, rng)
    glare = glare + spread_over(own, day) * (1 - sky)
    scene = (scene**GAMMA + glare * lamps_on).clamp(max=1) ** (1 / GAMMA)
    twins, truth = record(scene, day.lerp(cores, cover * lamps_on), rng)
    unchanged = kind < _UNCHANGED_SHARE
    return torch.where(unchanged, day, twins), torch.where(unchanged, day, truth), sky * ~dimmed


def sky_matte(day: Tensor) -> Tensor:
    """Each pixel's share of sky. A hard mask would leave a bright fringe that gives a twin away."""
    near = spread_over(dilate(find_sky(F.avg_pool2d(day, 4)), 9), day)
    red, green, blue = day.split(1, 1)
    not_warm = torch.sigmoid((blue - red.maximum(green) + 0.07) / 0.02)
    return near * not_warm * ((blue - 0.25) / 0.3).clamp(0, 1)


def _night(day: Tensor, sky: Tensor, night: Tensor, rng: torch.Generator) -> Tensor:
    contrast, evenness, glow, clouds = uniform(day, 4, rng).split(1, 1)
    light = gaussian_blur(F.avg_pool2d(night, 16), day.shape[2] / 256)
    light = spread_over(light.lerp(light.mean((2, 3), True), evenness**3) + 0.008, day)
    ground = 1 - sky
    level = (day * ground).mean((1, 2, 3), True) / (ground.mean((1, 2, 3), True) + 1e-4) + 0.05
    surfaces = ((day + 0.02) / level) ** (0.8 + 0.6 * contrast)
    surfaces = 1.15 * surfaces / (1 + 0.15 * surfaces)
    ground_cast, sky_cast = _casts(day, rng)
    heavens = (0.15 + 1.2 * glow) * (1 + clouds**3 * (day - 0.7)) * sky_cast
    scene = light * (surfaces * ground_cast).lerp(heavens, sky)
    return vary_camera(scene.clamp(0, 1), _LONG_EXPOSURE_STOPS, rng)


def _casts(day: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Colours of light (B, 3, 1, 1), mostly weak: warm on the ground, and blue to red above."""
    strength, ground, sky = uniform(day, 3, rng).split(1, 1)
    warm = constant([0.4, -0.1, -1.0], day).view(3, 1, 1)
    stops = torch.cat([(1.6 * ground - 0.3) * warm, (2 * sky - 1.2) * warm], 1)
    casts: Tensor = 2 ** (strength**2 * (stops + 0.5 * uniform(day, 6, rng) - 0.25))
    return casts[:, :3], casts[:, 3:]


def _dusk(day: Tensor, sky: Tensor, rng: torch.Generator) -> Tensor:
    """The sky fades later than the ground, and each has a colour cast of its own."""
    dimness, afterglow, contrast = uniform(day, 3, rng).split(1, 1)
    ground = 2 ** (-0.9 - 3 * dimness)
    ground_cast, sky_cast = _casts(day, rng)
    heavens = ground ** (1.2 - afterglow) * sky_cast
    # Away from the sky's edge, since a mask's errors would show in a picture this bright.
    light = (ground * ground_cast).lerp(heavens, sky * day[:, 2:])
    return (light * day ** (1 + 0.6 * contrast)).clamp(0, 1)
