"""What every trainer's plan holds, and the one way to start, resume and finish it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import torch

from n2d3_core.io import atomic
from n2d3_core.io.devices import has_fast_bfloat16, pick_device
from n2d3_core.io.paths import BDD100K_NOTICE, shortened
from n2d3_core.training.budget import Budget
from n2d3_core.training.checkpoint import Position
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import RunSettings, checked_fields, refuse_unknown

FAST_MINUTES = 10.0

_Settings = TypeVar("_Settings", bound=RunSettings)
_Built = TypeVar("_Built")


@dataclass(frozen=True)
class Plan:
    """`config` holds all that decides the result; a run folder only resumes the same config."""

    config: dict[str, Any]
    budget: Budget
    run: RunFolder
    seed: int
    device: torch.device
    bfloat16: bool

    @property
    def precision(self) -> str:
        return "bfloat16" if self.bfloat16 else "float32"

    def seeded(self, build: Callable[[], _Built]) -> _Built:
        """Build networks from the run's seed, and leave the caller's random state alone."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self.seed)
            return build()

    def provenance(self, step: int) -> dict[str, Any]:
        """What a model file says of its origin."""
        provenance = self.config | {"trained_steps": step}
        if self.config["dataset"].startswith("bdd"):
            provenance["notice"] = BDD100K_NOTICE.read_text(encoding="utf-8")
        return provenance

    def __str__(self) -> str:
        return (
            f"Preset: {self.config['preset']}, for {self.budget}\n"
            f"Device: {self.device}, {self.precision}\n"
            f"Run folder: {shortened(self.run.path)}"
            + (" (resuming)" if self.run.checkpoint.exists() else "")
        )


def read_settings(
    given: Mapping[str, object],
    settings: type[_Settings],
    recipe: type,
    paper_sets: tuple[str, ...],
) -> tuple[_Settings, str, dict[str, Any]]:
    """The run's settings, its preset, and what the user changed of that preset's recipe."""
    refuse_unknown(given, [field.name for kind in (settings, recipe) for field in fields(kind)])
    run, overrides = settings(**checked_fields(settings, given)), checked_fields(recipe, given)
    paper_suits = pick_device(run.device).type == "cuda" and run.dataset in paper_sets
    return run, run.preset or ("paper" if paper_suits else "fast"), overrides


def make_plan(
    settings: RunSettings,
    preset: str,
    default: Budget,
    details: Mapping[str, Any],
    prefix: str = "",
) -> Plan:
    """`details` are the recipe and digests of the data. `prefix` starts the run folder's name."""
    given = settings.steps or settings.minutes
    budget = Budget(settings.steps, settings.minutes) if given else default
    # Not the device or data_root: a run may move to another machine with the same pictures.
    config = {
        "dataset": settings.dataset,
        "preset": preset,
        **asdict(budget),
        "seed": settings.seed,
        "precision": settings.precision,
        **details,
    }
    if settings.run_dir:
        run = RunFolder(Path(settings.run_dir).expanduser())
    else:
        run = RunFolder.named_after(f"{prefix}{settings.dataset}-{preset}", config)
    device = pick_device(settings.device)
    automatic = settings.precision == "auto" and preset == "fast" and has_fast_bfloat16(device)
    bfloat16 = automatic or settings.precision == "bfloat16"
    return Plan(config, budget, run, settings.seed, device, bfloat16)


def carry_out(
    plan: Plan, train: Callable[[], Position], score: Callable[[], dict[str, Any]], held_out: str
) -> dict[str, Any]:
    """Start, resume or finish a run. Returns what is in its `metrics.json`.

    A finished run is only scored again, and only if `held_out`, its test's digest, has changed.
    """
    run = plan.run
    with run.claim(plan.config):
        metrics: dict[str, Any]
        if run.metrics.exists() and run.model.exists():
            metrics = json.loads(run.metrics.read_bytes())
        else:
            position = train()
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
