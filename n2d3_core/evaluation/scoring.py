"""Score night-to-day methods on a data set's held-out pictures, with the metrics that it allows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import Dataset
from n2d3_core.datasets.pairs import Pairs
from n2d3_core.datasets.webcams import Webcams
from n2d3_core.errors import DataError, SettingsError, suggest
from n2d3_core.evaluation import matching, realism, similarity
from n2d3_core.evaluation.detection import Detector
from n2d3_core.evaluation.engine import Engine, Metric, Tallies, Translated, tallies_of
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.fidelity import Fidelity
from n2d3_core.evaluation.objects import Objects
from n2d3_core.evaluation.segmenting import MeanIoU, Segmenter
from n2d3_core.media.pictures import to_eight_bits
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.progress import Progress, silent

METRICS = (
    *("inception", "dinov2", "clip", "objects", "detector"),
    *("psnr", "lpips", "ssim", "webcam", "sift", "miou"),
)
# By default no CLIP, which is a download of 600 MB, and no DETR, which takes a second a picture.
_GROUPS = {"all": METRICS, "default": [m for m in METRICS if m not in ("clip", "detector")]}
UNTRANSLATED = "night as it is"
_BY_DAY = realism.Realism, Objects, similarity.WebcamLpips

# From a night picture's path and pixels to its result, of the same size.
Method = Callable[[Path, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Scores:
    """`rows[method][score]`, how each score was measured, and why others are absent."""

    rows: dict[str, dict[str, Estimate]]
    protocol: dict[str, str]
    not_scored: dict[str, str]
    unreadable: list[str]


def untranslated(path: Path, night: np.ndarray) -> np.ndarray:
    return night


def applying(network: Callable[[Tensor], Tensor], device: torch.device) -> Method:
    """A function of tensors as a method, rounded to 8 bits as a user would get it."""
    return lambda _, night: to_array(network(to_tensor(night).to(device)))[0]


CONTROLS = {
    UNTRANSLATED: untranslated,
    "gamma 0.45": applying(lambda night: night**0.45, torch.device("cpu")),
}


def choose_metrics(names: str) -> list[str]:
    """`all`, `default`, or names from `METRICS`, with commas between them."""
    known = *METRICS, *_GROUPS
    chosen: set[str] = set()
    for name in names.lower().replace(",", " ").split():
        if name not in known:
            raise SettingsError(f"Unknown metric {name!r}. {suggest(name, known)}")
        chosen.update(_GROUPS.get(name, [name]))
    return [name for name in METRICS if name in chosen]


class Scorer:
    """Prepares each metric once, for any number of methods."""

    @torch.inference_mode()
    def __init__(
        self,
        data: Dataset,
        metrics: Collection[str],
        device: torch.device,
        progress: Progress = silent,
        segmenter: Segmenter | None = None,
        inception_weights: Path | None = None,
    ) -> None:
        self._data, self._engine = data, Engine(progress)
        self._metrics: dict[str, Metric[Translated]] = {}
        self._not_scored: dict[str, str] = {}
        for name in sorted(metrics, key=lambda name: name != "miou"):  # The order of the columns.
            try:
                self._metrics[name] = _metric(name, data, device, segmenter, inception_weights)
            except DataError as error:
                self._not_scored[name] = data.why_no_test or str(error)
        if by_day := [m for m in self._metrics.values() if isinstance(m, _BY_DAY)]:
            for path, day in self._engine.decode(data.test.day, "day"):
                for metric in by_day:
                    metric.observe_day(path, to_eight_bits(day))

    def compare(self, methods: Mapping[str, Method]) -> Scores:
        return self.score(self.observe(methods))

    @torch.inference_mode()
    def observe(self, methods: Mapping[str, Method]) -> Tallies:
        def results() -> Iterator[tuple[str, Path, Translated]]:
            for path, night in self._engine.decode(self._data.test.night, "night"):
                for label, method in methods.items():
                    with self._engine.leaving_out():
                        result = to_eight_bits(method(path, night))
                        yield label, path, Translated(path, to_eight_bits(night), result)

        tallies = self._engine.tally(results() if self._metrics else [], self._metrics)
        return {label: tallies[label] for label in methods}

    def score(self, tallies: Tallies) -> Scores:
        """One row for each method, all on the pictures that every one of them has."""
        shared = sorted(set.intersection(*map(set, tallies.values())))
        rows: dict[str, dict[str, Estimate]] = {label: {} for label in tallies}
        scores = Scores(rows, {}, dict(self._not_scored), sorted(self._engine.left_out.messages))
        for name, metric in self._metrics.items():
            for label, row in tallies.items():
                try:
                    if not (found := tallies_of(name, row, shared)):
                        raise DataError("No picture that it applies to could be read.")
                    estimates = metric.estimate(found)
                except DataError as error:
                    scores.not_scored[name] = str(error)
                else:
                    rows[label] |= estimates
                    scores.protocol.update(dict.fromkeys(estimates, metric.protocol(found)))
        return scores


def _metric(
    name: str,
    data: Dataset,
    device: torch.device,
    segmenter: Segmenter | None,
    inception_weights: Path | None,
) -> Metric[Translated]:
    if name in ("inception", "dinov2", "clip"):
        realism.require_enough(len(data.test.night), len(data.test.day))
    match name:
        case "inception":
            return realism.inception(device, inception_weights)
        case "dinov2":
            return realism.dinov2(device)
        case "clip":
            return realism.clip(device)
        case "psnr" | "ssim" | "lpips" if isinstance(data, Pairs):
            return Fidelity(name, data.references, device)
        case "lpips" if data.test.night:
            return similarity.lpips(device)
        case "ssim" if data.test.night:
            return similarity.ssim(device)
        case "objects" if data.boxes and data.test.night:
            return Objects(data.boxes, device)
        case "detector" if data.boxes and data.test.night:
            return Detector(data.boxes, device)
        case "webcam" if isinstance(data, Webcams):
            return similarity.WebcamLpips(data.cameras, device)
        case "sift" if data.same_place:
            return matching.sift(data.same_place)
        case "miou" if data.masks and segmenter:
            return MeanIoU(segmenter, data.masks)
    needs = {
        "objects": "boxes",
        "detector": "boxes",
        "psnr": "pairs of a dark picture and its reference",
        "webcam": "pictures from fixed cameras",
        "sift": "same-place pairs",
        "miou": "masks, and a segmenter",
    }
    raise DataError(f"It needs held-out {needs.get(name, 'pictures')}.")
