"""The `n2d3` command. Heavy libraries are imported by the command that needs them."""

import dataclasses
import importlib.metadata
import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_type_hints

from cyclopts import App, Parameter

from n2d3_core.errors import N2D3Error, PictureError
from n2d3_core.training.settings import RunSettings
from n2d3_core.translation.recipe import Recipe

if TYPE_CHECKING:
    from n2d3_core.workflows.files import Report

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


def _overrides(settings: type) -> type:
    """The dataclass with None for every default, so that options left out follow the preset."""
    fields = [(name, kind | None, None) for name, kind in get_type_hints(settings).items()]
    overrides = dataclasses.make_dataclass("Overrides", fields, bases=(settings,), frozen=True)
    overrides.__module__ = __name__  # Else it counts as a built-in type, and is not unfolded.
    return overrides


if TYPE_CHECKING:
    RecipeOverrides = Recipe
else:
    RecipeOverrides = _overrides(Recipe)


@app.command
def train(
    *,
    run: Annotated[RunSettings | None, Parameter(name="*", group="Run")] = None,
    recipe: Annotated[
        RecipeOverrides | None, Parameter(name="*", group="Recipe, by default the preset's")
    ] = None,
) -> None:
    """Train a translator, or resume its training, and print the model's path."""
    from n2d3_core.progress import ProgressBars
    from n2d3_core.workflows.translator_plan import plan_training
    from n2d3_core.workflows.translator_training import train_translator

    given = [dataclasses.asdict(settings) for settings in (run, recipe) if settings]
    plan = plan_training(**{name: value for part in given for name, value in part.items()})
    print(plan, file=sys.stderr)
    metrics = train_translator(plan, ProgressBars())
    print(json.dumps(metrics, indent=2), file=sys.stderr)
    print(plan.run.model)
    if unreadable := metrics["unreadable"]:
        raise PictureError("\n  ".join(["The run is complete, but left out:", *unreadable]))


def _finish(report: "Report", output: Path) -> None:
    print(f"{len(report.done)} written to {output}")
    report.raise_failures()


def main(arguments: Sequence[str] | None = None) -> None:
    logging.basicConfig(format="n2d3: %(message)s")
    try:
        app(arguments)
    except (N2D3Error, OSError) as error:
        sys.exit(f"n2d3: {error}")
