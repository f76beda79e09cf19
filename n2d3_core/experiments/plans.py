"""What every trainer's plan holds, and how it follows from what a user typed."""

import math
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import torch

from n2d3_core.errors import SettingsError
from n2d3_core.media.migrations import FORMAT_VERSION, migrated
from n2d3_core.media.paths import BDD100K_NOTICE, shortened
from n2d3_core.ops.devices import has_fast_bfloat16, pick_device
from n2d3_core.training.budget import Budget
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import RunSettings, checked_fields, refuse_unknown
from n2d3_core.training.world import World

FAST_MINUTES = 10.0


class Lengths(NamedTuple):
    """What a default budget follows from."""

    examples: int
    paper_epochs: int
    steps_on_samples: int


@dataclass(frozen=True)
class Plan:
    """`config` holds all that decides the result; a run folder only resumes the same config.

    `launch` holds the arguments of `n2d3`, if the run's processes have yet to be started.
    """

    config: dict[str, Any]
    budget: Budget
    run: RunFolder
    seed: int
    device: torch.device
    bfloat16: bool
    world: World
    launch: list[str]

    @property
    def precision(self) -> str:
        return "bfloat16" if self.bfloat16 else "float32"

    def seeded[Built](self, build: Callable[[], Built]) -> Built:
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
        processes = self.config["processes"]
        several = f", in {processes} processes" if processes > 1 else ""
        return (
            f"Preset: {self.config['preset']}, for {self.budget}\n"
            f"Device: {self.device}, {self.precision}{several}\n"
            f"Run folder: {shortened(self.run.path)}"
            + (" (resuming)" if self.run.checkpoint.exists() else "")
        )


def read_settings[Settings: RunSettings](
    given: Mapping[str, object],
    settings: type[Settings],
    recipe: type,
    paper_sets: tuple[str, ...],
) -> tuple[Settings, str, dict[str, Any]]:
    """The run's settings, its preset, and what the user changed of that preset's recipe."""
    refuse_unknown(given, [field.name for kind in (settings, recipe) for field in fields(kind)])
    run, overrides = settings(**checked_fields(settings, given)), checked_fields(recipe, given)
    paper_suits = pick_device(run.device).type == "cuda" and run.dataset in paper_sets
    return run, run.preset or ("paper" if paper_suits else "fast"), overrides


def preset_values(
    presets: Mapping[str, dict[str, Any]], name: str, recipe: type, run_dir: str | None
) -> dict[str, Any]:
    """A run of an earlier format began with that release's preset, and keeps it."""
    stored = RunFolder(Path(run_dir).expanduser()).stored_settings() if run_dir else None
    if stored and stored["format_version"] < FORMAT_VERSION and stored.get("preset") == name:
        return checked_fields(recipe, migrated(stored))
    return presets[name]


def most_scored(settings: RunSettings, default: int) -> int:
    return default if settings.scored_pictures is None else settings.scored_pictures


def make_plan(
    settings: RunSettings,
    preset: str,
    lengths: Lengths,
    details: Mapping[str, Any],
    command: str,
    given: Mapping[str, object],
    prefix: str = "",
) -> Plan:
    """`details` are the recipe and digests of the data. `prefix` starts the run folder's name.

    `command` is the one of `n2d3` that makes this plan from what was `given`.
    """
    world = World.current()
    processes = settings.processes or world.size
    if world.size not in (1, processes):
        raise SettingsError(f"processes is {processes}, but {world.size} were started.")
    if settings.steps or settings.minutes:
        budget = Budget(settings.steps, settings.minutes)
    elif preset == "paper":
        epoch = math.ceil(lengths.examples / (details["batch_size"] * processes))
        budget = Budget(steps=lengths.paper_epochs * epoch)
    elif settings.dataset == "samples":
        budget = Budget(steps=lengths.steps_on_samples)
    else:
        budget = Budget(minutes=FAST_MINUTES)
    # Not the device or data_root: a run may move to another machine with the same pictures.
    config = {
        "dataset": settings.dataset,
        "preset": preset,
        **asdict(budget),
        "seed": settings.seed,
        "precision": settings.precision,
        "processes": processes,
        **details,
    }
    if settings.run_dir:
        run = RunFolder(Path(settings.run_dir).expanduser())
    else:
        run = RunFolder.named_after(f"{prefix}{settings.dataset}-{preset}", config)
    device = pick_device(settings.device)
    automatic = settings.precision == "auto" and preset == "fast" and has_fast_bfloat16(device)
    bfloat16 = automatic or settings.precision == "bfloat16"
    if processes > 1 and (device.type == "mps" or settings.device.startswith("cuda:")):
        raise SettingsError(f"Several processes cannot share {device}. Set device to cuda or cpu.")
    launch = []
    if processes > world.size:
        if device.type == "cuda" and processes > (gpus := torch.cuda.device_count()):
            raise SettingsError(f"processes is {processes}, but this machine has {gpus} GPUs.")
        options = {**given, "run_dir": run.path}.items()
        launch = [command, *(f"--{n.replace('_', '-')}={x}" for n, x in options if x is not None)]
    return Plan(config, budget, run, settings.seed, device, bfloat16, world, launch)
