"""Make a pretrained network better in the dark, without labels.

The frozen network on a day picture teaches its copy on the same picture, darkened.
"""

import contextlib
import copy
import itertools
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from n2d3_core.datasets import day_and_twin
from n2d3_core.datasets.layout import spread
from n2d3_core.errors import ModelError
from n2d3_core.media.model_files import refuse_non_finite_weights
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.devices import pick_device
from n2d3_core.ops.resizing import resize, size_of_area
from n2d3_core.progress import Progress, silent
from n2d3_core.training.budget import Budget, cosine
from n2d3_core.training.settings import Count, Positive, Seed, convert
from n2d3_core.understanding.feature_taps import Responses, Taps, find_taps, read_responses
from n2d3_core.understanding.model_inputs import resizes_itself, stated_size, usual_normalisation

_RATE = 3e-3  # Of each weight tensor's own size, since networks differ in that.
_WARM_UP_STEPS = 10
_FEATURE_WEIGHT = 0.25
_WINDOW = 256
_LARGEST_AREA = 960 * 540
_BATCHES = 3, 9  # For large and for small pictures. A third of each stays in daylight.
_FEWEST_DAYS, _MOST_HELD_OUT = 8, 12
_Side = Annotated[int, Meta(ge=32, le=4096)]
_log = logging.getLogger(__name__)


