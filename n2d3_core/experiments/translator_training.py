"""Carry out a plan: train, keep the model and sample sheets current, and score the result."""

import contextlib
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.crops import CropStream
from n2d3_core.errors import PictureError
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.scoring import UNTRANSLATED, Scorer, applying, untranslated
from n2d3_core.experiments.observer import Observer
from n2d3_core.experiments.runs import Training, carry_out
from n2d3_core.experiments.translator_plan import TranslatorPlan
from n2d3_core.media.pictures import read_picture, resize_picture
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.training.budget import hold_then_decay
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.step import TranslationStep
from n2d3_core.translation.translator_files import load_translator, save_translator

_SHEET_HEIGHT = 216


def train_translator(plan: TranslatorPlan, observer: Observer | None = None) -> dict[str, Any]:
    """Start, resume or finish the planned run. Returns what is in its `metrics.json`."""
    watcher = observer or Observer()
    return carry_out(
        plan, lambda: _prepare(plan), lambda: _score(plan, watcher), plan.held_out, watcher
    )


def _prepare(plan: TranslatorPlan) -> Training:
    recipe, run = plan.recipe, plan.run
    gan = plan.seeded(lambda: TranslationStep(recipe, plan.device, plan.bfloat16))
    if plan.start_from:
        weights = load_translator(plan.start_from, plan.device).state_dict()
        gan.generator.load_state_dict(weights)
        gan.averaged.load_state_dict(weights)
    if plan.compile:
        gan.compile()
    streams = [
        CropStream(paths, (recipe.crop_height, recipe.crop_width), recipe.zoom, (plan.seed, side))
        for side, paths in enumerate((plan.data.train.night, plan.data.train.day))
    ]
    previews = _previews(plan)

    def make_batch(index: int) -> tuple[Tensor, ...]:
        return tuple(stream.batch(index, recipe.batch_size) for stream in streams)

    return Training(
        gan,
        streams,
        make_batch,
        hold_then_decay,
        lambda step: save_translator(run.model, gan.averaged, recipe, plan.provenance(step)),
        lambda: _sheet(gan.averaged, previews) if previews else None,
    )


def _previews(plan: TranslatorPlan) -> list[Tensor]:
    previews = []
    for path in plan.previews:
        with contextlib.suppress(PictureError):  # Training or scoring will name it.
            picture = read_picture(path)
            width = np.clip(_SHEET_HEIGHT * picture.shape[1] // picture.shape[0], 16, 1024)
            small = resize_picture(picture, _SHEET_HEIGHT, int(width))
            previews.append(to_tensor(small).to(plan.device))
    return previews


@torch.no_grad()
def _sheet(generator: Generator, previews: list[Tensor]) -> np.ndarray:
    """Night above, its translation below."""
    columns = [torch.cat([night, generator(night)], dim=2) for night in previews]
    sheet: np.ndarray = to_array(torch.cat(columns, dim=3))[0]
    return sheet


def _score(plan: TranslatorPlan, observer: Observer) -> dict[str, Any]:
    """The model's scores as plain numbers, then the whole table with its control and protocol."""
    generator = load_translator(plan.run.model, plan.device)
    scorer = Scorer(
        plan.scored, plan.metrics, plan.device, observer.track, None, plan.inception_weights
    )
    scores = scorer.compare(
        {UNTRANSLATED: untranslated, "translated": applying(generator, plan.device)}
    )
    plain = {name: estimate.value for name, estimate in scores.rows["translated"].items()}
    return plain | reports.to_json(scores)
