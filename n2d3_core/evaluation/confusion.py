"""Scores that follow from a confusion matrix, in percent. Rows are truth, columns predictions."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from n2d3_core.evaluation.engine import Metric, Prediction
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.media.masks import IGNORED
from n2d3_core.ops.resizing import resize


class Confusion[Seen](Metric[Seen]):
    """A metric whose tally is a `sparse_confusion`, and whose `scores` follow from their sum."""

    detail = "confusion"

    def __init__(self, scores: Mapping[str, Callable[[Tensor], float]]) -> None:
        self._scores = scores

    def statistics(self, tallies: Sequence[Tensor]) -> dict[str, Statistic]:
        return {name: score_of_draws(score, tallies) for name, score in self._scores.items()}

    def details(self, tallies: Sequence[Tensor]) -> list[list[int]]:
        return torch.stack(list(tallies)).sum(0).to_dense().tolist()


class PredictedClasses(Confusion[Sequence[Prediction]]):
    """For a task that gives each example, or each of its pixels, a class."""

    def observe(self, seen: Sequence[Prediction]) -> Tensor | None:
        each = [sparse_confusion(found.truth, found.predicted, found.classes) for found in seen]
        return torch.stack(each).sum(0) if any(tally.values().numel() for tally in each) else None


def score_of_draws(score: Callable[[Tensor], float], matrices: Sequence[Tensor]) -> Statistic:
    """From the indices of drawn pictures, to `score` of the sum of their matrices."""
    stacked = torch.stack(list(matrices)).coalesce()
    (pictures, *cells), counts = stacked.indices(), stacked.values().double()

    def statistic(chosen: Tensor) -> float:
        drawn = counts * chosen.bincount(minlength=len(matrices))[pictures]
        return score(counts.new_zeros(stacked.shape[1:]).index_put_(tuple(cells), drawn, True))

    return statistic


def best_classes(output: Tensor, size: Sequence[int]) -> Tensor:
    """Class ids (H, W). A class at a time, as all would take a gigabyte at 12 megapixels."""
    best = output.new_full(tuple(size), -torch.inf)
    ids = torch.zeros_like(best, dtype=torch.uint8)
    for index, logits in enumerate(output):
        enlarged = resize(logits[None, None], size)[0, 0]
        ids.masked_fill_(enlarged > best, index)
        torch.maximum(best, enlarged, out=best)
    return ids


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
