"""The one way to start, resume and finish a run, in one process or in several."""

import contextlib
import json
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch import Tensor

from n2d3_core.datasets.stream import Stream
from n2d3_core.errors import TrainingError
from n2d3_core.experiments.callbacks import ProgressBar, draw_curves
from n2d3_core.media import atomic
from n2d3_core.media.paths import BDD100K_NOTICE, default_data_root, runs_folder, shortened
from n2d3_core.media.pictures import write_picture
from n2d3_core.media.tensors import to_array
from n2d3_core.ops.devices import has_fast_bfloat16, pick_device
from n2d3_core.progress import Progress, bars, silent
from n2d3_core.training import distributed
from n2d3_core.training.budget import Budget
from n2d3_core.training.code_digests import CodeDigests
from n2d3_core.training.config import RunConfig
from n2d3_core.training.launch import launch
from n2d3_core.training.loading import Batches
from n2d3_core.training.loop import Status, fit
from n2d3_core.training.losses import Loss
from n2d3_core.training.placement import refuse_run_in_data
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.step import Step

Callback = Callable[[RunFolder, Status], None]
_EFFORT = ("steps", "seconds", "device", "precision")
_log = logging.getLogger(__name__)


class Run[Config: RunConfig, MethodStep: Step](ABC):
    """A checked `config`, with its `data` and `folder`. A method fills in the abstract parts.

    `record` holds all that decides the weights: a folder resumes only the same record and code.
    `held_out` names all that decides the scores, but for the model.
    """

    held_out: str

    def __init__(
        self,
        config: Config,
        losses: Sequence[Loss[Any]],
        details: Mapping[str, Any],
        step_code: object,
        prefix: str = "",
    ) -> None:
        """`details` describe the data. `prefix` starts the default folder's name."""
        self.config, self.losses = config, losses
        self.budget = Budget(config.steps, config.minutes)
        weights = {loss.name: float(loss.weight) for loss in losses}
        self.record = {**config.recorded(), **details, "extra_losses": weights}
        own = {f"the loss {loss.name!r}": loss.compute for loss in losses}
        self.code = CodeDigests.of({"the step and its losses": step_code, **own})
        if config.run_dir:
            self.folder = RunFolder(Path(config.run_dir).expanduser())
        else:
            label = f"{prefix}{config.dataset}-{config.preset}"
            self.folder = RunFolder.named_after(runs_folder(), label, self.record, self.code)

    @abstractmethod
    def build_step(self) -> MethodStep: ...

    @abstractmethod
    def streams(self) -> Sequence[Stream[Any]]: ...

    @abstractmethod
    def schedule(self, spent: float) -> float:
        """The learning rates' factor, with this share of the budget spent."""

    @abstractmethod
    def save_model(self, step: MethodStep, provenance: Mapping[str, Any]) -> None: ...

    @abstractmethod
    def sheet_inputs(self, streams: Sequence[Stream[Any]]) -> Sequence[Tensor]:
        """What every sample sheet is made from. Without any, there are no sheets."""

    @abstractmethod
    def draw_sheet(self, step: MethodStep, inputs: Sequence[Tensor]) -> Tensor: ...

    @abstractmethod
    def score(self, progress: Progress) -> dict[str, Any]: ...

    @property
    def device(self) -> torch.device:
        return pick_device(self.config.device)

    @property
    def precision(self) -> str:
        if self.config.precision != "auto":
            return self.config.precision
        fast = self.config.preset != "paper" and has_fast_bfloat16(self.device)
        return "bfloat16" if fast else "float32"

    @property
    def model_config(self) -> Config:
        """The config as the model file has it, without this machine's folders."""
        return msgspec.convert(self.record, type(self.config))

    @property
    def metrics(self) -> dict[str, Any]:
        """What is in `metrics.json`. It is empty until the run has finished."""
        return json.loads(self.folder.metrics.read_bytes()) if self.folder.finished else {}

    def train(self, verbose: bool = False, callbacks: Sequence[Callback] = ()) -> dict[str, Any]:
        """Start, resume or extend. Returns `metrics`, or nothing in a process of rank above 0.

        With the same budget, a finished run is only scored again, if `held_out` has changed.
        """
        processes = self.config.processes or 1
        if processes > distributed.world_size():
            with self.folder.claim(self.record, self.code):
                finished = self.folder.finished
            if not finished:
                launch(partial(self.train, verbose, callbacks), processes)
        bar = ProgressBar()
        if verbose:
            callbacks = [bar, draw_curves, *callbacks]

        distributed.join(self.device)
        self.folder = distributed.from_rank_zero(self.folder)
        writes = distributed.rank() == 0
        with self.folder.claim(self.record, self.code) if writes else contextlib.nullcontext():
            with contextlib.closing(bar):
                metrics = distributed.from_rank_zero(self.metrics) or self._fit(callbacks)
            if writes and metrics.get("held_out") != self.held_out:
                scores = self.score(bars if verbose else silent)
                for name, value in scores.items():
                    if isinstance(value, float) and not math.isfinite(value):
                        raise TrainingError(f"The model is saved, but its {name} is {value}.")
                unreadable = dict.fromkeys(self.folder.note_unreadable() + scores["unreadable"])
                metrics = {name: metrics[name] for name in _EFFORT} | scores
                metrics |= {"unreadable": list(unreadable), "held_out": self.held_out}
                atomic.write_json(self.folder.metrics, metrics)
        return metrics if writes else {}

    def _fit(self, callbacks: Sequence[Callback]) -> dict[str, Any]:
        with torch.random.fork_rng(devices=[]):  # The caller's random state stays as it is.
            torch.default_generator.manual_seed(self.config.seed)
            step = self.build_step()
        streams = self.streams()
        inputs = [tensor.to(self.device) for tensor in self.sheet_inputs(streams)]

        @torch.no_grad()
        def publish(number: int) -> None:
            provenance = self.record | {"trained_steps": number}
            if extended := (self.folder.stored_settings() or {}).get("extended"):
                provenance["extended"] = extended
            if self.config.dataset.startswith("bdd"):
                provenance["notice"] = BDD100K_NOTICE.read_text(encoding="utf-8")
            self.save_model(step, provenance)
            if inputs:
                write_picture(self.folder.sheet(number), to_array(self.draw_sheet(step, inputs))[0])

        def after_step(status: Status) -> None:
            if status.milestone:
                publish(status.step)
            for callback in callbacks:
                callback(self.folder, status)

        batches = Batches(streams, self.record["batch_size"])
        seed = self.config.seed
        end = fit(step, batches, self.budget, self.schedule, self.folder, seed, after_step)
        if distributed.rank() == 0 and not self.folder.model.exists():
            publish(end.step)
        logged = {name for line in self.folder.read_log() for name in line}
        for loss in self.losses:
            if loss.weight and loss.name not in logged and distributed.rank() == 0:
                _log.warning("The loss %r gave None in every step. Does it return?", loss.name)
        effort = end.step, round(end.seconds, 1), self.device.type, self.precision
        return dict(zip(_EFFORT, effort, strict=True))

    def most_scored(self, fast: int, paper: int) -> int:
        if self.config.scored_pictures is not None:
            return self.config.scored_pictures
        return paper if self.config.preset == "paper" else fast

    def refuse_folder_in(
        self, dataset: str, root: str | None, pictures: Iterable[Path], read: Callable[[], object]
    ) -> None:
        if distributed.rank() == 0:
            name = dataset.rpartition(":")[2].lower()
            place = Path(root).expanduser() if root else default_data_root(name)
            refuse_run_in_data(self.folder, place, pictures, read)

    def __str__(self) -> str:
        config, weights = self.config, self.record["extra_losses"].items()
        extra = ", ".join(f"{weight:g} × {name}" for name, weight in weights)
        return (
            (f"Extra losses: {extra}\n" if extra else "")
            + f"Preset: {config.preset}, for {self.budget}\n"
            + f"Device: {self.device}, {self.precision}"
            + (f", in {config.processes} processes" if config.processes != 1 else "")
            + f"\nRun folder: {shortened(self.folder.path)}{self._stage()}"
        )

    def _stage(self) -> str:
        if self.folder.finished and (stored := self.folder.stored_settings()):
            same_budget = Budget(stored.get("steps"), stored.get("minutes")) == self.budget
            return " (finished)" if same_budget else " (finished with another budget)"
        return " (resuming)" if self.folder.checkpoint.exists() else ""
