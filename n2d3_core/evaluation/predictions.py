"""Run a classifier or a segmenter over held-out examples, and score it by day and by night."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.examples import Change, ExampleReader, synthetic_night
from n2d3_core.datasets.layout import Example, LabelledSet
from n2d3_core.errors import PictureError
from n2d3_core.evaluation import confusion
from n2d3_core.evaluation.estimates import bootstrap_confusion, bootstrap_gain
from n2d3_core.io.pictures import resize_picture
from n2d3_core.io.tensors import resize, to_array, to_tensor
from n2d3_core.understanding.network import TaskNetwork

_PIXELS_IN_A_BATCH = 2**18
_SCORES: dict[str, dict[str, Callable[[Tensor], float]]] = {
    "classify": {"balanced_accuracy": confusion.balanced_accuracy, "top1": confusion.accuracy},
    "segment": {"miou": confusion.mean_iou},
}
_log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    """`seen` is the network's input (3, H, W). The last two are classes () or masks (H, W)."""

    example: Example
    seen: Tensor
    truth: Tensor
    predicted: Tensor


@dataclass
class Tester:
    network: TaskNetwork
    progress: Callable[[Sequence[Example], str], Iterable[Example]] = lambda examples, _: examples
    bfloat16: bool = False
    unreadable: dict[str, None] = field(default_factory=dict)

    @torch.inference_mode()
    def predict(
        self, examples: Sequence[Example], changes: Sequence[Change] = (), label: str = "held out"
    ) -> Iterator[Prediction]:
        recipe, loaded = self.network.recipe, self._load(self.progress(examples, label), changes)
        size = max(1, _PIXELS_IN_A_BATCH // (recipe.height * recipe.width))
        while batch := list(islice(loaded, size)):
            inputs = torch.cat([seen for _, seen, _ in batch])
            with torch.autocast(inputs.device.type, torch.bfloat16, enabled=self.bfloat16):
                stages, _ = self.network.encode(inputs)
                logits = self.network.head(stages).float().cpu()
            for (example, seen, truth), scores in zip(batch, logits.split(1), strict=True):
                full = resize(scores, truth.shape) if truth.ndim else scores
                yield Prediction(example, seen[0].cpu(), truth, full[0].argmax(0))

    def predict_night(
        self, data: LabelledSet, enhancer: Callable[[Tensor], Tensor] | None = None
    ) -> Iterator[Prediction]:
        changes: list[Change] = [synthetic_night] if data.synthetic_night else []
        if data.synthetic_night and not any(example.corners for example in data.night):
            changes.insert(0, self._shrink)
        if enhancer:
            device = self.network.statistics.device
            changes.append(lambda night: to_array(enhancer(to_tensor(night).to(device)))[0])
        return self.predict(data.night, changes, "enhanced" if enhancer else "night")

    def score(
        self, data: LabelledSet, enhancer: Callable[[Tensor], Tensor] | None = None
    ) -> dict[str, Any]:
        """Each score in percent, such as `night_top1`, with its margin and confusion matrix."""
        night = self._tally(self.predict_night(data))
        parts = {"day": self._tally(self.predict(data.day, label="day")), "night": night}
        if data.tuning:
            parts["night_tuning_half"] = {p: t for p, t in night.items() if p in data.tuning}
            parts["night_other_half"] = {p: t for p, t in night.items() if p not in data.tuning}
        if enhancer:
            parts["night_enhanced"] = self._tally(self.predict_night(data, enhancer))
        tallies = {part: list(found.values()) for part, found in parts.items() if found}
        estimates = {
            f"{part}_{name}": bootstrap_confusion(score, found)
            for part, found in tallies.items()
            for name, score in _SCORES[self.network.task].items()
        }
        if "night_enhanced" in tallies:
            for name, score in _SCORES[self.network.task].items():
                pair = tallies["night"], tallies["night_enhanced"]
                estimates[f"enhancer_gain_{name}"] = bootstrap_gain(score, *pair)
        return {
            **{name: estimate.value for name, estimate in estimates.items()},
            "margins": {name: estimate.margin for name, estimate in estimates.items()},
            "confusion": {
                part: torch.stack(tallies[part]).sum(0).to_dense().tolist()
                for part in ("day", "night")
                if part in tallies
            },
            "protocol": {
                "day": f"{len(data.day)} held-out examples",
                "night": f"{len(data.night)} "
                + (
                    "synthetic: day examples, darkened" if data.synthetic_night else "real examples"
                ),
                "margins": "half of a 95% bootstrap interval over pictures",
            },
            "unreadable": list(self.unreadable),
        }

    def _load(
        self, examples: Iterable[Example], changes: Sequence[Change]
    ) -> Iterator[tuple[Example, Tensor, Tensor]]:
        read, device = (
            ExampleReader(len(self.network.classes), changes),
            self.network.statistics.device,
        )
        for example in examples:
            try:
                picture, truth = read(example)
            except PictureError as error:
                if str(error) not in self.unreadable:
                    _log.warning("Scoring goes on without %s", error)
                self.unreadable[str(error)] = None
                continue
            seen = self.network.fitted(to_tensor(picture).to(device))
            yield example, seen, torch.from_numpy(truth)

    def _shrink(self, picture: np.ndarray) -> np.ndarray:
        """Before darkening, or a large photo's noise would average away."""
        recipe, (height, width) = self.network.recipe, picture.shape[:2]
        scale = min(1, max(recipe.height / height, recipe.width / width))
        return resize_picture(picture, round(height * scale), round(width * scale))

    def _tally(self, predictions: Iterable[Prediction]) -> dict[Path, Tensor]:
        """A sparse confusion matrix for each picture, whose boxes are not independent."""
        tallies = defaultdict(list)
        for example, _, truth, predicted in predictions:
            tally = confusion.sparse_confusion(truth, predicted, len(self.network.classes))
            if tally.values().numel():
                tallies[example.path].append(tally)
        return {path: torch.stack(found).sum(0) for path, found in tallies.items()}
