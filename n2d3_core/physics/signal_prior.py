"""UniPrior's signal prior: six maps that change little with the amount of light."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.physics.colour_model import RGB_TO_SPECTRAL

PRIOR_CHANNELS = ("hue", "chroma", "red's rank", "green's rank", "blue's rank", "edges")
_EPSILON = 1e-4
_TIE = 1e-5  # Smoothing rounds, and must not break the tie between equal channels.
_MAX_LOG_SCALE = 2.5


def hue(spectral: Tensor) -> Tensor:
    """atan(Eλ / Eλλ), for the channels (B, 3, H, W) of the Gaussian colour model."""
    _, El, Ell = spectral.unbind(1)
    return torch.atan(El * Ell.sign() / (Ell.abs() + _EPSILON))


def chroma(spectral: Tensor) -> Tensor:
    """log((Eλ² + Eλλ²) / E²)."""
    E, El, Ell = spectral.unbind(1)
    return torch.log((El**2 + Ell**2) / (E**2 + _EPSILON) + _EPSILON)


def colour_order(pictures: Tensor) -> Tensor:
    """+1 for the largest of R, G and B and -1 for the smallest; ties share."""
    largest = (pictures >= pictures.amax(1, keepdim=True) - _TIE).to(pictures.dtype)
    smallest = (pictures <= pictures.amin(1, keepdim=True) + _TIE).to(pictures.dtype)
    return largest / largest.sum(1, keepdim=True) - smallest / smallest.sum(1, keepdim=True)


def edges(E: Tensor, Ex: Tensor, Ey: Tensor) -> Tensor:
    """atan((Ex² + Ey²) / E²)."""
    return torch.atan((Ex**2 + Ey**2) / (E**2 + _EPSILON))


def gaussian_matrices(length: int, sigma: Tensor) -> tuple[Tensor, Tensor]:
    """For each σ (B,), matrices (B, length, length) that smooth a column and give its slope.

    Matrices let each picture have its own σ, and learn it, at the speed of one product. The
    slope is a weighted straight-line fit, so it is exact on a ramp even at the border.
    """
    places = torch.arange(length).to(sigma)
    offsets = places - places[:, None]
    exponents = offsets**2 * (-0.5 / sigma**2)[:, None, None]
    smooth = exponents.masked_fill(exponents < -20, -torch.inf).softmax(-1)  # No subnormals.
    centred = offsets - (smooth * offsets).sum(-1, keepdim=True)
    moments = smooth * centred
    return smooth, moments / ((moments * centred).sum(-1, keepdim=True) + 1e-8)


def prior_maps(pictures: Tensor, colour_matrix: Tensor, sigma: Tensor) -> Tensor:
    """Pictures (B, 3, H, W) in [0, 1] -> `PRIOR_CHANNELS` (B, 6, H, W), at scales σ (B,)."""
    batch, _, height, width = pictures.shape
    down, slope_down = gaussian_matrices(height, sigma)
    across, slope_across = (
        (down, slope_down) if width == height else gaussian_matrices(width, sigma)
    )

    def mixed(matrix: Tensor, maps: Tensor) -> Tensor:
        return (matrix.expand(batch, -1, -1) @ maps.flatten(2)).unflatten(2, (height, width))

    pictures = pictures.contiguous()
    rows = (pictures.flatten(1, 2) @ across.mT).view_as(pictures)
    smooth = down[:, None] @ rows
    spectral = mixed(colour_matrix, smooth)
    Ex = down @ mixed(colour_matrix[:1], pictures)[:, 0] @ slope_across.mT
    Ey = slope_down @ mixed(colour_matrix[:1], rows)[:, 0]
    order = colour_order(smooth.detach()).unbind(1)
    return torch.stack([hue(spectral), chroma(spectral), *order, edges(spectral[:, 0], Ex, Ey)], 1)


def standard_prior(pictures: Tensor) -> Tensor:
    """What a `SignalPrior` gives before it has learnt anything."""
    maps = prior_maps(
        pictures, pictures.new_tensor(RGB_TO_SPECTRAL), pictures.new_ones(len(pictures))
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
        log_scale = self.log_scale(self.scale(8 * pictures - 2).mean((2, 3)))[:, 0]
        sigma: Tensor = 2 ** log_scale.clamp(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)
        return sigma

    def forward(self, pictures: Tensor) -> Tensor:
        # Ratios of small numbers need more digits than bfloat16 has.
        with torch.autocast(pictures.device.type, enabled=False):
            maps = prior_maps(pictures, self.colour_matrix, self.sigma(pictures))
            return F.layer_norm(maps, maps.shape[2:])
