"""Score night-to-day methods on a data set's held-out pictures, with the metrics that it allows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import Dataset
from n2d3_core.errors import DataError, PictureError, SettingsError, suggest
from n2d3_core.evaluation import realism, similarity
from n2d3_core.evaluation.estimates import Estimate, Metric
from n2d3_core.evaluation.matching import Matches
from n2d3_core.evaluation.objects import Objects
from n2d3_core.evaluation.segmenting import Segmentation, open_segmenter
from n2d3_core.media.left_out import LeftOut
from n2d3_core.media.pictures import read_picture, to_eight_bits
from n2d3_core.media.tensors import to_array, to_tensor

METRICS = ("inception", "dinov2", "objects", "lpips", "ssim", "sift", "miou")
UNTRANSLATED = "night as it is"

# From a night picture's path and pixels to its result, of the same size.
Method = Callable[[Path, np.ndarray], np.ndarray]
# For each picture that could be read, what each metric saw in it.
Observed = dict[Path, dict[str, Any]]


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
    """`all`, or names from `METRICS` with commas between them."""
    chosen = names.lower().replace(",", " ").split()
    for name in chosen:
        if name not in (*METRICS, "all"):
            raise SettingsError(f"Unknown metric {name!r}. {suggest(name, (*METRICS, 'all'))}")
    return [name for name in METRICS if name in chosen or "all" in chosen]


class Scorer:
    """Prepares each metric once, for any number of methods."""

    @torch.inference_mode()
    def __init__(
        self,
        data: Dataset,
        metrics: Collection[str],
        device: torch.device,
        progress: Callable[[Sequence[Path], str], Iterable[Path]] = lambda paths, _: paths,
        segmenter: Path | None = None,
        inception_weights: Path | None = None,
    ) -> None:
        self._data, self._device, self._progress = data, device, progress
        self._segmenter, self._inception_weights = segmenter, inception_weights
        self._left_out = LeftOut("Scoring")
        self._metrics: dict[str, Metric] = {}
        self._not_scored: dict[str, str] = {}
        for name in sorted(metrics, key=lambda name: name != "miou"):  # A bad model fails first.
            try:
                self._metrics[name] = self._prepare(name)
            except DataError as error:
                self._not_scored[name] = str(error)

    @torch.inference_mode()
    def observe(self, method: Method, label: str) -> Observed:
        observed = {}
        for path, night in self._read(self._data.test.night if self._metrics else [], label):
            try:
                result, night = to_eight_bits(method(path, night)), to_eight_bits(night)
                observed[path] = {
                    name: metric.observe(path, night, result)
                    for name, metric in self._metrics.items()
                }
            except PictureError as error:
                self._left_out.note(error)
        return observed

    def score(self, observed: Mapping[str, Observed]) -> Scores:
        """One row for each method, all on the pictures that every one of them has."""
        shared = sorted(set.intersection(*map(set, observed.values())))
        rows: dict[str, dict[str, Estimate]] = {label: {} for label in observed}
        scores = Scores(rows, {}, dict(self._not_scored), sorted(self._left_out.messages))
        for name, metric in self._metrics.items():
            for label, pictures in observed.items():
                seen = [pictures[path][name] for path in shared if pictures[path][name] is not None]
                try:
                    if not seen:
                        raise DataError("No picture that it applies to could be read.")
                    for score, (estimate, protocol) in metric.estimate(seen).items():
                        rows[label][score], scores.protocol[score] = estimate, protocol
                except DataError as error:
                    scores.not_scored[name] = str(error)
        return scores

    def compare(self, methods: Mapping[str, Method]) -> Scores:
        return self.score({label: self.observe(method, label) for label, method in methods.items()})

    def _prepare(self, name: str) -> Metric:
        data, device = self._data, self._device
        day = (
            (path, to_eight_bits(day)) for path, day in self._read(data.test.day, f"day, {name}")
        )
        if name in ("inception", "dinov2"):
            realism.require_enough(len(data.test.night), len(data.test.day))
        match name:
            case "inception":
                return realism.Realism(realism.inception(device, self._inception_weights), day)
            case "dinov2":
                return realism.Realism(realism.dinov2(device), day)
            case "lpips" if data.test.night:
                return similarity.lpips(device)
            case "ssim" if data.test.night:
                return similarity.ssim(device)
            case "objects" if data.boxes and data.test.night:
                return Objects(day, data.boxes, device)
            case "sift" if data.same_place:
                return Matches(data.same_place)
            case "miou" if data.masks and self._segmenter:
                return Segmentation(open_segmenter(self._segmenter, device), data.masks)
        needs = {"objects": "boxes", "sift": "same-place pairs", "miou": "masks, and a segmenter"}
        raise DataError(f"It needs held-out {needs.get(name, 'pictures')}.")

    def _read(self, paths: Sequence[Path], label: str) -> Iterator[tuple[Path, np.ndarray]]:
        for path in self._progress(paths, label):
            try:
                yield path, read_picture(path)
            except PictureError as error:
                self._left_out.note(error)
