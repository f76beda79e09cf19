"""COCO's AP by pycocotools, in percent, with the redrawn sets of pictures that intervals need."""

import contextlib
import io
from collections.abc import Callable, Sequence
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.evaluation.engine import Metric
from n2d3_core.evaluation.estimates import Statistic
from n2d3_core.evaluation.precision import Matches, precision_of_draws
from n2d3_core.media.extras import import_extra

_MOST_DETECTIONS = 100
_NONE = np.zeros((10, 0), bool)  # For each of ten IoUs.
_NO_BOXES: dict[str, Any] = {
    "dtScores": [],
    "dtMatches": _NONE,
    "dtIgnore": _NONE,
    "gtIgnore": _NONE,
}


class Detected(NamedTuple):
    """Rows of x1, y1, x2, y2 and a class, then whether it is a crowd, or the detection's score."""

    truth: Tensor
    found: Tensor


class CocoPrecision(Metric[tuple[Tensor, Tensor]]):
    """Boxes of less than `smallest_side` squared are ignored, as in COCO's ranges of area."""

    def __init__(self, classes: int, smallest_side: float = 0) -> None:
        self._classes, self._smallest_side = classes, smallest_side
        self._coco = import_extra("pycocotools.coco", "evaluate")
        self._cocoeval = import_extra("pycocotools.cocoeval", "evaluate")

    def observe(self, seen: tuple[Tensor, Tensor]) -> Detected:
        return Detected(*seen)

    def statistics(self, tallies: Sequence[Detected]) -> dict[str, Statistic]:
        """pycocotools is too slow for each redrawn set, so those weigh its matches anew."""
        whole, records = self._evaluate(tallies)
        by_class = [_precision_of_draws(each) for each in batched(records, len(tallies))]
        known = {_key(torch.arange(len(tallies))): whole}

        def table(chosen: Tensor) -> Tensor:
            if (key := _key(chosen)) not in known:
                known[key] = torch.stack([each(chosen).mean(1) for each in by_class])
            return known[key]

        return {
            "ap": lambda chosen: float(table(chosen).nanmean()),
            "ap50": lambda chosen: float(table(chosen)[:, 0].nanmean()),
        }

    def by_class(self, tallies: Sequence[Detected], score: str) -> list[float]:
        whole, _ = self._evaluate(tallies)
        return (whole[:, 0] if score == "ap50" else whole.mean(1)).tolist()

    def protocol(self, tallies: Sequence[Detected]) -> str:
        size = f", for boxes of at least {self._smallest_side:g}² px" * bool(self._smallest_side)
        return (
            "ap is average precision by pycocotools over IoUs of 0.5 to 0.95, and ap50 that at "
            f"0.5{size}"
        )

    def _evaluate(self, tallies: Sequence[Detected]) -> tuple[Tensor, list[Any]]:
        """AP (classes, thresholds), NaN for a class without boxes; and the matches, by class."""
        with contextlib.redirect_stdout(io.StringIO()):
            truth = self._index([each.truth for each in tallies], "iscrowd")
            found = self._index([each.found for each in tallies], "score")
            run = self._cocoeval.COCOeval(truth, found, "bbox")
            run.params.areaRng = [[self._smallest_side**2, np.inf]]
            run.params.maxDets = [_MOST_DETECTIONS]
            run.evaluate()
            run.accumulate()
        precision = torch.from_numpy(run.eval["precision"][..., 0, 0]).mean(1).T
        return 100 * precision.where(precision >= 0, torch.nan), run.evalImgs

    def _index(self, pictures: Sequence[Tensor], last_column: str) -> Any:
        rows = [(place, *row) for place, boxes in enumerate(pictures) for row in boxes.tolist()]
        index = self._coco.COCO()
        index.dataset = {
            "images": [{"id": place} for place in range(len(pictures))],
            "categories": [{"id": label} for label in range(self._classes)],
            "annotations": [
                {"id": number, "image_id": place, "category_id": int(label), last_column: last}
                | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
                # From 1, since pycocotools takes a match with box 0 for none.
                for number, (place, x1, y1, x2, y2, label, last) in enumerate(rows, 1)
            ],
        }
        index.createIndex()
        return index


def _precision_of_draws(pictures: Sequence[dict[str, Any] | None]) -> Callable[[Tensor], Tensor]:
    """Of one class, from pycocotools' record of each picture that has or gets a box of it."""
    records = [picture or _NO_BOXES for picture in pictures]
    matches = [
        Matches(
            torch.tensor(record["dtScores"], dtype=torch.float64),
            torch.from_numpy(record["dtMatches"] > 0),
            int((record["gtIgnore"] == 0).sum()),
        )
        for record in records
    ]
    return precision_of_draws(matches, [torch.from_numpy(r["dtIgnore"]) for r in records])


def _key(chosen: Tensor) -> int:
    return hash(chosen.numpy().tobytes())
