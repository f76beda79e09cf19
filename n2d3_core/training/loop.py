"""The training loop. It resumes by itself, and stops at the first loss that is not finite."""

import itertools
import json
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import numpy as np
import torch
from torch import Tensor

from n2d3_core.errors import TrainingError
from n2d3_core.io.threads import map_ahead
from n2d3_core.training.budget import Budget, hold_then_decay
from n2d3_core.training.checkpoint import Position, load_checkpoint, save_checkpoint
from n2d3_core.training.learner import Learner
from n2d3_core.training.run_folder import RunFolder

CHECKPOINT_SECONDS = 10.0
LOG_STEPS = 10
_WORK_PER_SAVING_TIME = 10  # On a slow disk, save less often rather than spend the budget on it.
_MILESTONES = 10
_MILESTONE_SECONDS = 600


@dataclass(frozen=True)
class Status:
    """A `milestone` comes at each tenth of the budget, and at least every ten minutes."""

    step: int
    spent: float
    seconds_left: float
    losses: dict[str, float]
    milestone: bool


def fit(
    learner: Learner,
    make_batch: Callable[[int], tuple[Tensor, ...]],
    budget: Budget,
    run: RunFolder,
    seed: int,
    after_step: Callable[[Status], None],
    schedule: Callable[[float], float] = hold_then_decay,
) -> Position:
    """Train until the budget is spent, in a claimed `run`. `make_batch` must be a pure function."""
    position = load_checkpoint(run.checkpoint, learner) if run.checkpoint.exists() else Position()
    _cut_log(run, position)
    # A GPU would wait for the pictures; on the CPU a loader thread only steals from training.
    batches = map_ahead(
        make_batch, itertools.count(position.step), int(learner.device.type != "cpu")
    )
    rng = torch.Generator(learner.device)
    origin = monotonic() - position.seconds
    checkpoint_due = position.seconds  # At once, so that there is a good one to fall back on.
    spent = budget.spent(position.step, position.seconds)

    while spent < 1:
        _set_learning_rates(learner, schedule(spent))
        rng.manual_seed(int(np.random.SeedSequence([seed, position.step]).generate_state(1)[0]))
        terms = learner.step(next(batches), position.step, spent, rng)
        position.step += 1
        losses = _finite(terms, position.step, run)

        before = _stretch(spent, position.seconds)
        position.seconds = monotonic() - origin
        spent = budget.spent(position.step, position.seconds)
        milestone = _stretch(spent, position.seconds) != before
        seconds_left = position.seconds * (1 - spent) / max(spent, 1e-9)
        status = Status(position.step, spent, seconds_left, losses, milestone)
        position.unlogged.append(losses)
        if position.step % LOG_STEPS == 0 or spent == 1:
            _append_log(run, position, status)
        saving = position.seconds >= checkpoint_due or spent == 1
        if saving or milestone:
            _refuse_spoilt_weights(learner, position.step)
        after_step(status)

        if saving:
            began = monotonic()
            save_checkpoint(run.checkpoint, learner, position)
            slow_disk_pause = _WORK_PER_SAVING_TIME * (monotonic() - began)
            checkpoint_due = position.seconds + max(CHECKPOINT_SECONDS, slow_disk_pause)
    return position


def _stretch(spent: float, seconds: float) -> tuple[int, int]:
    return int(spent * _MILESTONES), int(seconds / _MILESTONE_SECONDS)


def _set_learning_rates(learner: Learner, factor: float) -> None:
    for optimiser in learner.optimisers.values():
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor


def _finite(terms: dict[str, Tensor], step: int, run: RunFolder) -> dict[str, float]:
    losses = dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True))
    if broken := [f"the {name} loss is {v}" for name, v in losses.items() if not math.isfinite(v)]:
        kept = f" The last good checkpoint stays in {run.path}." if run.checkpoint.exists() else ""
        raise TrainingError(f"Step {step}: {', '.join(broken)}.{kept} Try a lower learning_rate.")
    return losses


def _refuse_spoilt_weights(learner: Learner, step: int) -> None:
    """An infinite gradient spoils the weights while the step's losses still look fine."""
    for name, weight in learner.networks.named_parameters():
        if not weight.isfinite().all():
            raise TrainingError(f"Step {step}: {name} is not finite. Try a lower learning_rate.")


def _append_log(run: RunFolder, position: Position, status: Status) -> None:
    """One line, with each loss averaged over the steps since the line before."""
    line = {
        "step": position.step,
        "seconds": round(position.seconds, 2),
        "seconds_left": round(status.seconds_left, 2),
        **{
            name: statistics.fmean(row[name] for row in position.unlogged if name in row)
            for name in status.losses
        },
    }
    with run.log.open("ab") as log:
        log.write(json.dumps(line).encode() + b"\n")
        position.log_bytes = log.tell()
    position.unlogged.clear()


def _cut_log(run: RunFolder, position: Position) -> None:
    """Drop the lines of steps that came after the checkpoint, and will be done again."""
    with run.log.open("ab") as log:
        log.truncate(min(log.tell(), position.log_bytes))
