"""From what a user typed to a complete, checked plan for training a translator."""

import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import torch

from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import Dataset, NightAndDay, fingerprint, spread
from n2d3_core.errors import SettingsError
from n2d3_core.evaluation.scoring import INCEPTION, OBJECT_NETWORK
from n2d3_core.io.devices import has_fast_bfloat16, pick_device
from n2d3_core.io.paths import shortened
from n2d3_core.io.pretrained import full_name
from n2d3_core.training.budget import Budget
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import RunSettings, checked_fields, refuse_unknown
from n2d3_core.translation.recipe import PRESETS, Recipe, paper_epochs

_STEPS_ON_SAMPLES = 300
_FAST_MINUTES = 10.0
_SCORED_PICTURES = {"fast": 500, "paper": 10_000}


@dataclass(frozen=True)
class Plan:
    """`config` holds all that decides the result; a run folder only resumes the same config."""

    config: dict[str, Any]
    recipe: Recipe
    data: Dataset
    budget: Budget
    run: RunFolder
    seed: int
    device: torch.device
    bfloat16: bool
    scored: NightAndDay

    @property
    def precision(self) -> str:
        return "bfloat16" if self.bfloat16 else "float32"

    @property
    def previews(self) -> list[Path]:
        """The fixed night pictures of the sample sheets: held-out ones where there are any."""
        return spread(self.data.test.night or self.data.train.night, 4)

    def __str__(self) -> str:
        train, test = self.data.train, self.data.test
        return (
            f"Data: {self.config['dataset']}, {len(train.night)} night and {len(train.day)} day "
            f"pictures; {len(test.night)} and {len(test.day)} held out\n"
            f"Preset: {self.config['preset']}, for {self.budget}\n"
            f"Device: {self.device}, {self.precision}\n"
            f"Run folder: {shortened(self.run.path)}"
            + (" (resuming)" if self.run.checkpoint.exists() else "")
        )


def plan_training(**given: object) -> Plan:
    """Takes the fields of `RunSettings` and `Recipe`. Any left out or None follows the preset."""
    refuse_unknown(given, [field.name for kind in (RunSettings, Recipe) for field in fields(kind)])
    settings = RunSettings(**checked_fields(RunSettings, given))
    overrides = checked_fields(Recipe, given)
    device = pick_device(settings.device)
    paper_suits = device.type == "cuda" and settings.dataset in ("bdd100k", "alderley")
    preset = settings.preset or ("paper" if paper_suits else "fast")
    recipe = Recipe(**PRESETS[preset] | overrides)
    if recipe.critic != "patchgan" and full_name(recipe.critic) in (INCEPTION, OBJECT_NETWORK):
        raise SettingsError(f"critic cannot be {recipe.critic}: that network scores the results.")

    data = read_dataset(settings.dataset, settings.data_root)
    if settings.steps or settings.minutes:
        budget = Budget(settings.steps, settings.minutes)
    elif preset == "paper":
        epoch = math.ceil(len(data.train.night) / recipe.batch_size)
        budget = Budget(steps=paper_epochs(settings.dataset) * epoch)
    elif settings.dataset == "samples":
        budget = Budget(steps=_STEPS_ON_SAMPLES)
    else:
        budget = Budget(minutes=_FAST_MINUTES)

    # Not the device or data_root: a run may move to another machine with the same pictures.
    config = {
        "dataset": settings.dataset,
        "night_pictures": fingerprint(data.train.night),
        "day_pictures": fingerprint(data.train.day),
        "preset": preset,
        **asdict(budget),
        "seed": settings.seed,
        "precision": settings.precision,
        **asdict(recipe),
    }
    if settings.run_dir:
        run = RunFolder(Path(settings.run_dir).expanduser())
    else:
        run = RunFolder.named_after(f"{settings.dataset}-{preset}", config)
    automatic = settings.precision == "auto" and preset == "fast" and has_fast_bfloat16(device)
    bfloat16 = automatic or settings.precision == "bfloat16"
    most = (
        _SCORED_PICTURES[preset] if settings.scored_pictures is None else settings.scored_pictures
    )
    scored = NightAndDay(spread(data.test.night, most), spread(data.test.day, most))
    return Plan(config, recipe, data, budget, run, settings.seed, device, bfloat16, scored)
