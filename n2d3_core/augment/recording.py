"""What cameras and codecs do to a night picture: noise, smear, blocks and black bars."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.camera import GAMMA, in_eight_bits, photograph
from n2d3_core.augment.draws import either, uniform
from n2d3_core.augment.jpeg import compress
from n2d3_core.ops.filters import block_blur, neighbours_mean, spread_over

_MOST_SHOT_NOISE = 1e-3
_QUALITIES = 25, 100
_COARSE_SHARE = 0.25
_GREY_SHARE = 0.06  # Many cameras drop colour at night.
_BARRED_SHARE = 0.08
_VIDEO_BLACK = 16 / 255


def record(pictures: Tensor, truth: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """The pictures through a random camera, and `truth` at that camera's resolution."""
    coarse = uniform(pictures, 1, rng) < _COARSE_SHARE
    recorded = either(
        coarse,
        lambda: spread_over(_save(F.avg_pool2d(pictures, 2), rng), pictures),
        lambda: _save(pictures, rng),
    )
    return recorded, either(coarse, lambda: block_blur(truth, 2), lambda: truth)


def draw_bars(pictures: Tensor, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """For some pictures, a mask (B, 1, H, W) of letterbox or pillarbox bars; and their grey."""
    chance, upright, thickness, lifted, grey = uniform(pictures, 5, rng).split(1, 1)
    rows, columns = (
        torch.linspace(-1, 1, side, device=pictures.device).abs() for side in pictures.shape[2:]
    )
    outward = torch.where(upright < 0.3, columns, rows[:, None])
    mask = (outward > 0.95 - 0.45 * thickness) & (chance < _BARRED_SHARE)
    return mask, in_eight_bits((lifted < 0.25) * grey * _VIDEO_BLACK)


def _save(pictures: Tensor, rng: torch.Generator) -> Tensor:
    smear, quality, grey = uniform(pictures, 3, rng).split(1, 1)
    noisy = photograph(pictures**GAMMA, _MOST_SHOT_NOISE, rng)
    noisy = torch.where(grey < _GREY_SHARE, noisy.mean(1, keepdim=True), noisy)
    # Half of the cameras denoise, and blur detail with the noise.
    smeared = either(
        smear > 0.5,
        lambda: noisy.lerp(neighbours_mean(noisy), (2.5 * smear - 1.25).clamp(max=1)),
        lambda: noisy,
    )
    worst, best = _QUALITIES
    return in_eight_bits(compress(smeared, best - (best - worst) * quality**1.5))
