"""Carry out a plan: train, keep the model and sample sheets current, and score the result."""

import contextlib
import json
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.crops import CropStream
from n2d3_core.datasets.layout import fingerprint
from n2d3_core.errors import PictureError
from n2d3_core.evaluation.scoring import FEWEST_PICTURES, Method, Scorer, untranslated
from n2d3_core.io import atomic
from n2d3_core.io.paths import BDD100K_NOTICE
from n2d3_core.io.pictures import read_picture, resize_picture, write_picture
from n2d3_core.io.tensors import to_array, to_tensor
from n2d3_core.training.loop import Status, fit
from n2d3_core.translation.gan import TranslationGAN
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.translator_files import load_translator, save_translator
from n2d3_core.workflows.observer import Observer
from n2d3_core.workflows.translator_plan import Plan

_SHEET_HEIGHT = 216


def train_translator(plan: Plan, observer: Observer | None = None) -> dict[str, Any]:
    """Start, resume or finish the planned run. Returns what is in its `metrics.json`.

    A finished run is only scored again, and only if its held-out pictures have changed.
    """
    run, watcher = plan.run, observer or Observer()
    with run.claim(plan.config):
        finished = run.metrics.exists() and run.model.exists()
        metrics: dict[str, Any] = (
            json.loads(run.metrics.read_bytes()) if finished else _train(plan, watcher)
        )
        held_out = fingerprint([*plan.scored.night, *plan.scored.day])
        if metrics.get("held_out") != held_out:
            effort = {name: metrics[name] for name in ("steps", "seconds", "device", "precision")}
            metrics = effort | _score(plan, watcher) | {"held_out": held_out}
            atomic.write_json(run.metrics, metrics)
    return metrics


def _train(plan: Plan, observer: Observer) -> dict[str, Any]:
    recipe, run = plan.recipe, plan.run
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(plan.seed)
        gan = TranslationGAN(recipe, plan.device, plan.bfloat16)
    streams = [
        CropStream(paths, (recipe.crop_height, recipe.crop_width), recipe.zoom, (plan.seed, side))
        for side, paths in enumerate((plan.data.train.night, plan.data.train.day))
    ]
    previews = _previews(plan)

    def make_batch(index: int) -> tuple[Tensor, ...]:
        return tuple(stream.batch(index, recipe.batch_size) for stream in streams)

    def publish(step: int) -> None:
        provenance = plan.config | {"trained_steps": step}
        if plan.config["dataset"] == "bdd100k":
            provenance["notice"] = BDD100K_NOTICE.read_text(encoding="utf-8")
        save_translator(run.model, gan.averaged, recipe, provenance)
        if previews:
            write_picture(run.sheet(step), _sheet(gan.averaged, previews))

    def after_step(status: Status) -> None:
        for stream in streams:
            if stream.unreadable:
                run.note_unreadable(list(stream.unreadable.values()))
        if status.milestone:
            publish(status.step)
        observer.after_step(run, status)

    position = fit(gan, make_batch, plan.budget, run, plan.seed, after_step)
    if not run.model.exists():
        publish(position.step)
    return {
        "steps": position.step,
        "seconds": round(position.seconds, 1),
        "device": plan.device.type,
        "precision": plan.precision,
    }


def _previews(plan: Plan) -> list[Tensor]:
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


def _score(plan: Plan, observer: Observer) -> dict[str, Any]:
    night, day, unreadable = plan.scored.night, plan.scored.day, plan.run.note_unreadable()
    if min(len(night), len(day)) < FEWEST_PICTURES:
        return {
            "not_scored": f"FID and KID need {FEWEST_PICTURES} held-out pictures on each side; "
            f"this run has {len(night)} night and {len(day)} day.",
            "unreadable": unreadable,
        }
    scorer = Scorer(day, plan.data.boxes, plan.device, progress=observer.track)
    generator = load_translator(plan.run.model, plan.device)
    methods: dict[str, Method] = {"untranslated": untranslated, "translated": generator}
    scores = scorer.score(
        {name: scorer.observe(night, method, name) for name, method in methods.items()}
    )
    return {
        **scores.rows["translated"],
        "untranslated": scores.rows["untranslated"],
        "protocol": scores.protocol,
        "unreadable": unreadable + sorted(scorer.unreadable),
    }
