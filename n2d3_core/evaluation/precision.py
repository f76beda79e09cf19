"""Average precision of detected boxes at an IoU of 0.5, as COCO computes it, in percent."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.layout import Corners
from n2d3_core.evaluation.engine import Metric, Prediction
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.ops.boxes import area, box_iou, mostly_within

RECALLS = torch.arange(101, dtype=torch.float64) * 0.01
_OVERLAP = 0.5


class Matches(NamedTuple):
    """One picture's detections, whether each found a box of its own, and how many there are."""

    scores: Tensor
    hits: Tensor
    wanted: int


def match_boxes(
    truth: Tensor, found: Tensor, ignored: Sequence[Corners] = (), smallest: float = 0
) -> Matches:
    """`found` is (N, 5), the surest first. Each takes the free true box that it overlaps most.

    One that takes none does not count if it lies in an `ignored` box, as in COCO's crowds. As in
    COCO's area ranges, a true box of less than the `smallest` area is a last choice, and neither
    it nor its taker counts. Nor does a detection that small which takes none.
    """
    boxes, truth = found[:, :4].double(), truth.double()
    hits, wanted = torch.zeros(len(found)).bool(), area(truth) >= smallest
    excused = mostly_within(boxes, boxes.new_tensor(ignored).view(-1, 4)) | (area(boxes) < smallest)
    overlaps = box_iou(boxes, truth)
    claims = (overlaps + wanted).where(overlaps >= _OVERLAP, 0)
    for index in claims.any(1).nonzero()[:, 0].tolist():
        best, taken = claims[index].max(0)
        if best:
            hits[index], excused[index], claims[:, taken] = wanted[taken], True, 0
    counted = hits | ~excused
    return Matches(found[counted, 4], hits[counted], int(wanted.sum()))


def precision_of_draws(
    pictures: Sequence[Matches], excused: Sequence[Tensor] | None = None
) -> Callable[[Tensor], Tensor]:
    """From the indices of drawn pictures, to the best precision at each of `RECALLS` or beyond.

    Hits may have a row for each IoU threshold. `excused`, in their shape, marks the detections
    that are neither right nor wrong.
    """
    order = torch.cat([picture.scores for picture in pictures]).argsort(
        descending=True, stable=True
    )
    hits = torch.cat([picture.hits for picture in pictures], -1)[..., order]
    counted = ~torch.cat(list(excused), -1)[..., order] if excused else True
    owners = torch.repeat_interleave(torch.tensor([len(p.scores) for p in pictures]))[order]
    boxes = torch.tensor([picture.wanted for picture in pictures])
    recalls = RECALLS.repeat(*hits.shape[:-1], 1)

    def precisions(chosen: Tensor) -> Tensor:
        repeats = chosen.bincount(minlength=len(pictures)).double()[owners] * counted
        found, wanted = (repeats * hits).cumsum(-1), int(boxes[chosen].sum())
        if not wanted:
            return torch.full_like(recalls, torch.nan)
        precision = F.pad(found / repeats.cumsum(-1).clamp(min=1), (0, 1))
        envelope = precision.flip(-1).cummax(-1).values.flip(-1)
        return 100 * envelope.gather(-1, torch.searchsorted(found / wanted, recalls))

    return precisions


class AveragePrecision(Metric[Sequence[Prediction]]):
    detail = "precision"

    def observe(self, seen: Sequence[Prediction]) -> Matches:
        found = seen[-1]  # All of a picture's boxes are one example.
        return match_boxes(found.truth, found.predicted, found.example.ignored)

    def statistics(self, tallies: Sequence[Matches]) -> dict[str, Statistic]:
        if not any(picture.wanted for picture in tallies):
            return {}
        precisions = precision_of_draws(tallies)
        return {"ap50": lambda chosen: float(precisions(chosen).mean())}

    def details(self, tallies: Sequence[Matches]) -> list[float]:
        return precision_of_draws(tallies)(torch.arange(len(tallies))).tolist()
