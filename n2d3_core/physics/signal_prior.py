"""UniPrior's signal prior: six maps that change little with the amount of light."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.arithmetic import at_least, at_most
from n2d3_core.ops.devices import constant
from n2d3_core.ops.gaussian_filters import GaussianFilters
from n2d3_core.physics.colour_model import RGB_TO_SPECTRAL

PRIOR_CHANNELS = ("hue", "chroma", "red's rank", "green's rank", "blue's rank", "edges")
_EPSILON = 1e-4
_TIE = 1e-5  # Smoothing rounds, and must not break the tie between equal channels.
_MAX_LOG_SCALE = 2.5


def hue(spectral: Tensor) -> Tensor:
    """atan(Eλ / Eλλ), for the channels (B, 3, H, W) of the Gaussian colour model."""
    _, El, Ell = spectral.unbind(1)
    return torch.atan(El * Ell.sign() / Ell.abs().add_(_EPSILON))


def chroma(spectral: Tensor) -> Tensor:
    """log((Eλ² + Eλλ²) / E²)."""
    E, El, Ell = spectral.unbind(1)
    return torch.log(_relative_square(El, Ell, E).add_(_EPSILON))


def colour_order(pictures: Tensor) -> Tensor:
    """+1 for the largest of R, G and B and -1 for the smallest; ties share."""
    largest = at_least(pictures, pictures.amax(1, keepdim=True) - _TIE)
    smallest = at_most(pictures, pictures.amin(1, keepdim=True) + _TIE)
    largest /= largest.sum(1, keepdim=True)
    return largest.addcdiv_(smallest, smallest.sum(1, keepdim=True), value=-1)


def edges(E: Tensor, Ex: Tensor, Ey: Tensor) -> Tensor:
    """atan((Ex² + Ey²) / E²)."""
    return torch.atan(_relative_square(Ex, Ey, E))


def _relative_square(a: Tensor, b: Tensor, E: Tensor) -> Tensor:
    return (a * a).addcmul_(b, b) / (E * E).add_(_EPSILON)


def prior_maps(pictures: Tensor, colour_matrix: Tensor, sigma: Tensor) -> Tensor:
    """Pictures (B, 3, H, W) in [0, 1] -> `PRIOR_CHANNELS` (B, 6, H, W), at scales σ (B,)."""
    batch, _, height, width = pictures.shape
    vertical = GaussianFilters(height, sigma)
    horizontal = vertical if width == height else GaussianFilters(width, sigma)

    def mixed(matrix: Tensor, maps: Tensor) -> Tensor:
        return (matrix.expand(batch, -1, -1) @ maps.flatten(2)).unflatten(2, maps.shape[2:])

    pictures = pictures.contiguous()
    columns = vertical.smooth(pictures, axis=2)
    smooth = horizontal.smooth(columns, axis=3)
    spectral = mixed(colour_matrix, smooth)
    Ex = horizontal.slope(mixed(colour_matrix[:1], columns), axis=3)[:, 0]
    Ey = horizontal.smooth(vertical.slope(mixed(colour_matrix[:1], pictures), axis=2), axis=3)[:, 0]
    order = colour_order(smooth.detach()).unbind(1)
    return torch.stack([hue(spectral), chroma(spectral), *order, edges(spectral[:, 0], Ex, Ey)], 1)


def standard_prior(pictures: Tensor) -> Tensor:
    """What a `SignalPrior` gives before it has learnt anything."""
    maps = prior_maps(
        pictures, constant(RGB_TO_SPECTRAL, pictures), pictures.new_ones(len(pictures))
    )
    return F.layer_norm(maps, maps.shape[2:])


def as_grey_levels(prior: Tensor) -> Tensor:
    """Normalised maps as values in [0, 1], which span two deviations to each side."""
    return (0.5 + prior / 4).clamp(0, 1)


class SignalPrior(nn.Module):
    """`prior_maps`, each normalised, with a learnt colour matrix and a σ chosen for each picture.

    It starts from the standard matrix and σ = 1.
    """

    def __init__(self) -> None:
        super().__init__()
        self.colour_matrix = nn.Parameter(torch.tensor(RGB_TO_SPECTRAL))
        # Strides and no pooling, so that it sees single pixels' noise at little cost.
        self.scale = nn.Sequential(
            nn.Conv2d(3, 16, 3, 4, 1), nn.SiLU(), nn.Conv2d(16, 16, 3, 4, 1), nn.SiLU()
        )
        self.log_scale = nn.Linear(16, 1)
        for weight in self.log_scale.parameters():
            nn.init.zeros_(weight)

    def sigma(self, pictures: Tensor) -> Tensor:
        log_scale = self.log_scale(self.scale(pictures.mul(8).sub_(2)).mean((2, 3)))[:, 0]
        sigma: Tensor = 2 ** log_scale.clamp(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)
        return sigma

    def forward(self, pictures: Tensor) -> Tensor:
        # Ratios of small numbers need more digits than bfloat16 has.
        with torch.autocast(pictures.device.type, enabled=False):
            maps = prior_maps(pictures, self.colour_matrix, self.sigma(pictures))
            return F.layer_norm(maps, maps.shape[2:])
