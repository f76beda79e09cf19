"""The training loop. It resumes by itself, and saves nothing after a loss that is not finite."""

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
from n2d3_core.ops.threads import map_ahead
from n2d3_core.training.budget import Budget
from n2d3_core.training.checkpoint import Position, load_checkpoint, save_checkpoint
from n2d3_core.training.learner import Learner
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.world import World

CHECKPOINT_SECONDS = 10.0
LOG_STEPS = 10
LOADER_THREADS = 4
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
    schedule: Callable[[float], float],
    world: World,
) -> Position:
    """Train until the budget is spent, in a claimed `run`. `make_batch` must be a pure function.

    Step i takes the batches from i × `world.size` on, one for each process.
    """
    position = load_checkpoint(run.checkpoint, learner) if run.checkpoint.exists() else Position()
    if world.leads:
        _cut_log(run, position)
    for optimiser in learner.optimisers.values():
        world.share_gradients(optimiser)
    # A GPU would wait for the pictures; on the CPU a loader thread only steals from training.
    on_cpu = learner.device.type == "cpu"
    numbers = itertools.count(position.step * world.size + world.rank, world.size)
    batches = map_ahead(make_batch, numbers, 0 if on_cpu else LOADER_THREADS)
    rng = torch.Generator(learner.device)
    origin = monotonic() - position.seconds
    checkpoint_due = position.seconds  # At once, so that there is a good one to fall back on.
    spent = budget.spent(position.step, position.seconds)
    unread: list[dict[str, Tensor]] = []
    losses: dict[str, float] = {}

    while spent < 1:
        _set_learning_rates(learner, schedule(spent))
        number = position.step * world.size + world.rank
        rng.manual_seed(int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
        unread.append(learner.step(next(batches), position.step, spent, rng))
        position.step += 1

        before = _stretch(spent, position.seconds)
        position.seconds = world.leaders(monotonic() - origin)
        spent = budget.spent(position.step, position.seconds)
        milestone = _stretch(spent, position.seconds) != before
        logging = position.step % LOG_STEPS == 0 or spent == 1
        saving = position.seconds >= checkpoint_due or spent == 1
        if logging or saving or milestone:  # Reading a loss makes the CPU wait for the GPU.
            for step, terms in enumerate(unread, position.step + 1 - len(unread)):
                position.unlogged.append(losses := _finite(terms, step, run, world))
            unread.clear()
        seconds_left = position.seconds * (1 - spent) / max(spent, 1e-9)
        status = Status(position.step, spent, seconds_left, losses, milestone)
        if logging:
            if world.leads:
                _append_log(run, position, status)
            position.unlogged.clear()
        if saving or milestone:
            _refuse_spoilt_weights(learner, position.step)
        after_step(status)

        if saving:
            began = monotonic()
            if world.leads:
                save_checkpoint(run.checkpoint, learner, position)
            slow_disk_pause = _WORK_PER_SAVING_TIME * world.leaders(monotonic() - began)
            checkpoint_due = position.seconds + max(CHECKPOINT_SECONDS, slow_disk_pause)
    return position


def _stretch(spent: float, seconds: float) -> tuple[int, int]:
    return int(spent * _MILESTONES), int(seconds / _MILESTONE_SECONDS)


def _set_learning_rates(learner: Learner, factor: float) -> None:
    for optimiser in learner.optimisers.values():
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor


def _finite(terms: dict[str, Tensor], step: int, run: RunFolder, world: World) -> dict[str, float]:
    values = world.mean(torch.stack(list(terms.values())))
    losses = dict(zip(terms, values.tolist(), strict=True))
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


def _cut_log(run: RunFolder, position: Position) -> None:
    """Drop the lines of steps that came after the checkpoint, and will be done again."""
    with run.log.open("ab") as log:
        log.truncate(min(log.tell(), position.log_bytes))
