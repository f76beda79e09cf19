"""The `n2d3` command. Heavy libraries are imported by the command that needs them."""

import atexit
import dataclasses
import gc
import importlib.metadata
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from cyclopts import App, Parameter

from n2d3_core.enhancement.recipe import EnhancerRecipe, Preset
from n2d3_core.errors import N2D3Error, PictureError, SettingsError
from n2d3_core.training.settings import PriorSettings, TranslatorSettings
from n2d3_core.translation.recipe import Recipe
from n2d3_core.understanding.recipe import LEAST_SCORE, PriorRecipe

if TYPE_CHECKING:
    from n2d3_core.understanding.recipe import Task
    from n2d3_core.workflows.folder_jobs import Report
    from n2d3_core.workflows.plans import Plan

app = App(
    name="n2d3",
    version=lambda: importlib.metadata.version("n2d3"),
    help="See at night.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
Overwrite = Annotated[bool, Parameter(help="Also replace files that N2D3 did not write.")]


@app.command
def translate(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path | None = None,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn night pictures into day pictures of the same size, and videos likewise.

    Args:
        inputs: Pictures, videos, or folders of them.
        output: The folder for the results, or a file name for a single one.
        model: A model file, a run folder, or CUT's *_net_G.pth. Default: the shipped model.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import translate_files

    _finish(
        translate_files(inputs, output, model, device, ProgressBars(), _shard(shard), overwrite),
        output,
    )


@app.command
def disentangle(
    inputs: list[Path],
    /,
    *,
    output: Output,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Map darkness (blue), well-lit (light blue), light effects (green) and high-light (yellow).

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the maps, or a file name for a single picture.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import disentangle_files

    _finish(
        disentangle_files(inputs, output, device, ProgressBars(), _shard(shard), overwrite), output
    )


@app.command
def classify(
    inputs: list[Path], /, *, model: Path, device: str = "auto", shard: str | None = None
) -> None:
    """Label pictures, by day or night, and print the labels as CSV.

    Args:
        inputs: Pictures, or folders of them.
        model: A classifier's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.training.world import World
    from n2d3_core.workflows.labelling import classify_files, labels_as_csv

    labels, failures = classify_files(inputs, model, device, ProgressBars(), _shard(shard))
    parts = World.current().wait_for_all([(labels, failures)])
    if World.current().leads:
        print(labels_as_csv({p: x for some, _ in parts for p, x in some.items()}), end="")
        _name_left_out([failure for _, some in parts for failure in some])


@app.command
def segment(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path,
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Colour street scenes by class, and write the Cityscapes train ids as NAME.mask.png.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        model: A segmenter's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.finding import segment_files

    _finish(
        segment_files(inputs, output, model, device, ProgressBars(), _shard(shard), overwrite),
        output,
    )


@app.command
def detect_faces(
    inputs: list[Path],
    /,
    *,
    output: Output,
    model: Path,
    device: str = "auto",
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
    shard: str | None = None,
    overwrite: Overwrite = False,
) -> None:
    """Draw a box around each face, and write the boxes as NAME.json.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        model: A face detector's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
        least_score: Faces with a lower score, from 0 to 1, are left out.
        longest_side: Larger pictures are shrunk to this. Raise it for small faces.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.finding import detect_faces_files

    options = device, least_score, longest_side, ProgressBars(), _shard(shard), overwrite
    _finish(detect_faces_files(inputs, output, model, *options), output)


@app.command
def export(*, output: Output, model: Path | None = None) -> None:
    """Write a translator as ONNX, from RGB (1, 3, H, W) in [0, 1] to the same, at any size.

    Args:
        output: The .onnx file.
        model: A model file, a run folder, or CUT's *_net_G.pth. Default: the shipped model.
    """
    from n2d3_core.workflows import exporting

    exporting.export(output, model)
    print(output)


@app.command
def evaluate(
    results: Path,
    /,
    *,
    dataset: str,
    data_root: Path | None = None,
    scores: str = "all",
    segmenter: Path | None = None,
    inception_weights: Path | None = None,
    partial: bool = False,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    device: str = "auto",
) -> None:
    """Score any method's results, beside the night pictures as they are and a gamma curve.

    Args:
        results: A folder with a result for each held-out night picture, under its name.
        dataset: bdd100k, alderley, gardens-point, bdd10k, bdd10k-small, samples or folder.
        data_root: The data set's own folder. Default: $N2D3_DATA/<dataset>, else data/<dataset>.
        scores: all, or some of inception,dinov2,objects,lpips,ssim,sift,miou.
        segmenter: For mIoU: a segmenter of ours, or a Cityscapes model as ONNX.
        inception_weights: pt_inception-2015-12-05-6726825d.pth, for the standard FID and KID.
        partial: Score the results that are there, if some are missing.
        as_json: Print JSON and not a table.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.evaluation import reports
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows import evaluating

    options = scores, segmenter, inception_weights, partial, device, ProgressBars()
    scored = evaluating.evaluate(results, dataset, data_root, *options)
    print(json.dumps(reports.to_json(scored), indent=2) if as_json else reports.describe(scored))
    _name_left_out(scored.unreadable)
    if not scored.protocol:
        sys.exit("n2d3: nothing could be scored")


def _overrides(settings: type) -> type:
    """The dataclass with None for every default, so that options left out follow the preset."""
    fields = [(name, kind | None, None) for name, kind in get_type_hints(settings).items()]
    overrides = dataclasses.make_dataclass("Overrides", fields, bases=(settings,), frozen=True)
    overrides.__module__ = __name__  # Else it counts as a built-in type, and is not unfolded.
    return overrides


if TYPE_CHECKING:
    RecipeOverrides = Recipe
    PriorOverrides = PriorRecipe
    EnhancerOverrides = EnhancerRecipe
else:
    RecipeOverrides = _overrides(Recipe)
    PriorOverrides = _overrides(PriorRecipe)
    EnhancerOverrides = _overrides(EnhancerRecipe)
_RUN = Parameter(name="*", group="Run")
_RECIPE = Parameter(
    name="*",
    group="Recipe, by default the preset's",
    negative=None,
    negative_bool="no-",
    negative_none=(),
)


@app.command
def enhance(
    inputs: list[Path],
    /,
    *,
    output: Output,
    preset: Preset = "fast",
    device: str = "auto",
    shard: str | None = None,
    overwrite: Overwrite = False,
    recipe: Annotated[EnhancerOverrides | None, _RECIPE] = None,
) -> None:
    """Brighten dark pictures, and remove their noise. Nothing is painted in.

    Args:
        inputs: Pictures, videos, or folders of them.
        output: The folder for the results, or a file name for a single one.
        preset: fast is ours, paper is UniPrior's recipe, and colie is CoLIE's objective.
        device: auto, cpu, mps, cuda or cuda:N.
        shard: I/N does every Nth file from the Ith, counted from 0. Default: as torchrun started.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import enhance_files

    options = preset, device, ProgressBars(), _shard(shard), overwrite
    _finish(enhance_files(inputs, output, *options, **_given(recipe)), output)


@app.command
def train(
    *,
    run: Annotated[TranslatorSettings | None, _RUN] = None,
    recipe: Annotated[RecipeOverrides | None, _RECIPE] = None,
) -> None:
    """Train a translator, or resume its training, and print the model's path."""
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.translator_plan import plan_training
    from n2d3_core.workflows.translator_training import train_translator

    plan = plan_training(**_given(run, recipe))
    _run(plan, lambda: train_translator(plan, ProgressBars()))


@app.command
def train_classifier(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, _RECIPE] = None,
) -> None:
    """Train a classifier by day for the night, with UniPrior, and print the model's path."""
    _train_with_prior("classify", _given(run, recipe))


@app.command
def train_segmenter(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, _RECIPE] = None,
) -> None:
    """Train a street-scene segmenter by day for the night, and print the model's path."""
    _train_with_prior("segment", _given(run, recipe))


@app.command
def train_detector(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, _RECIPE] = None,
) -> None:
    """Train a face detector by day for the night, and print the model's path."""
    _train_with_prior("detect_faces", _given(run, recipe))


