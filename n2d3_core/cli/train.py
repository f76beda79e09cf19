"""The commands that train. Their options are the fields of the methods' configs."""

import sys
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from n2d3_core.cli.shared import app, given_options, name_left_out, overrides_of
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.understanding.config import UniPriorConfig

if TYPE_CHECKING:
    TranslatorOptions = TranslatorConfig
    UniPriorOptions = UniPriorConfig
else:
    TranslatorOptions = overrides_of(TranslatorConfig, TranslatorConfig.preset_settings())
    UniPriorOptions = overrides_of(UniPriorConfig, UniPriorConfig.preset_settings())

_FLAT = Parameter(name="*", group="Run")
_LOSSES = Parameter(group="Run", help="Your own, to add: file.py:NAME, with commas between them.")
Translator = Annotated[TranslatorOptions | None, _FLAT]
UniPrior = Annotated[UniPriorOptions | None, _FLAT]
Losses = Annotated[str | None, _LOSSES]
Board = Annotated[bool, Parameter(group="Run", help="Also log for TensorBoard, in the run folder.")]


@app.command
def train(*, config: Translator = None, losses: Losses = None, tensorboard: Board = False) -> None:
    """Train a translator, or resume its training, and print the model's path."""
    _train(None, config, losses, tensorboard)


@app.command
def train_classifier(
    *, config: UniPrior = None, losses: Losses = None, tensorboard: Board = False
) -> None:
    """Train a classifier by day for the night, with UniPrior, and print the model's path."""
    _train("classify", config, losses, tensorboard)


@app.command
def train_segmenter(
    *, config: UniPrior = None, losses: Losses = None, tensorboard: Board = False
) -> None:
    """Train a street-scene segmenter by day for the night, and print the model's path."""
    _train("segment", config, losses, tensorboard)


@app.command
def train_detector(
    *, config: UniPrior = None, losses: Losses = None, tensorboard: Board = False
) -> None:
    """Train a face detector by day for the night, and print the model's path."""
    _train("detect_faces", config, losses, tensorboard)


@app.command
def train_task(
    task: str, /, *, config: UniPrior = None, losses: Losses = None, tensorboard: Board = False
) -> None:
    """Train a network for a task of your own, with UniPrior, and print the model's path.

    Parameters
    ----------
    task
        file.py:NAME, where the file defines NAME as a Task.
    """
    _train(task, config, losses, tensorboard)


def _train(task: str | None, config: object, losses: str | None, tensorboard: bool) -> None:
    from n2d3_core.experiments.training import configure_run
    from n2d3_core.training.distributed import rank
    from n2d3_core.training.tensorboard_log import TensorBoardLog

    callbacks = [TensorBoardLog()] if tensorboard else []
    run = configure_run(task, losses=losses, **given_options(config))
    if rank() == 0:
        print(run, file=sys.stderr)
    if not (metrics := run.train(verbose=True, callbacks=callbacks)):
        return
    for name, value in metrics.items():
        if isinstance(value, int | float):
            print(f"{name}: {value:g}", file=sys.stderr)
    if night := metrics["protocol"].get("night"):
        print(f"The night: {night}", file=sys.stderr)
    print(f"Intervals, protocol and controls: {run.folder.metrics}", file=sys.stderr)
    print(run.folder.model)
    name_left_out(metrics["unreadable"])
