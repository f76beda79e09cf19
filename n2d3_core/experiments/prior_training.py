"""Carry out a UniPrior plan: train by day, keep the model current, and score by day and night."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from n2d3_core.datasets.examples import ExampleStream, balanced
from n2d3_core.datasets.face_windows import FaceStream
from n2d3_core.datasets.layout import NIGHT_LIGHT
from n2d3_core.enhancement.config import choose_config
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.evaluation.predictions import Tester
from n2d3_core.evaluation.task_scores import score_task
from n2d3_core.experiments.observer import Observer
from n2d3_core.experiments.prior_plan import PriorPlan, digest
from n2d3_core.experiments.runs import Training, carry_out
from n2d3_core.media.tensors import to_array
from n2d3_core.physics.signal_prior import as_grey_levels
from n2d3_core.training.budget import constant, cosine
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network, save_network
from n2d3_core.understanding.step import UniPriorStep

_SHEET_WIDTH = 1024


def train_with_prior(plan: PriorPlan, observer: Observer | None = None) -> dict[str, Any]:
    """Start, resume or finish the planned run. Returns what is in its `metrics.json`."""
    watcher = observer or Observer()

    def score() -> dict[str, Any]:
        network = load_network(plan.run.model, plan.task, plan.device)
        enhancer = (
            partial(enhance_pictures, config=choose_config(plan.enhancer, {}))
            if plan.enhancer
            else None
        )
        return score_task(Tester(network, watcher.track, plan.bfloat16), plan.data, enhancer)

    examples = [*plan.data.day, *plan.data.night]
    held_out = f"{digest(examples)}, enhancer {plan.enhancer}"
    if plan.data.light != NIGHT_LIGHT:
        held_out += f", light {plan.data.light}"
    if ignored := sum(len(example.ignored) for example in examples):
        held_out += f", {ignored} boxes ignored"
    return carry_out(plan, lambda: _prepare(plan), score, held_out, watcher)


def open_stream(plan: PriorPlan) -> ExampleStream | FaceStream:
    recipe, data = plan.recipe, plan.data
    size = recipe.height, recipe.width
    if plan.task == "detect_faces":
        return FaceStream(data.train, size, recipe.longest_side, recipe.zoom, plan.seed)
    examples = balanced(data.train) if recipe.balanced else data.train
    return ExampleStream(examples, len(data.classes), size, recipe.zoom, plan.seed)


def _prepare(plan: PriorPlan) -> Training:
    recipe, run, data = plan.recipe, plan.run, plan.data
    learner = plan.seeded(
        lambda: UniPriorStep(
            TaskNetwork(plan.task, recipe, data.classes), plan.device, plan.bfloat16
        )
    )
    stream = open_stream(plan)
    day, targets, _ = (
        part.to(plan.device) for part in stream.batch(0, max(2, _SHEET_WIDTH // recipe.width))
    )
    return Training(
        learner,
        [stream],
        lambda index: stream.batch(index, recipe.batch_size),
        cosine if recipe.schedule == "cosine" else constant,
        lambda step: save_network(run.model, learner.network, plan.provenance(step)),
        lambda: to_array(_sheet(learner, day, targets))[0],
    )


@torch.no_grad()
def _sheet(learner: UniPriorStep, day: Tensor, targets: Tensor) -> Tensor:
    """Rows of day pictures, their twins, and the hue, chroma and edges of both as colours."""
    rows = [day]
    if learner.config.method != "day_only":
        rows.append(learner.twins(day, targets, torch.Generator(day.device).manual_seed(0)))
    if prior := learner.network.prior:
        rows += [as_grey_levels(prior(row))[:, [0, 1, 5]] for row in rows]
    return torch.cat([torch.cat(row.split(1), dim=3) for row in rows], dim=2)
