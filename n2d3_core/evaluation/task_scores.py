"""What a classifier's, a segmenter's or a face detector's `metrics.json` holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from n2d3_core.datasets.layout import LabelledSet
from n2d3_core.evaluation import confusion, precision
from n2d3_core.evaluation.estimates import bootstrap, bootstrap_gain, score_of_draws
from n2d3_core.evaluation.predictions import Enhancer, Prediction, Tester

# From the tallies of some pictures, to the score of any draw of them.
_SCORES: dict[str, dict[str, Callable[[Sequence[Any]], Callable[[Tensor], float]]]] = {
    "classify": {
        "balanced_accuracy": partial(score_of_draws, confusion.balanced_accuracy),
        "top1": partial(score_of_draws, confusion.accuracy),
    },
    "segment": {"miou": partial(score_of_draws, confusion.mean_iou)},
    "detect_faces": {"ap50": precision.average_precision_of_draws},
}
_OTHER_LIGHTS = (0.1, 0.03, 0.01, 0.003, 0.001)
_MOST_PICTURES_FOR_OTHER_LIGHTS = 500


def score_task(
    tester: Tester,
    data: LabelledSet,
    enhancer: Enhancer | None = None,
    lights: Sequence[float] = _OTHER_LIGHTS,
) -> dict[str, Any]:
    """Each score in percent, such as `night_top1`, with its margin and what it follows from.

    A detector is also scored in synthetic nights with these other `lights`.
    """
    task, tally = tester.network.task, partial(_tally, tester)
    night = tally(tester.predict_night(data))
    parts = {"day": tally(tester.predict(data.day, label="day")), "night": night}
    if data.tuning:
        parts["night_tuning_half"] = {p: t for p, t in night.items() if p in data.tuning}
        parts["night_other_half"] = {p: t for p, t in night.items() if p not in data.tuning}
    if enhancer:
        parts["night_enhanced"] = tally(tester.predict_night(data, enhancer))
    tallies = {part: list(found.values()) for part, found in parts.items() if _has_truth(found)}
    estimates = {
        f"{part}_{name}": bootstrap(score(found), len(found))
        for part, found in tallies.items()
        for name, score in _SCORES[task].items()
    }
    if "night_enhanced" in tallies:
        for name, score in _SCORES[task].items():
            pair = score(tallies["night"]), score(tallies["night_enhanced"])
            estimates[f"enhancer_gain_{name}"] = bootstrap_gain(*pair, len(night))

    sides = {part: tallies[part] for part in ("day", "night") if part in tallies}
    details: dict[str, Any]
    if task == "detect_faces":
        details = {"precision": {part: _precisions(found) for part, found in sides.items()}}
        few = len(night) <= _MOST_PICTURES_FOR_OTHER_LIGHTS
        if data.synthetic_night and "night" in sides and few:
            others = (replace(data, light=light) for light in lights if light != data.light)
            darker = {other.light: tally(tester.predict_night(other)) for other in others}
            details["ap50_by_light"] = {
                str(light): sum(_precisions(list(found.values()))) / len(precision.RECALLS)
                for light, found in sorted((darker | {data.light: night}).items())
            }
    else:
        matrices = {part: torch.stack(found).sum(0).to_dense() for part, found in sides.items()}
        details = {"confusion": {part: matrix.tolist() for part, matrix in matrices.items()}}
    kind = "synthetic: day examples, darkened" if data.synthetic_night else "real examples"
    return {
        **{name: estimate.value for name, estimate in estimates.items()},
        "margins": {name: estimate.margin for name, estimate in estimates.items()},
        **details,
        "protocol": {
            "day": f"{len(data.day)} held-out examples",
            "night": f"{len(data.night)} {kind}",
            "margins": "half of a 95% bootstrap interval over pictures",
        },
        "unreadable": tester.left_out.messages,
    }


def _tally(tester: Tester, predictions: Iterable[Prediction]) -> dict[Path, Any]:
    """Matches or a sparse confusion matrix for each picture, whose boxes are not independent."""
    if tester.network.task == "detect_faces":
        return {
            p.example.path: precision.match_boxes(p.truth, p.predicted, p.example.ignored)
            for p in predictions
        }
    tallies, classes = defaultdict(list), len(tester.network.classes)
    for prediction in predictions:
        tally = confusion.sparse_confusion(prediction.truth, prediction.predicted, classes)
        if tally.values().numel():
            tallies[prediction.example.path].append(tally)
    return {path: torch.stack(found).sum(0) for path, found in tallies.items()}


def _has_truth(tallies: Mapping[Path, Any]) -> bool:
    return any(isinstance(tally, Tensor) or tally.faces for tally in tallies.values())


def _precisions(matches: Sequence[precision.Matches]) -> list[float]:
    return precision.precision_of_draws(matches)(torch.arange(len(matches))).tolist()
