"""Scores that follow from a confusion matrix, in percent. Rows are truth, columns predictions."""

import torch
from torch import Tensor

from n2d3_core.media.masks import IGNORED


def sparse_confusion(truth: Tensor, predicted: Tensor, classes: int) -> Tensor:
    """Of classes (N,) or (), or of masks (H, W), whose ignored pixels are left out.

    Sparse, so that one for each picture costs little even with a thousand classes.
    """
    kept = truth != (IGNORED if truth.ndim == 2 else -1)
    pairs, counts = (truth[kept].long() * classes + predicted[kept]).unique(return_counts=True)
    places = torch.stack([pairs // classes, pairs % classes])
    size = classes, classes
    return torch.sparse_coo_tensor(places, counts, size, check_invariants=True).coalesce()


def accuracy(confusion: Tensor) -> float:
    return 100 * float(confusion.trace() / confusion.sum())


def balanced_accuracy(confusion: Tensor) -> float:
    """The mean recall over the classes that are present."""
    return 100 * float((confusion.diagonal() / confusion.sum(1)).nanmean())


def class_iou(confusion: Tensor) -> Tensor:
    """NaN for a class that is neither present nor predicted, as in Cityscapes' script."""
    hits = confusion.diagonal()
    return 100 * hits / (confusion.sum(0) + confusion.sum(1) - hits)


def mean_iou(confusion: Tensor) -> float:
    return float(class_iou(confusion).nanmean())
