"""The `n2d3` command. Heavy libraries are imported by the command that needs them."""

import dataclasses
import importlib.metadata
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_type_hints

from cyclopts import App, Parameter

from n2d3_core.enhancement.recipe import EnhancerRecipe, Preset
from n2d3_core.errors import N2D3Error, PictureError, SettingsError
from n2d3_core.training.settings import PriorSettings, TranslatorSettings
from n2d3_core.translation.recipe import Recipe
from n2d3_core.understanding.recipe import PriorRecipe

if TYPE_CHECKING:
    from n2d3_core.understanding.recipe import Task
    from n2d3_core.workflows.files import Report
    from n2d3_core.workflows.plans import Plan

app = App(
    name="n2d3",
    version=lambda: importlib.metadata.version("n2d3"),
    help="See at night.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]


@app.command
def translate(
    inputs: list[Path], /, *, output: Output, model: Path | None = None, device: str = "auto"
) -> None:
    """Turn night pictures into day pictures of the same size.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        model: A model file or a run folder. Default: the shipped model.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import translate_files

    _finish(translate_files(inputs, output, model, device, ProgressBars()), output)


@app.command
def disentangle(inputs: list[Path], /, *, output: Output, device: str = "auto") -> None:
    """Map darkness (blue), well-lit (light blue), light effects (green) and high-light (yellow).

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the maps, or a file name for a single picture.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import disentangle_files

    _finish(disentangle_files(inputs, output, device, ProgressBars()), output)


@app.command
def classify(inputs: list[Path], /, *, model: Path, device: str = "auto") -> None:
    """Label pictures, by day or night, and print the labels as CSV.

    Args:
        inputs: Pictures, or folders of them.
        model: A classifier's model file or run folder.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.labelling import classify_files, labels_as_csv

    labels, failures = classify_files(inputs, model, device, ProgressBars())
    print(labels_as_csv(labels), end="")
    _name_left_out(failures)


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
    recipe: Annotated[EnhancerOverrides | None, _RECIPE] = None,
) -> None:
    """Brighten dark pictures, and remove their noise. Nothing is painted in.

    Args:
        inputs: Pictures, or folders of them.
        output: The folder for the results, or a file name for a single picture.
        preset: fast is ours, paper is UniPrior's recipe, and colie is CoLIE's objective.
        device: auto, cpu, mps, cuda or cuda:N.
    """
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.files import enhance_files

    _finish(enhance_files(inputs, output, preset, device, ProgressBars(), **_given(recipe)), output)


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
    print(plan, file=sys.stderr)
    _finish_run(plan, train_translator(plan, ProgressBars()))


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
    """Train a street-scene segmenter on day pictures, and print the model's path."""
    if run is None or run.dataset == "samples":
        raise SettingsError("The samples have no masks. Give --dataset; see data/README.md.")
    _train_with_prior("segment", _given(run, recipe))


def _train_with_prior(task: "Task", given: dict[str, Any]) -> None:
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.prior_plan import plan_prior_training
    from n2d3_core.workflows.prior_training import train_with_prior

    plan = plan_prior_training(task, **given)
    print(plan, file=sys.stderr)
    _finish_run(plan, train_with_prior(plan, ProgressBars()))


def _given(*parts: Any) -> dict[str, Any]:
    return {name: value for part in parts if part for name, value in vars(part).items()}


def _finish_run(plan: "Plan", metrics: dict[str, Any]) -> None:
    for name, value in metrics.items():
        if isinstance(value, int | float):
            print(f"{name}: {value:g}", file=sys.stderr)
    print(f"Intervals, protocol and controls: {plan.run.metrics}", file=sys.stderr)
    print(plan.run.model)
    _name_left_out(metrics["unreadable"])


def _name_left_out(messages: Sequence[str]) -> None:
    if messages:
        raise PictureError("\n  ".join(["The work is complete, but left out:", *messages]))


def _finish(report: "Report", output: Path) -> None:
    print(f"{len(report.done)} written to {output}")
    report.raise_failures()


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="n2d3: %(message)s")
    try:
        app(arguments)
    except (N2D3Error, OSError) as error:
        sys.exit(f"n2d3: {error}")
