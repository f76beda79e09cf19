"""Guided upsampling (He and Sun, 2015): a small map gets the full picture's edges."""

from torch import Tensor
from torch.nn import functional as F

from n2d3_core.io.tensors import resize


def guided_upsample(
    small: Tensor, small_guide: Tensor, guide: Tensor, epsilon: float = 1e-2
) -> Tensor:
    """Fit the map as a line in the guide around each place, and apply that at full size.

    All are (1, 1, H, W). Variance of the guide below `epsilon` counts as noise.
    """

    def mean(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, 3, 1, 1, count_include_pad=False)

    centre = mean(small_guide)
    slope = (mean(small_guide * small) - centre * mean(small)) / (
        mean(small_guide**2) - centre**2 + epsilon
    )
    intercept = mean(small) - slope * centre
    return resize(intercept, guide.shape[2:]).addcmul(resize(slope, guide.shape[2:]), guide)