def response_gap(student: Responses, teacher: Responses) -> Tensor:
    """For each picture (B,), the squared error of outputs and features over their variance."""

    def gap(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> Tensor | float:
        errors = (
            (a - b).square().reshape(len(a), -1).mean(1) / (b.var() + 1e-12)
            for a, b in zip(ours, theirs, strict=True)
        )
        return sum(errors) / max(1, len(theirs))

    features = torch.as_tensor(gap(student.features, teacher.features))
    return gap(student.outputs, teacher.outputs) + _FEATURE_WEIGHT * features


@torch.inference_mode(False)
@torch.enable_grad()
@without_autocast()
def adapt[Model: nn.Module](
    model: Model,
    day: AnyPath,
    night: AnyPath | None = None,
    minutes: float = 30,
    *,
    steps: int | None = None,
    size: tuple[int, int] | None = None,
    normalise: Callable[[Tensor], Tensor] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: Progress = silent,
) -> Model:
    """A copy of a pretrained PyTorch model, trained without labels to see in the dark.

    Only the values of its backbone's weights differ, so it saves and loads as before. If it is no
    nearer to the teacher on held-out pictures, a warning says so, and the copy is unchanged.

    Args:
        model: A classifier, segmenter or detector that takes one batch (B, 3, H, W).
        day: A folder of at least 8 daylight pictures, like those that the model will see.
        night: A folder of real nights. The darkened pictures take their brightness and colour.
        minutes: The time to train for.
        steps: If these run out first, they end the training, and it can be repeated exactly.
        size: The height and width at which you give the model whole pictures. By default, the
            size that it states, or else the first picture's, up to the area of 960 × 540.
        normalise: From pictures (B, 3, H, W) in [0, 1] to the model's input. It is known for
            models of timm and transformers, for torchvision's detectors, and for ours.
        progress: `n2d3_core.progress.bars` shows it.
    """
    began = time.monotonic()
    budget = Budget(convert("steps", steps, Count | None), convert("minutes", minutes, Positive))
    rng = torch.Generator().manual_seed(convert("seed", seed, Seed))
    if not isinstance(model, nn.Module):
        raise ModelError(f"adapt needs a torch.nn.Module, not {type(model).__name__}.")
    refuse_non_finite_weights(model, type(model).__name__)
    target, prepare = pick_device(device), normalise or usual_normalisation(model)

    days, colours = day_and_twin.unlabelled_pictures("day", day, _FEWEST_DAYS), None
    if night is not None:
        colours = day_and_twin.mean_colours(day_and_twin.unlabelled_pictures("night", night, 1))
    first = next(day_and_twin.readable(days))
    stated = stated_size(model)
    height, width = (
        convert("size", size, tuple[_Side, _Side] | None)
        or stated
        or size_of_area(first, min(first.shape[2:].numel(), _LARGEST_AREA), multiple=4)
    )
    whole = prepare(resize(first, (height, width)).to(target))
    windows = [None] if stated or resizes_itself(model) else [_WINDOW, None]
    teacher, window, taps = _fitted(model, whole, windows)
    batch = _BATCHES[height * width < 128**2]

    def pairs(pictures: Iterable[Tensor]) -> Tensor:
        both = [day_and_twin.with_twin(picture, window, colours, rng) for picture in pictures]
        return torch.stack(both, 1).to(target)

    unseen = spread(days, min(_MOST_HELD_OUT, len(days) // 4))
    held_out = pairs(day_and_twin.readable(unseen, (height, width)))
    stream = day_and_twin.shuffled([p for p in days if p not in unseen], (height, width), rng)

    student = copy.deepcopy(teacher)
    optimiser = _optimiser(student, taps.earlier)

    def gaps(pictures: Tensor, by_day: Tensor) -> Tensor:
        return response_gap(
            read_responses(student, taps.parts, prepare(pictures)),
            read_responses(teacher, taps.parts, prepare(by_day)),
        )

    @torch.no_grad()
    def held_out_gap() -> float:
        """By day and in the dark together, so that a gain by night cannot hide a loss by day."""
        return sum(float(gaps(both, both[:1]).sum()) for both in held_out.unbind(1))

    before = held_out_gap()
    for step in progress(itertools.count(), "steps"):
        if (spent := budget.spent(step, time.monotonic() - began)) >= 1:
            break
        # With `steps`, the clock has no say in the rate, or no run could be repeated.
        share = cosine(step / budget.steps if budget.steps else spent)
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * share * min(1, (step + 1) / _WARM_UP_STEPS)
        by_day, dark = pairs(itertools.islice(stream, batch))
        lit = batch // 3
        each = gaps(torch.cat([by_day[:lit], dark[lit:]]), by_day)
        (each[:lit].mean() + each[lit:].mean()).backward()
        nn.utils.clip_grad_norm_(student.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    adapted = copy.deepcopy(model)
    if (after := held_out_gap()) < before:
        _log.info("The gap on held-out pictures fell by %.0f%%.", 100 * (1 - after / before))
        adapted.load_state_dict(student.state_dict())
    else:
        _log.warning("%d steps did not help on held-out pictures; the model is unchanged.", step)
    return adapted


def _fitted(
    model: nn.Module, whole: Tensor, windows: Sequence[int | None]
) -> tuple[nn.Module, int | None, Taps]:
    """A frozen copy, the side of its training windows, and its taps, in the fastest way that works.

    Some networks take only one size, and some `view` their maps, which channels-last forbids.
    """
    teacher = copy.deepcopy(model).float().to(whole.device).eval().requires_grad_(False)

    def attempt(
        layout: torch.memory_format, window: int | None
    ) -> tuple[nn.Module, int | None, Taps]:
        teacher.to(memory_format=layout)
        return teacher, window, find_taps(teacher, whole[..., :window, :window].contiguous())

    *faster, plainest = itertools.product((torch.channels_last, torch.contiguous_format), windows)
    for way in faster:
        with contextlib.suppress(ModelError):
            return attempt(*way)
    return attempt(*plainest)


def _optimiser(student: nn.Module, modules: Sequence[str]) -> torch.optim.Optimizer:
    weights = dict.fromkeys(w for name in modules for w in student.get_submodule(name).parameters())
    groups = [
        {"params": [weight], "peak": _RATE * max(float(weight.square().mean().sqrt()), 1e-3)}
        for weight in weights
    ]
    for weight in weights:
        weight.requires_grad_()
    return torch.optim.Adam(groups, betas=(0.9, 0.99), fused=True)
