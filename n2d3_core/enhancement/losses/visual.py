"""The supplement's Eq. 2-6 and its light-effect loss, on maps (H, W). Norms are over means."""

import torch
from torch import Tensor
from torch.nn import functional as F

_PATCHES = 16  # On each side: 16 × 16 pixels each at the paper's size of 256.


def spatial_loss(result: Tensor, value: Tensor) -> Tensor:
    """Eq. 2: ‖V̂ - V‖²."""
    return F.mse_loss(result, value)


def smoothness_loss(result: Tensor) -> Tensor:
    """Eq. 3: (‖∇x V̂‖ + ‖∇y V̂‖)²."""
    slopes = (result.diff(dim=axis) for axis in (0, 1))
    # Unlike a square root, `vector_norm` has a finite gradient on a flat picture.
    norms = [torch.linalg.vector_norm(slope) / slope.numel() ** 0.5 for slope in slopes]
    return torch.stack(norms).sum() ** 2


def exposure_curve(level: Tensor, a: float, b: float) -> Tensor:
    """Eq. 5, factored: it takes 0 to b, keeps a and 1, and lowers what lies between them."""
    return level + b / a * (level - a) * (level - 1)


def exposure_loss(result: Tensor, a: float, b: float) -> Tensor:
    """Eq. 6: each patch's mean against that of the curve, which passes no gradient."""
    return F.mse_loss(_patches(result), _patches(exposure_curve(result.detach(), a, b)))


def light_effect_loss(result: Tensor) -> Tensor:
    """The share of over-exposed pixels, made smooth."""
    return torch.sigmoid((result - 0.9) / 0.05).mean()


def colie_smoothness_loss(light: Tensor) -> Tensor:
    return 2 * (light.diff(dim=0).square().mean() + light.diff(dim=1).square().mean())


def colie_exposure_loss(light: Tensor, target: float = 0.5) -> Tensor:
    return (_patches(light).sqrt() - target).square().mean()


def _patches(values: Tensor) -> Tensor:
    return F.adaptive_avg_pool2d(values[None], _PATCHES)
