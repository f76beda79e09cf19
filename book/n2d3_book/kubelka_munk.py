"""A small simulator of the paper's photometric model (Eq. 1-4).

Spectra lie along the last axis, sampled at `WAVELENGTHS`.
"""

import torch
from torch import Tensor

WAVELENGTHS = torch.linspace(400, 700, 61)  # nanometres


def reflectivity(absorption: Tensor, scattering: Tensor | float) -> Tensor:
    """Eq. 2: R = a - sqrt(a² - 1) with a = 1 + k/s. It lies in (0, 1]."""
    a = 1 + absorption / scattering
    return 1 / (a + torch.sqrt(a**2 - 1))  # The same number, without cancellation at large a.


def material_reflectivity(spectrum: Tensor, distribution: Tensor) -> Tensor:
    """Eq. 3: R∞(λ, x) = R(λ) C(x), from a spectrum (L,) and a distribution (H, W)."""
    return distribution[..., None] * spectrum


def reflected_spectrum(illumination: Tensor, material: Tensor, fresnel: Tensor | float) -> Tensor:
    """Eq. 1: E = e (1 - ρ)² R∞ + e ρ. With ρ = 1 or 0 it gives the two cases of Eq. 4."""
    return illumination * (1 - fresnel) ** 2 * material + illumination * fresnel


def black_body(kelvin: Tensor | float) -> Tensor:
    """Planck's spectrum of a glowing lamp, scaled to 1 at 560 nm: (...) -> (..., L)."""
    temperature = torch.as_tensor(kelvin)[..., None]
    second_radiation_constant = 1.438777e7  # nm K

    def radiance(wavelength: Tensor | float) -> Tensor:
        exponent = second_radiation_constant / (wavelength * temperature)
        return (560 / wavelength) ** 5 / torch.expm1(exponent)

    return radiance(WAVELENGTHS) / radiance(560)


def band(centre: float, width: float) -> Tensor:
    """A Gaussian bump of height 1 over the wavelengths, such as a pigment's absorption."""
    return torch.exp(-0.5 * ((WAVELENGTHS - centre) / width) ** 2)


def photograph(spectra: Tensor) -> Tensor:
    """Spectra (H, W, L) as a linear camera sees them: (1, 3, H, W). A flat spectrum is grey."""
    sensors = torch.stack([band(centre, 30) for centre in (610, 545, 455)], dim=1).to(spectra)
    return (spectra @ (sensors / sensors.sum(0))).permute(2, 0, 1)[None]
