"""From what a user typed to a complete, checked plan for training a translator."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch

from n2d3_core.datasets import TRANSLATION, TRANSLATION_OF_FORMAT_1, read_with
from n2d3_core.datasets.layout import Dataset, NightAndDay, fingerprint, spread
from n2d3_core.errors import SettingsError
from n2d3_core.evaluation.objects import OBJECT_NETWORK
from n2d3_core.evaluation.realism import DINOV2, INCEPTION, inception
from n2d3_core.evaluation.scoring import choose_metrics
from n2d3_core.experiments.plans import (
    Lengths,
    Plan,
    make_plan,
    most_scored,
    preset_values,
    read_settings,
)
from n2d3_core.media.model_files import model_file
from n2d3_core.media.pretrained import full_name
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import TranslatorSettings
from n2d3_core.translation.config import PRESETS, TranslatorConfig, paper_epochs
from n2d3_core.translation.translator_files import describe_start

_STEPS_ON_SAMPLES = 250
_SCORED_PICTURES = {"fast": 500, "paper": 10_000}


@dataclass(frozen=True)
class TranslatorPlan(Plan):
    """`scored` is `data` with as many held-out pictures as are to be scored, by `metrics`.

    `held_out` names all that decides the scores, but for the model.
    """

    recipe: TranslatorConfig
    data: Dataset
    scored: Dataset
    metrics: list[str]
    inception_weights: Path | None
    held_out: str
    start_from: Path | None
    compile: bool

    @property
    def previews(self) -> list[Path]:
        """The fixed night pictures of the sample sheets: held-out ones where there are any."""
        return spread(self.data.test.night or self.data.train.night, 4)

    def __str__(self) -> str:
        train, test = self.data.train, self.data.test
        return (
            f"Data: {self.config['dataset']}, {len(train.night)} night and {len(train.day)} day "
            f"pictures; {len(test.night)} and {len(test.day)} held out\n{super().__str__()}"
        )


def plan_training(**given: object) -> TranslatorPlan:
    """Takes the fields of `TranslatorSettings` and `TranslatorConfig`. Any left out follows the preset."""
    settings, preset, overrides = read_settings(
        given, TranslatorSettings, TranslatorConfig, paper_sets=("bdd100k", "alderley")
    )
    values = preset_values(PRESETS, preset, TranslatorConfig, settings.run_dir)
    recipe, metrics = TranslatorConfig(**values | overrides), choose_metrics(settings.scores)
    for name in {recipe.critic, recipe.late_critic} - {"patchgan"}:
        if full_name(name) in (INCEPTION, OBJECT_NETWORK, DINOV2):
            raise SettingsError(f"critic cannot be {name}: that network scores the results.")

    data = _read_data(settings)
    if not (data.train.night and data.train.day):
        raise SettingsError(f"This {settings.dataset} data set is only for scoring a translator.")
    details = {
        "night_pictures": fingerprint(data.train.night),
        "day_pictures": fingerprint(data.train.day),
        "start_from": None,
        **asdict(recipe),
    }
    start = model_file(Path(settings.start_from).expanduser()) if settings.start_from else None
    if start:
        details |= describe_start(start, recipe)
    lengths = Lengths(len(data.train.night), paper_epochs(settings.dataset), _STEPS_ON_SAMPLES)
    most = most_scored(settings, _SCORED_PICTURES[preset])
    scored = NightAndDay(spread(data.test.night, most), spread(data.test.day, most))
    held_out = f"{fingerprint([*scored.night, *scored.day])}, by {' '.join(metrics)}"
    if {"lpips", "ssim"} & set(metrics):  # Format 1 scored these at half the size.
        held_out += " at 512x256"
    weights = Path(settings.inception_weights).expanduser() if settings.inception_weights else None
    if weights:  # Opened now, so that a wrong file costs no training.
        held_out += f", {inception(torch.device('cpu'), weights).name}"
    return TranslatorPlan(
        **vars(make_plan(settings, preset, lengths, details, "train", given)),
        recipe=recipe,
        data=data,
        scored=replace(data, test=scored),
        metrics=metrics,
        inception_weights=weights,
        held_out=held_out,
        start_from=start,
        compile=settings.compile,
    )


def _read_data(settings: TranslatorSettings) -> Dataset:
    """A run keeps the split that it began with, or it would be scored on frames that it saw."""
    run = RunFolder(Path(settings.run_dir).expanduser()) if settings.run_dir else None
    stored = (
        run.stored_settings() if run and (run.checkpoint.exists() or run.model.exists()) else {}
    )
    readers = TRANSLATION_OF_FORMAT_1 if stored and stored["format_version"] == 1 else TRANSLATION
    return read_with(readers, settings.dataset, settings.data_root)
