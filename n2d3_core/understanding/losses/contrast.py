"""L_contra: a dark tile should be nearer its own day tile than dark tiles of other things."""

import torch
from torch import Tensor
from torch.nn import functional as F


def semantic_region(similarity: Tensor, anchors: Tensor, quantile: float = 0.6) -> Tensor:
    """The tokens (B, T) that the teacher finds most like each picture's anchor."""
    likeness = similarity.take_along_dim(anchors[:, None, None], 1)[:, 0]
    return likeness > likeness.quantile(quantile, 1, keepdim=True)


def contrast_loss(dark: Tensor, day: Tensor, region: Tensor, temperature: float = 0.082) -> Tensor:
    """InfoNCE, averaged over the dark tiles in the region. Tiles are unit vectors (B, T, D).

    The positive is the same tile by day, and the negatives are the dark tiles outside the region.
    """
    positives = (dark * day).sum(2, keepdim=True)
    negatives = (dark @ dark.mT).masked_fill(region[:, None], -torch.inf)
    losses = -F.log_softmax(torch.cat([positives, negatives], 2) / temperature, 2)[..., 0]
    return (losses * region).sum() / region.sum().clamp(min=1)
