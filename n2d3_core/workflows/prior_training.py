"""Carry out a UniPrior plan: train by day, keep the model current, and score by day and night."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from n2d3_core.datasets.examples import ExampleStream, balanced
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.enhancement.recipe import choose_recipe
from n2d3_core.evaluation.predictions import Tester
from n2d3_core.io.pictures import write_picture
from n2d3_core.io.tensors import to_array
from n2d3_core.physics.dark_twins import make_dark_twins
from n2d3_core.physics.signal_prior import as_grey_levels
from n2d3_core.training.budget import constant, cosine
from n2d3_core.training.checkpoint import Position
from n2d3_core.training.loop import Status, fit
from n2d3_core.understanding.learner import PriorLearner
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network, save_network
from n2d3_core.workflows.observer import Observer
from n2d3_core.workflows.plans import carry_out
from n2d3_core.workflows.prior_plan import PriorPlan, digest

_SHEET_WIDTH = 1024


def train_with_prior(plan: PriorPlan, observer: Observer | None = None) -> dict[str, Any]:
    """Start, resume or finish the planned run. Returns what is in its `metrics.json`."""
    watcher = observer or Observer()

    def score() -> dict[str, Any]:
        network = load_network(plan.run.model, plan.task, plan.device)
        enhancer = (
            partial(enhance_pictures, recipe=choose_recipe(plan.enhancer, {}))
            if plan.enhancer
            else None
        )
        return Tester(network, watcher.track, plan.bfloat16).score(plan.data, enhancer)

    held_out = f"{digest([*plan.data.day, *plan.data.night])}, enhancer {plan.enhancer}"
    return carry_out(plan, lambda: _train(plan, watcher), score, held_out)


def _train(plan: PriorPlan, observer: Observer) -> Position:
    recipe, run, data = plan.recipe, plan.run, plan.data
    learner = plan.seeded(
        lambda: PriorLearner(
            TaskNetwork(plan.task, recipe, data.classes), plan.device, plan.bfloat16
        )
    )
    examples = balanced(data.train) if recipe.balanced else data.train
    size = recipe.height, recipe.width
    stream = ExampleStream(examples, len(data.classes), size, recipe.zoom, plan.seed)
    previews = stream.batch(0, max(2, _SHEET_WIDTH // recipe.width))[0]

    def publish(step: int) -> None:
        save_network(run.model, learner.network, plan.provenance(step))
        write_picture(run.sheet(step), to_array(_sheet(learner, previews))[0])

    def after_step(status: Status) -> None:
        if stream.unreadable:
            run.note_unreadable(list(stream.unreadable.values()))
        if status.milestone:
            publish(status.step)
        observer.after_step(run, status)

    def make_batch(index: int) -> tuple[Tensor, ...]:
        return stream.batch(index, recipe.batch_size)

    schedule = cosine if recipe.schedule == "cosine" else constant
    position = fit(learner, make_batch, plan.budget, run, plan.seed, after_step, schedule)
    if not run.model.exists():
        publish(position.step)
    return position


@torch.no_grad()
def _sheet(learner: PriorLearner, day: Tensor) -> Tensor:
    """Rows of day pictures, their twins, and the hue, chroma and edges of both as colours."""
    rows = [day]
    if learner.recipe.method != "day_only":
        rng = torch.Generator().manual_seed(0)
        rows.append(make_dark_twins(day, learner.recipe.street_share, rng))
    if prior := learner.network.prior:
        rows += [as_grey_levels(prior(row.to(learner.device)))[:, [0, 1, 5]].cpu() for row in rows]
    return torch.cat([torch.cat(row.split(1), dim=3) for row in rows], dim=2)
