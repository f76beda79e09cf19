"""The training loop. It resumes by itself, and saves nothing after a loss that is not finite."""

import contextlib
import itertools
import json
import math
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from time import monotonic

import numpy as np
import torch
from torch import Tensor

from n2d3_core.errors import TrainingError
from n2d3_core.training.budget import Budget
from n2d3_core.training.checkpoint import Position, load_checkpoint, save_checkpoint
from n2d3_core.training.distributed import (
    average_gradients,
    from_rank_zero,
    gather,
    rank,
    world_size,
)
from n2d3_core.training.loading import Batches
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.step import Step

LOG_STEPS = 10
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
    step: Step,
    batches: Batches,
    budget: Budget,
    schedule: Callable[[float], float],
    folder: RunFolder,
    seed: int,
    callback: Callable[[Status], None],
) -> Position:
    """Train until the budget is spent, in a claimed folder. Rank 0 calls back after each step.

    Step i takes the batches from i × world size on, one for each process.
    """
    position = _resume(step, folder)
    first = position.step * world_size() + rank()
    loader = batches.load(itertools.count(first, world_size()), step.device)
    rng = torch.Generator(step.device)
    origin = monotonic() - position.seconds
    checkpoint_due = position.seconds  # At once, so that there is a good one to fall back on.
    spent = budget.spent(position.step, position.seconds)
    unread: list[dict[str, Tensor]] = []
    losses: dict[str, float] = {}

    with contextlib.closing(loader), _fastest_convolutions():
        while spent < 1:
            _set_learning_rates(step, schedule(spent))
            number = position.step * world_size() + rank()
            rng.manual_seed(int(np.random.SeedSequence([seed, number]).generate_state(1)[0]))
            unread.append(step.step(next(loader), position.step, spent, rng))
            position.step += 1

            before = _stretch(spent, position.seconds)
            position.seconds = from_rank_zero(monotonic() - origin)
            spent = budget.spent(position.step, position.seconds)
            seconds_left = position.seconds * (1 - spent) / max(spent, 1e-9)
            milestone = _stretch(spent, position.seconds) != before
            logging = position.step % LOG_STEPS == 0 or spent == 1
            saving = position.seconds >= checkpoint_due or spent == 1

            if logging or saving or milestone:  # Only then does the CPU wait for the GPU.
                position.unlogged += _read_losses(unread, position.step, folder)
                losses, unread = position.unlogged[-1], []
                if (unreadable := gather(batches.unreadable)) and rank() == 0:
                    folder.note_unreadable(unreadable)
            if logging:
                _append_log(folder, position, seconds_left)
            if saving or milestone:
                _refuse_non_finite_weights(step, position.step)
            if rank() == 0:
                callback(Status(position.step, spent, seconds_left, losses, milestone))
            if saving:
                checkpoint_due = position.seconds + from_rank_zero(_save(step, folder, position))
    return position


def checkpoint_interval(megabytes: float, seconds_to_write: float) -> float:
    """A second for each megabyte, from 10 to 300. A slow disk takes at most a tenth of the time."""
    return max(min(max(megabytes, 10), 300), 10 * seconds_to_write)


def _resume(step: Step, folder: RunFolder) -> Position:
    resuming = folder.checkpoint.exists()
    position = load_checkpoint(folder.checkpoint, step) if resuming else Position()
    if rank() == 0:  # The steps that came after the checkpoint will be logged again.
        with folder.log.open("ab") as log:
            log.truncate(min(log.tell(), position.log_bytes))
    for optimiser in step.optimisers.values():
        average_gradients(optimiser)
    return position


def _save(step: Step, folder: RunFolder, position: Position) -> float:
    """Returns the seconds until the next checkpoint."""
    if rank() != 0:
        return 0.0
    began = monotonic()
    save_checkpoint(folder.checkpoint, step, position)
    return checkpoint_interval(folder.checkpoint.stat().st_size / 1e6, monotonic() - began)


def _fastest_convolutions() -> contextlib.AbstractContextManager[None]:
    """cuDNN times its algorithms, unless asked to repeat itself. float32 convolutions use TF32."""
    cudnn = torch.backends.cudnn
    exact = cudnn.deterministic or torch.are_deterministic_algorithms_enabled()
    return cudnn.flags(cudnn.enabled, benchmark=not exact, deterministic=exact, allow_tf32=True)


def _stretch(spent: float, seconds: float) -> tuple[int, int]:
    return int(spent * _MILESTONES), int(seconds / _MILESTONE_SECONDS)


def _set_learning_rates(step: Step, factor: float) -> None:
    for optimiser in step.optimisers.values():
        for group in optimiser.param_groups:
            group["lr"] = group.setdefault("initial_lr", group["lr"]) * factor


def _read_losses(
    unread: list[dict[str, Tensor]], last_step: int, folder: RunFolder
) -> list[dict[str, float]]:
    """Each step's losses as the processes' mean, in one copy from the device."""
    values = iter(torch.stack([term for terms in unread for term in terms.values()]).tolist())
    own = [{name: next(values) for name in terms} for terms in unread]
    rows = [_means(by_rank) for by_rank in zip(*gather([own]), strict=True)]
    for number, row in enumerate(rows, last_step + 1 - len(rows)):
        if broken := [f"the {name} loss is {x}" for name, x in row.items() if not math.isfinite(x)]:
            kept = f" The last good checkpoint stays in {folder.path}." * folder.checkpoint.exists()
            raise TrainingError(
                f"Step {number}: {', '.join(broken)}.{kept} "
                + ("Try a lower learning_rate." if number > 1 else "Check how it is computed.")
            )
    return rows


def _means(rows: Sequence[dict[str, float]]) -> dict[str, float]:
    """A loss may sit some steps out."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: statistics.mean(row[name] for row in rows if name in row) for name in names}


def _refuse_non_finite_weights(step: Step, number: int) -> None:
    """An infinite gradient spoils the weights while the step's losses still look fine."""
    weights = dict(step.networks.named_parameters())
    sound = torch.stack([weight.isfinite().all() for weight in weights.values()]).tolist()
    if not all(sound):
        name = list(weights)[sound.index(False)]
        raise TrainingError(f"Step {number}: {name} is not finite. Try a lower learning_rate.")


def _append_log(folder: RunFolder, position: Position, seconds_left: float) -> None:
    """One line, with each loss averaged over the steps since the line before."""
    if rank() == 0:
        times = {"seconds": round(position.seconds, 2), "seconds_left": round(seconds_left, 2)}
        line = {"step": position.step, **times, **_means(position.unlogged)}
        with folder.log.open("ab") as log:
            log.write(json.dumps(line).encode() + b"\n")
            position.log_bytes = log.tell()
    position.unlogged.clear()
