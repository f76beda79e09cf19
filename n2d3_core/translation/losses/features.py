"""Ours: losses on the features of frozen networks, which ask that things stay what they are."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

_VISIBLE = 0.03


def content_loss(result: Sequence[Tensor], source: Sequence[Tensor], weights: Tensor) -> Tensor:
    """The cosine distance between tokens at the same place, under `weights` (B, 1, H, W).

    Each side loses its mean over the batch first, which holds that it is night or day.
    """
    distances = [
        1 - F.cosine_similarity(a - a.mean((0, 2, 3), True), b - b.mean((0, 2, 3), True))
        for a, b in zip(result, source, strict=True)
    ]
    return (torch.stack(distances).mean(0) * weights[:, 0]).mean()


def visibility(pictures: Tensor, side: int) -> Tensor:
    """For each square of this side, from 0 where it is blank to 1 where there is much to see."""
    grey = F.avg_pool2d(pictures.mean(1, keepdim=True), 2)  # Without the finest noise.
    variance = F.pixel_unshuffle(grey, side // 2).var(1, keepdim=True)
    return variance / (variance + _VISIBLE**2)


def perceptual_loss(result: Sequence[Tensor], truth: Sequence[Tensor]) -> Tensor:
    """L1 between feature maps (Johnson et al., 2016), each as a share of the truth's size."""
    pairs = zip(result, truth, strict=True)
    return torch.stack([F.l1_loss(a, b) / (b.abs().mean() + 1e-6) for a, b in pairs]).mean().float()