def _train_with_prior(task: "Task", given: dict[str, Any]) -> None:
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.prior_plan import plan_prior_training
    from n2d3_core.workflows.prior_training import train_with_prior

    plan = plan_prior_training(task, **given)
    _run(plan, lambda: train_with_prior(plan, ProgressBars()))


def _given(*parts: Any) -> dict[str, Any]:
    return {name: value for part in parts if part for name, value in vars(part).items()}


def _shard(typed: str | None) -> tuple[int, int]:
    from n2d3_core.training.world import World

    if typed is None:
        return dataclasses.astuple(World.current())
    if not (match := re.fullmatch(r"(\d{1,9})/(\d{1,9})", typed)):
        raise SettingsError(f"shard must be like 0/4, not {typed!r}.")
    return int(match[1]), int(match[2])


def _run(plan: "Plan", train: Callable[[], dict[str, Any]]) -> None:
    if plan.world.leads and not plan.launch:
        print(plan, file=sys.stderr)
    if not (metrics := train()):
        return
    for name, value in metrics.items():
        if isinstance(value, int | float):
            print(f"{name}: {value:g}", file=sys.stderr)
    if night := metrics["protocol"].get("night"):
        print(f"The night: {night}", file=sys.stderr)
    print(f"Intervals, protocol and controls: {plan.run.metrics}", file=sys.stderr)
    print(plan.run.model)
    _name_left_out(metrics["unreadable"])


def _name_left_out(messages: Sequence[str]) -> None:
    if messages:
        raise PictureError("\n  ".join(["The work is complete, but left out:", *messages]))


def _finish(report: "Report", output: Path) -> None:
    from n2d3_core.io.jobs import describe_passed_over
    from n2d3_core.training.world import World

    kept = f", {len(report.resumed)} of them before a stop" if report.resumed else ""
    print(f"{len(report.done)} written to {output}{kept}")
    if report.passed_over:
        print(describe_passed_over(report.passed_over))
    World.current().wait_for_all()
    report.raise_failures()


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # File names can be in any script, or in none.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Searching PyTorch's objects for garbage, while it loads and at the exit, takes a second.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(gc.freeze)
    logging.basicConfig(format="n2d3: %(message)s")
    try:
        app(arguments)
    except (N2D3Error, OSError) as error:
        sys.exit(f"n2d3: {error}")
