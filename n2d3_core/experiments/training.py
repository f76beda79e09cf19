"""Train a translator or, given a task, a network with UniPrior."""

import logging
import math
from collections.abc import Sequence
from numbers import Real
from typing import Any, overload

from n2d3_core.errors import SettingsError
from n2d3_core.experiments.runs import Callback
from n2d3_core.experiments.translator_run import TranslatorRun
from n2d3_core.experiments.uniprior_run import UniPriorRun
from n2d3_core.plugins import load_reference
from n2d3_core.training.losses import Loss, distinct
from n2d3_core.understanding.tasks import Task, find_task

Losses = Loss[Any] | str | Sequence[Loss[Any] | str] | None


@overload
def train(task: None = None, **arguments: Any) -> TranslatorRun: ...
@overload
def train(task: str | Task, **arguments: Any) -> UniPriorRun: ...
def train(
    task: str | Task | None = None,
    *,
    losses: Losses = None,
    verbose: bool = False,
    callbacks: Sequence[Callback] = (),
    **settings: object,
) -> TranslatorRun | UniPriorRun:
    """Train, or resume, and return the run: see its `metrics` and `folder.model`.

    Without a `task`, this trains a translator. A task is "classify", "segment", "detect_faces",
    a `Task` or "file.py:NAME". `losses` are added to the method's own: each is a `Loss` or
    "file.py:NAME". `verbose` shows progress and draws `losses.png`. Each callback gets the run
    folder and a `Status` after every step. A setting that is left out follows the preset.
    """
    run = configure_run(task, losses=losses, **settings)
    # The command and the notebooks print the run, which says this too.
    if isinstance(run, TranslatorRun) and run.data.why_no_test:
        logging.getLogger(__name__).warning(run.data.why_no_test)
    run.train(verbose, callbacks)
    return run


@overload
def configure_run(
    task: None = None, *, losses: Losses = None, **settings: Any
) -> TranslatorRun: ...
@overload
def configure_run(task: str | Task, *, losses: Losses = None, **settings: Any) -> UniPriorRun: ...
def configure_run(
    task: str | Task | None = None, *, losses: Losses = None, **settings: Any
) -> TranslatorRun | UniPriorRun:
    """The run that `train` would make, checked but not begun. Print it, then call its `train`."""
    found = distinct(*map(find_loss, listed(losses)))
    if task is None:
        return TranslatorRun(found, settings)
    return UniPriorRun(find_task(task), found, settings)


def listed(losses: Losses) -> list[Loss[Any] | str]:
    """A string may name several, with commas between them."""
    if isinstance(losses, str):
        return [name.strip() for name in losses.split(",") if name.strip()]
    if isinstance(losses, Sequence):
        return list(losses)
    return [] if losses is None else [losses]


def find_loss(given: Loss[Any] | str) -> Loss[Any]:
    loss = load_reference(given, Loss) if isinstance(given, str) else given
    if not isinstance(loss, Loss) or not callable(loss.compute):
        raise SettingsError(f"A loss is Loss(name, weight, function) or file.py:NAME, not {given}.")
    if not isinstance(loss.weight, Real) or not math.isfinite(loss.weight):
        raise SettingsError(f"The loss {loss.name!r} needs a finite weight, not {loss.weight!r}.")
    return loss
