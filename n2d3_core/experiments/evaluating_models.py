"""Score the user's own model on their labelled nights: untouched, enhanced and translated."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.annotations import Names, read_names
from n2d3_core.datasets.labelled_nights import read_annotations
from n2d3_core.datasets.layout import spread
from n2d3_core.errors import SettingsError, suggest
from n2d3_core.evaluation.advice import UNTOUCHED, ModelScores
from n2d3_core.evaluation.class_matching import ClassMatching
from n2d3_core.evaluation.model_scoring import SCORES, ModelScorer
from n2d3_core.evaluation.models.model import Size, Takes
from n2d3_core.evaluation.scoring import Method
from n2d3_core.experiments.opening_models import open_model
from n2d3_core.inference import pictures
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.tensors import to_array, to_tensor, unpack
from n2d3_core.ops.devices import pick_device
from n2d3_core.progress import Progress, silent
from n2d3_core.training.settings import Count, Weight, convert

FrontEnd = Callable[[Tensor], Any]


def evaluate_model(
    model: Any,
    nights: AnyPath,
    labels: AnyPath | None = None,
    *,
    classes: Sequence[str] | Mapping[int, str] | AnyPath | None = None,
    rename: Mapping[str, str] | None = None,
    ignore: Collection[str] | str = (),
    takes: Takes | None = None,
    size: str | None = None,
    decide_by: str | None = None,
    smallest_side: float = 0,
    limit: int | None = None,
    partial: bool = False,
    enhancer: str = "learnt",
    translator: AnyPath | None = None,
    front_ends: Mapping[str, FrontEnd] | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> ModelScores:
    """Score your model on your labelled nights, untouched, enhanced and translated.

    Args:
        model: A detector, classifier or segmenter: any callable, a Hugging Face or timm model or
            its name, an ONNX file, a model of ours, or `file.py:NAME`.
        nights: The folder of pictures, or BDD100K's own folder.
        labels: A COCO or BDD100K file, or a folder of YOLO files or of masks. By default they are
            looked for near the pictures, and else each subfolder is a class.
        classes: The names of the model's classes, or a file of them. By default those that the
            model states, and else the labels' own.
        rename: New names for classes of the labels and of the model. Two may get the same one.
        ignore: Classes that are not to be scored.
        takes: What a callable or an ONNX file gets. A tensor (1, 3, H, W) is `unit` (0 to 1, the
            default for a callable), `imagenet`, `signed` (-1 to 1) or `bytes` (0 to 255). A
            callable can also take a uint8 RGB `array` or a `pil` image.
        size: Width and height, as `960x540`, that pictures are stretched to for the model.
        decide_by: The score that decides: by default `ap`, `top1` or `miou`.
        smallest_side: Boxes with less area than its square, in pixels, are ignored.
        limit: Score at most this many pictures, evenly spread.
        partial: Go on if some labels have no picture.
        enhancer: A preset of `enhance`.
        translator: A translator's model file. By default, the shipped one.
        front_ends: Functions to try in the place of those two, by name. Each maps a tensor
            (1, 3, H, W) in [0, 1] to another of the same shape.
        device: For the front ends, and for a model that is given by its name or file.

    Returns:
        The scores, their paired gains, and in `best` which input to use. Print it to see all.
    """
    target, takes = pick_device(device), convert("takes", takes, Takes | None)
    limit = convert("limit", limit, Count | None)
    smallest_side = convert("smallest_side", smallest_side, Weight)
    rename = convert("rename", rename or {}, dict[str, str])
    names, model_size = _names(classes), _size(size) if size else None
    if front_ends is None:
        front_ends = {
            "enhanced": pictures.enhancer(enhancer, device),
            "translated": pictures.translator(translator, device),
        }
    if not front_ends or UNTOUCHED in front_ends:
        raise SettingsError(f"front_ends must name at least one, and none {UNTOUCHED!r}.")

    label_path = Path(labels).expanduser() if labels else None
    found = read_annotations(Path(nights).expanduser(), label_path, partial)
    scores = SCORES[found.kind]
    if (score := decide_by or scores[0]) not in scores:
        raise SettingsError(f"A {found.kind} has no score {score!r}. {suggest(score, scores)}")
    opened = open_model(model, found.kind, names, takes, model_size, target)
    ignored = [ignore] if isinstance(ignore, str) else ignore
    matching = ClassMatching(found, opened.names, rename, ignored)
    methods = {name: _as_method(name, front) for name, front in front_ends.items()}
    wanted = [p for p, x in found.truth.items() if not isinstance(x, int) or x in matching.of_label]
    paths = spread(wanted, limit or len(wanted))
    with torch.no_grad():
        scorer = ModelScorer(opened, found, matching, smallest_side)
        return scorer.compare(paths, methods, score, progress)


def _names(classes: Sequence[str] | Mapping[int, str] | AnyPath | None) -> Names | None:
    if isinstance(classes, str | os.PathLike):
        return read_names(Path(classes).expanduser())
    if classes is None:
        return None
    numbered = dict(classes if isinstance(classes, Mapping) else enumerate(classes))
    return convert("classes", numbered, dict[int, str])


def _size(text: str) -> Size:
    sides = str(text).lower().replace("×", "x").split("x")
    if len(sides) > 2 or not all(s.strip().isdecimal() and 0 < int(s) <= 8192 for s in sides):
        raise SettingsError(f"size is a width and a height up to 8192, as 960x540, not {text!r}.")
    return int(sides[-1]), int(sides[0])


def _as_method(name: str, front: FrontEnd) -> Method:
    def method(path: Path, night: np.ndarray) -> np.ndarray:
        result = front(given := to_tensor(night))
        if not isinstance(result, Tensor) or result.shape != given.shape:
            raise SettingsError(
                f"The front end {name!r} must return a tensor of its input's shape."
            )
        return to_array(unpack(result)[0])[0]

    return method
