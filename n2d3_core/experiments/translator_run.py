"""What is particular to a translator's run: its data, step, sample sheets and scores."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets import TRANSLATION, TRANSLATION_OF_FORMAT_1, read_with
from n2d3_core.datasets.crops import CropStream
from n2d3_core.datasets.layout import NightAndDay, fingerprint, spread
from n2d3_core.datasets.stream import Stream
from n2d3_core.errors import PictureError, SettingsError
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.objects import OBJECT_NETWORK
from n2d3_core.evaluation.realism import INCEPTION, inception
from n2d3_core.evaluation.scoring import (
    UNTRANSLATED,
    Scorer,
    applying,
    choose_metrics,
    untranslated,
)
from n2d3_core.experiments.configuring import choose_config, earlier_run, with_budget
from n2d3_core.experiments.runs import Run
from n2d3_core.media.model_files import model_file
from n2d3_core.media.paths import model_path
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture
from n2d3_core.media.pretrained import full_name, refuse_unknown_network
from n2d3_core.media.tensors import to_tensor
from n2d3_core.progress import Progress
from n2d3_core.training.budget import hold_then_decay
from n2d3_core.training.losses import Loss
from n2d3_core.translation.config import PRESETS, TranslatorConfig, networks_in, paper_epochs
from n2d3_core.translation.step import TranslationStep
from n2d3_core.translation.translator_files import describe_start, load_translator, save_translator

_PAPER_DATASETS = ("bdd100k", "alderley")
_STEPS_ON_SAMPLES = 250
_SCORED_PICTURES = 500, 10_000  # For fast, and for paper.
_SHEET_HEIGHT = 216


class TranslatorRun(Run[TranslatorConfig, TranslationStep]):
    """`scored` is `data` with as many held-out pictures as are to be scored."""

    def __init__(self, losses: Sequence[Loss[Any]], settings: Mapping[str, object]) -> None:
        config = choose_config(TranslatorConfig, settings, PRESETS, _PAPER_DATASETS)
        self._metric_names = choose_metrics(config.scores)
        if config.critic != "patchgan":
            _check_discriminator("critic", config.critic, "patchgan")
        if config.late_critic != "patchgan" or config.late_share:
            _check_discriminator("late_critic", config.late_critic)
        if config.warm_up and not config.twin_weight:
            raise SettingsError("A warm_up learns from twins. Set twin_weight, or warm_up to 0.")

        # A run keeps the split that it began with, or it would be scored on frames that it saw.
        format_1 = (stored := earlier_run(config)) and stored["format_version"] == 1
        readers = TRANSLATION_OF_FORMAT_1 if format_1 else TRANSLATION
        read = partial(read_with, readers, config.dataset, config.data_root)
        self.data = read()
        train, test = self.data.train, self.data.test
        if not (train.night and train.day):
            raise SettingsError(
                f"This {config.dataset} data set has {len(train.night)} night and {len(train.day)} "
                "day pictures to train on, so it is only for scoring a translator."
            )
        scenes = Path(config.scenes or "").expanduser()
        self._scenes = list_pictures(scenes) if config.scenes and scenes.is_dir() else []
        if config.scenes and not self._scenes:
            raise SettingsError(f"scenes must be a folder of pictures, and {config.scenes} is not.")
        details = {
            "scene_pictures": fingerprint(self._scenes) if self._scenes else None,
            "night_pictures": fingerprint(train.night),
            "day_pictures": fingerprint(train.day),
            "start_from": None,
        }
        self._start = model_file(model_path(config.start_from)) if config.start_from else None
        if self._start:
            details |= describe_start(self._start, config)
        epoch = len(train.night) / config.batch_size
        config = with_budget(config, epoch, paper_epochs(config.dataset), _STEPS_ON_SAMPLES)
        super().__init__(config, losses, details, TranslationStep)
        pictures = [*train.night, *train.day, *test.night, *test.day, *self._scenes]
        self.refuse_folder_in(config.dataset, config.data_root, pictures, read)

        most = self.most_scored(*_SCORED_PICTURES)
        scored = NightAndDay(spread(test.night, most), spread(test.day, most))
        self.scored = replace(self.data, test=scored)
        self.held_out = self._describe_test(scored)

    @property
    def previews(self) -> list[Path]:
        """The fixed night pictures of the sample sheets: held-out ones where there are any."""
        return spread(self.data.test.night or self.data.train.night, 4)

    def build_step(self) -> TranslationStep:
        step = TranslationStep(self.config, self.device, self.precision == "bfloat16", self.losses)
        if self._start:
            weights = load_translator(self._start, self.device).state_dict()
            step.generator.load_state_dict(weights)
            step.averaged.load_state_dict(weights)
        if self.config.compile:
            step.compile()
        return step

    def streams(self) -> list[CropStream]:
        config, train = self.config, self.data.train
        crop = config.crop_height, config.crop_width
        return [
            CropStream(paths, crop, config.zoom, (config.seed, side))
            for side, paths in enumerate((train.night, train.day, self._scenes))
            if paths
        ]

    def schedule(self, spent: float) -> float:
        return hold_then_decay(spent)

    def save_model(self, step: TranslationStep, provenance: Mapping[str, Any]) -> None:
        save_translator(self.folder.model, step.averaged, self.model_config, provenance)

    def sheet_inputs(self, streams: Sequence[Stream[Any]]) -> list[Tensor]:
        nights = []
        for path in self.previews:
            with contextlib.suppress(PictureError):  # Training or scoring will name it.
                picture = read_picture(path)
                width = np.clip(_SHEET_HEIGHT * picture.shape[1] // picture.shape[0], 16, 1024)
                nights.append(to_tensor(resize_picture(picture, _SHEET_HEIGHT, int(width))))
        return nights

    def draw_sheet(self, step: TranslationStep, inputs: Sequence[Tensor]) -> Tensor:
        """Night above, its translation below."""
        return torch.cat([torch.cat([night, step.averaged(night)], 2) for night in inputs], 3)

    def score(self, progress: Progress) -> dict[str, Any]:
        """The model's scores as plain numbers, then the table with its control and protocol."""
        translated = applying(load_translator(self.folder.model, self.device), self.device)
        weights = self._inception_weights
        scorer = Scorer(self.scored, self._metric_names, self.device, progress, None, weights)
        scores = scorer.compare({UNTRANSLATED: untranslated, "translated": translated})
        plain = {name: estimate.value for name, estimate in scores.rows["translated"].items()}
        return plain | reports.to_json(scores)

    @property
    def _inception_weights(self) -> Path | None:
        given = self.config.inception_weights
        return Path(given).expanduser() if given else None

    def _describe_test(self, scored: NightAndDay) -> str:
        text = f"{fingerprint([*scored.night, *scored.day])}, by {' '.join(self._metric_names)}"
        if {"lpips", "ssim"} & set(self._metric_names):  # Format 1 scored these at half the size.
            text += " at 512x256"
        if self._inception_weights:  # Opened now, so that a wrong file costs no training.
            text += f", {inception(torch.device('cpu'), self._inception_weights).name}"
        return text

    def __str__(self) -> str:
        train, test = self.data.train, self.data.test
        return (
            f"Data: {self.config.dataset}, {len(train.night)} night and {len(train.day)} day "
            f"pictures; {len(test.night)} and {len(test.day)} held out\n"
            + (f"{self.data.why_no_test}\n" if self.data.why_no_test else "")
            + super().__str__()
        )


def _check_discriminator(setting: str, networks: str, *others: str) -> None:
    for name in networks_in(networks):
        refuse_unknown_network(setting, name, *others)
        if full_name(name) in (INCEPTION, OBJECT_NETWORK) or "clip" in name:
            raise SettingsError(f"{setting} cannot be {name}: that network scores the results.")
