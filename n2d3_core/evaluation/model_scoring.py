"""Score one model on labelled nights, behind each of several front ends."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.annotations import Annotations, Boxes
from n2d3_core.errors import DataError, PictureError
from n2d3_core.evaluation import confusion
from n2d3_core.evaluation.advice import UNTOUCHED, ModelScores, advise
from n2d3_core.evaluation.class_matching import ClassMatching
from n2d3_core.evaluation.coco_precision import CocoPrecision
from n2d3_core.evaluation.engine import Engine, Metric, tallies_of
from n2d3_core.evaluation.estimates import bootstrap, bootstrap_gain
from n2d3_core.evaluation.models import outputs
from n2d3_core.evaluation.models.model import Model, Size
from n2d3_core.evaluation.scoring import Method, untranslated
from n2d3_core.media.masks import IGNORED, read_mask
from n2d3_core.media.pictures import to_eight_bits
from n2d3_core.ops.boxes import sides_of
from n2d3_core.progress import Progress

# The first of each decides, unless another is asked for.
SCORES = {
    "detector": ("ap", "ap50"),
    "classifier": ("top1", "balanced_accuracy"),
    "segmenter": ("miou", "pixel_accuracy"),
}


class Agreement(confusion.Confusion[tuple[Tensor, Tensor]]):
    """Of true and predicted classes, or masks of them. -1 marks a true one to ignore."""

    def __init__(self, classes: int, masks: bool) -> None:
        self._classes, self._masks = classes, masks
        top1, balanced = confusion.accuracy, confusion.balanced_accuracy
        scores = (_mean_iou_of_present, top1) if masks else (top1, balanced)
        names = SCORES["segmenter" if masks else "classifier"]
        super().__init__(dict(zip(names, scores, strict=True)))

    def observe(self, seen: tuple[Tensor, Tensor]) -> Tensor | None:
        tally = confusion.sparse_confusion(seen[0].flatten(), seen[1].flatten(), self._classes + 1)
        return tally if tally.values().numel() else None

    def by_class(self, tallies: Sequence[Tensor], score: str) -> list[float]:
        total = torch.stack(list(tallies)).sum(0).to_dense().double()
        each = _iou_of_present(total) if self._masks else 100 * total.diagonal() / total.sum(1)
        return each[:-1].tolist()

    def protocol(self, tallies: Sequence[Tensor]) -> str:
        if self._masks:
            return "miou is the mean of the labelled classes' IoUs, at the masks' own size"
        return "top1 is the share of right answers, and balanced_accuracy the mean of each class's"


def _iou_of_present(matrix: Tensor) -> Tensor:
    """Else one stray pixel would add a class to one input's mean, and not to another's."""
    return confusion.class_iou(matrix).where(matrix.sum(1) > 0, torch.nan)


def _mean_iou_of_present(matrix: Tensor) -> float:
    return float(_iou_of_present(matrix).nanmean())


class ModelScorer:
    """Labels and the model's answers are both put into the numbers of `classes`."""

    def __init__(
        self, model: Model, labels: Annotations, classes: ClassMatching, smallest_side: float
    ) -> None:
        self._model, self._labels, self._classes = model, labels, classes
        self._box_format = outputs.BoxFormat()
        self._metric: CocoPrecision | Agreement
        if labels.kind == "detector":
            self._metric = CocoPrecision(len(classes.names), smallest_side)
        else:
            self._metric = Agreement(len(classes.names), labels.kind == "segmenter")

    def compare(
        self,
        paths: Sequence[Path],
        front_ends: Mapping[str, Method],
        score: str,
        progress: Progress,
    ) -> ModelScores:
        engine, methods = Engine(progress), {UNTOUCHED: untranslated, **front_ends}
        metric: Metric[Any] = self._metric
        seen = engine.tally(self._cases(engine, paths, methods), {"model": metric})
        shared = [path for path in paths if all(path in seen[label] for label in methods)]
        tallies = {label: tallies_of("model", seen[label], shared) for label in methods}
        if not (count := len(tallies[UNTOUCHED])):
            raise DataError(
                " ".join(["No picture could be scored.", *engine.left_out.messages[:1]])
            )

        statistics = {label: metric.statistics(found) for label, found in tallies.items()}
        rows = {
            label: {name: bootstrap(each, count) for name, each in row.items()}
            for label, row in statistics.items()
        }
        if math.isnan(rows[UNTOUCHED][score].value):
            raise DataError(f"The {count} pictures hold no box that counts.")
        gains = {
            label: {
                name: bootstrap_gain(before, statistics[label][name], count)
                for name, before in statistics[UNTOUCHED].items()
            }
            for label in front_ends
        }
        each = {label: self._metric.by_class(found, score) for label, found in tallies.items()}
        by_class = {
            name: {label: values[place] for label, values in each.items()}
            for place, name in enumerate(self._classes.names)
            if not math.isnan(each[UNTOUCHED][place])
        }
        values = {label: row[score].value for label, row in rows.items()}
        best, advice = advise(score, values, {k: row[score] for k, row in gains.items()}, count)
        protocol = [
            f"Model: {self._model.description}",
            f"Labels: {self._labels.description}; {count} pictures, {len(by_class)} classes",
            self._classes.protocol(),
            metric.protocol(tallies[UNTOUCHED]),
            "Scores are in percent, and higher is better. ± is a 95% bootstrap interval over "
            "pictures; a gain's is paired",
        ]
        unreadable = engine.left_out.messages
        return ModelScores(best, advice, score, rows, gains, by_class, protocol, unreadable)

    def _cases(
        self, engine: Engine, paths: Sequence[Path], methods: Mapping[str, Method]
    ) -> Iterator[tuple[str, Path, tuple[Tensor, Tensor]]]:
        for path, night in engine.decode(paths, "scoring"):
            with engine.leaving_out():
                truth = self._truth(path, (night.shape[0], night.shape[1]))
                for label, method in methods.items():
                    yield label, path, (truth, self._answer(to_eight_bits(method(path, night))))

    def _truth(self, path: Path, size: Size) -> Tensor:
        truth, places = self._labels.truth[path], self._classes.of_label
        if isinstance(truth, Path):
            table = torch.tensor([places.get(number, -1) for number in range(IGNORED + 1)])
            return table[torch.from_numpy(read_mask(truth, size, IGNORED)).long()]
        if not isinstance(truth, Boxes):
            return torch.tensor(places.get(truth, -1))
        if truth.size not in (None, size):
            raise PictureError(
                f"{path}: upright, it is {size[1]}x{size[0]}, and its labels are for "
                f"{truth.size[1]}x{truth.size[0]}"
            )
        kept = [(*b.corners, places[b.label], b.crowd) for b in truth.boxes if b.label in places]
        rows = torch.tensor(kept, dtype=torch.float64).view(-1, 6)
        if truth.relative:
            rows[:, :4] *= sides_of(size)
        return rows

    def _answer(self, picture: np.ndarray) -> Tensor:
        output, classes = self._model(picture), self._classes
        size = picture.shape[0], picture.shape[1]
        if self._labels.kind == "classifier":
            return torch.tensor(classes.of_model(outputs.read_class(output, classes.check_count)))
        if self._labels.kind == "segmenter":
            segments = outputs.read_segments(output, classes.check_count, size)
            numbers, where = segments.unique(return_inverse=True)
            return torch.tensor([classes.of_model(number) for number in numbers.tolist()])[where]
        boxes, scores, labels = outputs.read_detections(output)
        self._box_format.check(boxes)
        if self._model.size:
            boxes = boxes * sides_of(size) / sides_of(self._model.size)
        places = torch.tensor([classes.of_model(label) for label in labels])
        return torch.column_stack([boxes, places, scores])[places != classes.other]
