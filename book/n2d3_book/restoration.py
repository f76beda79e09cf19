"""Score an enhancer against well-exposed references, with no rescaling to their mean."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
import torch
from torch import Tensor

from n2d3_core.augment.camera import brighten, gain_for_mean
from n2d3_core.evaluation.estimates import Estimate, bootstrap_mean
from n2d3_core.evaluation.fidelity import psnr
from n2d3_core.evaluation.similarity import structural_similarity
from n2d3_core.media.tensors import to_array


def plain_control(pictures: Tensor) -> Tensor:
    """A bilateral filter, then the curve x(1 + k) / (x + k) that brings the mean to 0.45."""
    smooth = np.stack(
        [cv2.bilateralFilter(x, 7, 0.03, 1.5) for x in to_array(pictures, np.float32)]
    )
    pictures = torch.from_numpy(smooth).permute(0, 3, 1, 2)
    return brighten(pictures, gain_for_mean(pictures, 0.45, most=1e4)).clamp(0, 1)


def score_pairs(
    method: Callable[[Tensor], Tensor], pairs: Iterable[tuple[Tensor, Tensor]]
) -> dict[str, Estimate]:
    """Means over (dark, reference) pairs. Results are rounded to 8 bits, as a user gets them."""
    results = (((255 * method(dark)).round() / 255, reference) for dark, reference in pairs)
    scores = [(psnr(*pair), float(structural_similarity(*pair))) for pair in results]
    return dict(zip(("psnr", "ssim"), map(bootstrap_mean, zip(*scores, strict=True)), strict=True))
