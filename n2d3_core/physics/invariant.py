"""The colour invariant N (Eq. 5-8), which answers to changes in the colour of the light."""

import torch
from torch import Tensor

from n2d3_core.physics.colour_model import gaussian_derivatives, spectral_derivatives


def invariant_components(spectral: Tensor, slopes: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 8: Nλx and Nλλx, from the channels (E, Eλ, Eλλ) and their slopes along one axis."""
    E, El, Ell = spectral.unbind(1)
    Ex, Elx, Ellx = slopes.unbind(1)
    first = (Elx * E - El * Ex) / E**2
    second = (Ellx * E**2 - Ell * Ex * E - 2 * Elx * El * E + 2 * El**2 * Ex) / E**3
    return first, second


def invariant(pictures: Tensor, sigma: float = 1.0, noise_floor: float = 0.02) -> Tensor:
    """Eq. 7: N of pictures (B, 3, H, W) in [0, 1], as (B, H, W).

    Eq. 8 divides by E³, so noise in black pixels would swamp the rest. The floor is added as
    grey light, which keeps N at zero on a grey picture.
    """
    spectral, *slopes = gaussian_derivatives(spectral_derivatives(pictures + noise_floor), sigma)
    squares = torch.zeros_like(spectral[:, 0])
    for slope in slopes:
        first, second = invariant_components(spectral, slope)
        squares += first**2 + second**2
    return squares.sqrt()
