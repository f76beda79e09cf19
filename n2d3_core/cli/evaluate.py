"""`n2d3 evaluate`."""

import json
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from n2d3_core.cli.shared import app, name_left_out
from n2d3_core.errors import SettingsError


@dataclass(frozen=True, kw_only=True)
class ForModel:
    model: str | None = None
    """A Hugging Face or timm name, an ONNX file, a model folder, or a callable as file.py:NAME."""
    labels: Path | None = None
    """A COCO or BDD100K file, or a folder of YOLO files or masks. Default: near the pictures."""
    classes: Path | None = None
    """A file with the model's class names, one to a line, if the model does not state them."""
    rename: str = ""
    """New names for classes of the labels or the model, as pedestrian=person,rider=person."""
    ignore: str = ""
    """Classes that are not to be scored, with commas between them."""
    takes: str | None = None
    """A callable's or ONNX file's input: unit (0 to 1), imagenet, signed, bytes, array or pil."""
    size: str | None = None
    """Width and height, as 960x540, that pictures are stretched to for the model."""
    decide_by: str | None = None
    """The score that decides. Default: ap, top1 or miou."""
    smallest_side: float = 0
    """Boxes with less area than its square, in pixels, are ignored."""
    limit: int | None = None
    """Score at most this many pictures, evenly spread."""
    enhancer: str = "learnt"
    """A preset of enhance."""
    translator: Path | None = None
    """A translator's model file. Default: the shipped one."""


@dataclass(frozen=True, kw_only=True)
class ForResults:
    dataset: str | None = None
    """bdd100k, alderley, gardens-point, webcams, bdd10k, bdd10k-small, lol, pairs, samples, \
folder, or your own reader as file.py:NAME."""
    data_root: Path | None = None
    """The data set's own folder. Default: $N2D3_DATA/<dataset>, else data/<dataset>."""
    scores: str = "default"
    """Some of inception,dinov2,clip,objects,detector,psnr,lpips,ssim,webcam,sift,miou; or all; \
or default, which leaves out the costly clip and detector."""
    segmenter: Path | None = None
    """For mIoU: a segmenter of ours, or a Cityscapes model as ONNX."""
    inception_weights: Path | None = None
    """pt_inception-2015-12-05-6726825d.pth, for the standard FID and KID."""


@app.command
def evaluate(
    folder: Path,
    /,
    *,
    for_model: Annotated[ForModel | None, Parameter(name="*", group="Your model")] = None,
    for_results: Annotated[ForResults | None, Parameter(name="*", group="Results")] = None,
    partial: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    device: str = "auto",
) -> None:
    """Score your model on labelled nights, or any method's results on a data set.

    With --model, it tells you whether to use the nights untouched, enhanced or translated.

    With --dataset, results are scored beside the nights as they are and a gamma curve.

    Args:
        folder: With --model, labelled nights. With --dataset, a result for each held-out night.
        partial: Score the pictures that are there, if some are missing.
        as_json: Print JSON and not a table.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    mine, results = for_model or ForModel(), for_results or ForResults()
    if mine.model and (stray := _first_given(results)):
        raise SettingsError(f"{stray} is for scoring results, and cannot go with --model.")
    if not mine.model and (mine != ForModel() or not results.dataset):
        raise SettingsError(
            "Give --model to score your model on labelled nights, or else --dataset, without a "
            "model's options, to score a folder of results."
        )
    from n2d3_core.progress import bars

    shared: dict[str, Any] = {"partial": partial, "device": device, "progress": bars}
    if mine.model:
        _evaluate_model(folder, vars(mine) | shared, as_json)
    else:
        _evaluate_results(folder, vars(results) | shared, as_json)


def _evaluate_model(nights: Path, options: dict[str, Any], as_json: bool) -> None:
    pairs = [[name.strip() for name in pair.split("=")] for pair in _listed(options["rename"])]
    if not all(len(pair) == 2 and all(pair) for pair in pairs):
        raise SettingsError(f"--rename takes OLD=NEW,OLD=NEW, not {options['rename']!r}.")
    options |= {"rename": dict(pairs), "ignore": _listed(options["ignore"])}

    from n2d3_core.experiments.evaluating_models import evaluate_model

    with redirect_stdout(sys.stderr):  # What a model prints is no part of the JSON.
        scored = evaluate_model(nights=nights, **options)
    print(json.dumps(scored.to_json(), indent=2) if as_json else scored)
    name_left_out(scored.unreadable)


def _evaluate_results(results: Path, options: dict[str, Any], as_json: bool) -> None:
    from n2d3_core.evaluation import reports
    from n2d3_core.experiments import evaluating

    scored = evaluating.evaluate(results, **options)
    print(json.dumps(reports.to_json(scored), indent=2) if as_json else reports.describe(scored))
    name_left_out(scored.unreadable)
    if not scored.protocol:
        sys.exit("n2d3: nothing could be scored")


def _first_given(options: ForResults) -> str | None:
    given = (f.name for f in fields(options) if getattr(options, f.name) != f.default)
    return next((f"--{name.replace('_', '-')}" for name in given), None)


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]
