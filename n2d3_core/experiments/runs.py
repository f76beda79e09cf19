"""The one way to start, resume and finish a planned run, in one process or in several."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from n2d3_core.datasets.stream import Stream
from n2d3_core.errors import TrainingError
from n2d3_core.experiments.observer import Observer
from n2d3_core.experiments.plans import Plan
from n2d3_core.media import atomic
from n2d3_core.media.pictures import write_picture
from n2d3_core.training.checkpoint import Position
from n2d3_core.training.learner import Learner
from n2d3_core.training.loop import Status, fit


class Training(NamedTuple):
    """What is particular to a trainer. `save` writes the model of a step."""

    learner: Learner
    streams: Sequence[Stream[Any]]
    make_batch: Callable[[int], tuple[Tensor, ...]]
    schedule: Callable[[float], float]
    save: Callable[[int], None]
    sheet: Callable[[], np.ndarray | None]


def carry_out(
    plan: Plan,
    prepare: Callable[[], Training],
    score: Callable[[], dict[str, Any]],
    held_out: str,
    observer: Observer,
) -> dict[str, Any]:
    """Returns what is in the run's `metrics.json`, or nothing in a process that does not lead.

    A finished run is only scored again, and only if `held_out`, its test's digest, has changed.
    """
    run, world = plan.run, plan.world
    if plan.launch and not (run.metrics.exists() and run.model.exists()):
        _launch(plan)
    with run.claim(plan.config) if world.leads else contextlib.nullcontext():
        with world.joined(plan.device):
            finished = world.leaders(run.metrics.exists() and run.model.exists())
            position = None if finished else _train(plan, prepare(), observer)
        if not world.leads:
            return {}
        metrics: dict[str, Any]
        if position is None:
            metrics = json.loads(run.metrics.read_bytes())
        else:
            metrics = {
                "steps": position.step,
                "seconds": round(position.seconds, 1),
                "device": plan.device.type,
                "precision": plan.precision,
            }
        if metrics.get("held_out") != held_out:
            effort = {name: metrics[name] for name in ("steps", "seconds", "device", "precision")}
            metrics = effort | score() | {"held_out": held_out}
            metrics["unreadable"] = list(
                dict.fromkeys(run.note_unreadable() + metrics["unreadable"])
            )
            atomic.write_json(run.metrics, metrics)
    return metrics


def _train(plan: Plan, training: Training, observer: Observer) -> Position:
    run, world = plan.run, plan.world

    def publish(step: int) -> None:
        training.save(step)
        if (sheet := training.sheet()) is not None:
            write_picture(run.sheet(step), sheet)

    def after_step(status: Status) -> None:
        messages = [text for stream in training.streams for text in stream.left_out.messages]
        if status.milestone:
            messages = world.gathered(messages)
        if world.leads:
            if messages:
                run.note_unreadable(messages)
            if status.milestone:
                publish(status.step)
            observer.after_step(run, status)

    position = fit(
        training.learner,
        training.make_batch,
        plan.budget,
        run,
        plan.seed,
        after_step,
        training.schedule,
        world,
    )
    if world.leads and not run.model.exists():
        publish(position.step)
    return position


def _launch(plan: Plan) -> None:
    torchrun = [
        "torch.distributed.run",
        "--standalone",
        f"--nproc-per-node={plan.config['processes']}",
    ]
    subprocess.run(
        [sys.executable, "-m", *torchrun, "-m", "--", "n2d3_core", *plan.launch],
        stdout=subprocess.DEVNULL,
        check=False,  # A run that only left out some pictures also ends with 1.
    )
    if not plan.run.metrics.exists():
        raise TrainingError("The training processes stopped. Their messages are above.")
