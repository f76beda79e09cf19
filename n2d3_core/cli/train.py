"""The commands that train."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from n2d3_core.training.settings import PriorSettings, TranslatorSettings
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.understanding.config import UniPriorConfig

if TYPE_CHECKING:
    from n2d3_core.experiments.plans import Plan
    from n2d3_core.understanding.config import Task

from n2d3_core.cli.shared import PRESET_OPTIONS, app, given_options, name_left_out, overrides_of

if TYPE_CHECKING:
    RecipeOverrides = TranslatorConfig
    PriorOverrides = UniPriorConfig
else:
    RecipeOverrides = overrides_of(TranslatorConfig)
    PriorOverrides = overrides_of(UniPriorConfig)
_RUN = Parameter(name="*", group="Run")


@app.command
def train(
    *,
    run: Annotated[TranslatorSettings | None, _RUN] = None,
    recipe: Annotated[RecipeOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Train a translator, or resume its training, and print the model's path."""
    from n2d3_core.experiments.progress import ProgressBars
    from n2d3_core.experiments.translator_plan import plan_training
    from n2d3_core.experiments.translator_training import train_translator

    plan = plan_training(**given_options(run, recipe))
    _run(plan, lambda: train_translator(plan, ProgressBars()))


@app.command
def train_classifier(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Train a classifier by day for the night, with UniPrior, and print the model's path."""
    _train_with_prior("classify", given_options(run, recipe))


@app.command
def train_segmenter(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Train a street-scene segmenter by day for the night, and print the model's path."""
    _train_with_prior("segment", given_options(run, recipe))


@app.command
def train_detector(
    *,
    run: Annotated[PriorSettings | None, _RUN] = None,
    recipe: Annotated[PriorOverrides | None, PRESET_OPTIONS] = None,
) -> None:
    """Train a face detector by day for the night, and print the model's path."""
    _train_with_prior("detect_faces", given_options(run, recipe))


def _train_with_prior(task: "Task", given: dict[str, Any]) -> None:
    from n2d3_core.experiments.prior_plan import plan_prior_training
    from n2d3_core.experiments.prior_training import train_with_prior
    from n2d3_core.experiments.progress import ProgressBars

    plan = plan_prior_training(task, **given)
    _run(plan, lambda: train_with_prior(plan, ProgressBars()))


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
    name_left_out(metrics["unreadable"])
