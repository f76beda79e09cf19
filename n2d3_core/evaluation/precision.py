"""Average precision of detected boxes at an IoU of 0.5, as COCO computes it, in percent."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.datasets.layout import Corners
from n2d3_core.evaluation.engine import Metric, Prediction
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.ops.boxes import box_iou, mostly_within

RECALLS = torch.arange(101, dtype=torch.float64) * 0.01
_OVERLAP = 0.5


class Matches(NamedTuple):
    """One picture's detections, whether each found a face of its own, and how many faces it has."""

    scores: Tensor
    hits: Tensor
    faces: int


def match_boxes(truth: Tensor, found: Tensor, ignored: Sequence[Corners] = ()) -> Matches:
    """`found` is (N, 5), the surest first. Each takes the free face that it overlaps most.

    One that takes none does not count if it lies in an `ignored` box, as in COCO's crowds.
    """
    boxes, hits = found[:, :4].double(), torch.zeros(len(found)).bool()
    overlaps = box_iou(boxes, truth.double())
    for index in (overlaps >= _OVERLAP).any(1).nonzero()[:, 0].tolist():
        best, face = overlaps[index].max(0)
        if best >= _OVERLAP:
            hits[index], overlaps[:, face] = True, 0
    counted = hits | ~mostly_within(boxes, boxes.new_tensor(ignored).view(-1, 4))
    return Matches(found[counted, 4], hits[counted], len(truth))


def precision_of_draws(pictures: Sequence[Matches]) -> Callable[[Tensor], Tensor]:
    """From the indices of drawn pictures, to the best precision at each of `RECALLS` or beyond."""
    order = torch.cat([picture.scores for picture in pictures]).argsort(
        descending=True, stable=True
    )
    hits = torch.cat([picture.hits for picture in pictures])[order]
    owners = torch.repeat_interleave(torch.tensor([len(p.hits) for p in pictures]))[order]
    faces = torch.tensor([picture.faces for picture in pictures])

    def precisions(chosen: Tensor) -> Tensor:
        repeats = chosen.bincount(minlength=len(pictures)).double()[owners]
        found, wanted = (repeats * hits).cumsum(0), int(faces[chosen].sum())
        if not wanted:
            return torch.full_like(RECALLS, torch.nan)
        precision = torch.cat([found / repeats.cumsum(0).clamp(min=1), found.new_zeros(1)])
        envelope = precision.flip(0).cummax(0).values.flip(0)
        return 100 * envelope[torch.searchsorted(found / wanted, RECALLS)]

    return precisions


class AveragePrecision(Metric[Sequence[Prediction]]):
    detail = "precision"

    def observe(self, seen: Sequence[Prediction]) -> Matches:
        found = seen[-1]  # All of a picture's boxes are one example.
        return match_boxes(found.truth, found.predicted, found.example.ignored)

    def statistics(self, tallies: Sequence[Matches]) -> dict[str, Statistic]:
        if not any(picture.faces for picture in tallies):
            return {}
        precisions = precision_of_draws(tallies)
        return {"ap50": lambda chosen: float(precisions(chosen).mean())}

    def details(self, tallies: Sequence[Matches]) -> list[float]:
        return precision_of_draws(tallies)(torch.arange(len(tallies))).tolist()
