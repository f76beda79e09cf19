"""What a finished classifier, segmenter or face detector makes of the held-out nights."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from IPython.display import Markdown, display

from n2d3_book import plots
from n2d3_book.page.displays import Photos, show, show_table
from n2d3_core.augment.camera import brighten, gain_for_mean
from n2d3_core.datasets.layout import spread
from n2d3_core.evaluation import confusion
from n2d3_core.evaluation.engine import Engine, Prediction
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.precision import RECALLS
from n2d3_core.experiments.uniprior_run import UniPriorRun
from n2d3_core.inference.models import open_network
from n2d3_core.media import overlays
from n2d3_core.media.tensors import to_array
from n2d3_core.ops.resizing import resize
from n2d3_core.understanding import scoring

_GAMMA = 0.45


def show_metrics(runs: Mapping[str, Mapping[str, Any]]) -> None:
    """Display the `metrics` of UniPrior runs, a row for each, and the first one's protocol."""
    first = next(iter(runs.values()))
    for message in first["unreadable"]:
        print(f"Left out: {message}")
    rows: dict[str, dict[str, Estimate]] = {}
    for label, metrics in runs.items():
        for name, margin in metrics["margins"].items():
            rows.setdefault(name.replace("_", " "), {})[label] = Estimate(metrics[name], margin)
    show_table(rows)
    display(Markdown("\n".join(f"- {name}: {text}" for name, text in first["protocol"].items())))


def show_mistakes(run: UniPriorRun, count: int = 6) -> None:
    """Display night examples that a finished classifier gets wrong, from a spread of them."""
    classes = run.data.classes
    if wrong := spread([p for p in _predict(run, 120) if p.predicted != p.truth], count):
        titles = [f"{classes[int(w.truth)]}\nseen as {classes[int(w.predicted)]}" for w in wrong]
        rows = {
            _night(run): [w.seen for w in wrong],
            "brightened": [w.seen**_GAMMA for w in wrong],
        }
        caption = "Night examples that the classifier gets wrong."
        show(plots.picture_grid(rows, titles), caption, [w.example.path for w in wrong])


def show_masks(run: UniPriorRun, photos: Photos = ()) -> None:
    """Display a finished segmenter's predictions for a few held-out nights."""
    if found := _predict(run, 4):
        rows = {
            _night(run): [to_array(resize(p.seen[None], p.size))[0] for p in found],
            "prediction": [overlays.colour_mask(p.predicted.numpy()) for p in found],
            "truth": [overlays.colour_mask(p.truth.numpy()) for p in found],
        }
        caption = "Held-out nights, in Cityscapes' colours. Black is not scored."
        show(plots.picture_grid(rows), caption, photos)


def show_class_iou(run: UniPriorRun, metrics: Mapping[str, Any]) -> None:
    scores = {
        part: confusion.class_iou(torch.tensor(m)) for part, m in metrics["confusion"].items()
    }
    if scores:
        caption = "IoU of each class that is present or predicted."
        show(plots.class_bars(scores, run.data.classes, "IoU, %"), caption)


def show_faces(run: UniPriorRun, photos: Photos = (), least_score: float = 0.3) -> None:
    """Display a finished detector's boxes on a few held-out nights."""

    def boxed(found: Prediction) -> np.ndarray:
        seen = resize(found.seen[None], found.size)
        bright = to_array(brighten(seen, gain_for_mean(seen, 0.4, most=100)))[0]
        truth = overlays.draw_boxes(bright, found.truth.tolist(), overlays.TRUE)
        return overlays.draw_boxes(
            truth, [b for b in found.predicted.tolist() if b[4] >= least_score]
        )

    if found := _predict(run, 4):
        rows = {
            _night(run): [to_array(resize(p.seen[None], p.size))[0] for p in found],
            "brightened": [boxed(p) for p in found],
        }
        caption = "What the detector sees, and its boxes in yellow over the true ones in blue."
        show(plots.picture_grid(rows), caption, photos)


def show_precision(runs: Mapping[str, Mapping[str, Any]], run: UniPriorRun) -> None:
    """Display the curves behind face detectors' AP."""
    lines = {
        f"{name}, {_night(run) if part == 'night' else part}": torch.tensor(curve)
        for name, metrics in runs.items()
        for part, curve in metrics["precision"].items()
    }
    if lines:
        figure = plots.curves(100 * RECALLS, lines, "recall, %", "precision, %")
        show(figure, "Precision against recall. AP is each curve's mean height.")


def _predict(run: UniPriorRun, count: int) -> list[Prediction]:
    network = open_network(run.task, run.folder.model, run.device)
    few = replace(run.data, night=spread(run.data.night, count))
    conditions = {"night": scoring.night(network, few, few.light)}
    return [found for _, found in scoring.predict(network, conditions, Engine())]


def _night(run: UniPriorRun) -> str:
    return "synthetic night" if run.data.synthetic_night else "night"
