"""From the settings that a user gave to a complete, checked config."""

import math
from collections.abc import Collection, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch

from n2d3_core.errors import SettingsError
from n2d3_core.media.migrations import FORMAT_VERSION, migrated
from n2d3_core.ops.devices import pick_device
from n2d3_core.training.config import RunConfig
from n2d3_core.training.distributed import world_size
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import checked_fields, refuse_unknown

_FAST_MINUTES = 10.0
_LONG_STEPS = 16_000


def choose_config[Config: RunConfig](
    kind: type[Config],
    settings: Mapping[str, object],
    presets: Mapping[str, Mapping[str, Any]],
    paper_datasets: Collection[str],
) -> Config:
    """The settings that were given, and the preset's for the rest."""
    known = [field.name for field in fields(kind)]
    refuse_unknown(settings, [*known, "losses"])
    given = checked_fields(kind, settings)
    config = kind(**given)
    device = pick_device(config.device)
    paper_suits = device.type == "cuda" and config.dataset in paper_datasets
    preset = config.preset or ("paper" if paper_suits else "fast")
    refuse_unknown(presets[preset], known)
    values = checked_fields(kind, presets[preset])
    if (stored := earlier_run(config)) and stored.get("preset") == preset:
        then = {name: migrated(stored).get(name) for name in kind.preset_settings()}
        values = checked_fields(kind, then)  # It keeps the preset of the release that began it.
    chosen = {"preset": preset, "processes": _count_processes(config, device)}
    return kind(**{**values, **given, **chosen})


def earlier_run(config: RunConfig) -> dict[str, Any] | None:
    """The config.json in `run_dir`, if a release with an earlier format has trained there."""
    folder = RunFolder(Path(config.run_dir).expanduser()) if config.run_dir else None
    stored = folder.stored_settings() if folder and folder.trained else None
    return stored if stored and stored["format_version"] < FORMAT_VERSION else None


def with_budget[Config: RunConfig](
    config: Config, batches_in_an_epoch: float, paper_epochs: int, steps_on_samples: int
) -> Config:
    """With the preset's budget, unless the user gave one."""
    if config.steps or config.minutes:
        return config
    if config.preset == "paper":
        epoch = math.ceil(batches_in_an_epoch / (config.processes or 1))
        return replace(config, steps=paper_epochs * epoch)
    if config.preset not in ("fast", "paper"):
        return replace(config, steps=_LONG_STEPS)
    if config.dataset == "samples":
        return replace(config, steps=steps_on_samples)
    return replace(config, minutes=_FAST_MINUTES)


def _count_processes(config: RunConfig, device: torch.device) -> int:
    started = world_size()
    processes = config.processes or started
    if started not in (1, processes):
        raise SettingsError(f"processes is {processes}, but {started} were started.")
    if processes > 1 and (device.type == "mps" or config.device.startswith("cuda:")):
        raise SettingsError(f"Several processes cannot share {device}. Set device to cuda or cpu.")
    gpus = torch.cuda.device_count()
    if device.type == "cuda" and processes > max(started, gpus):
        raise SettingsError(f"processes is {processes}, but this machine has {gpus} GPUs.")
    return processes
