"""From what a user typed to a complete, checked plan for training a network with UniPrior."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from n2d3_core.datasets import CLASSIFICATION, SEGMENTATION, read_with
from n2d3_core.datasets.layout import Example, LabelledSet, fingerprint, spread
from n2d3_core.errors import DataError, SettingsError
from n2d3_core.training.budget import Budget
from n2d3_core.training.settings import PriorSettings
from n2d3_core.understanding.recipe import PRESETS, PriorRecipe, Task
from n2d3_core.workflows.plans import FAST_MINUTES, Plan, make_plan, read_settings

_READERS = {"classify": CLASSIFICATION, "segment": SEGMENTATION}
_STEPS_ON_SAMPLES = 50
_PAPER_EPOCHS = 50  # Ours: the supplement gives no length.
_SCORED_PICTURES = {"fast": 10_000, "paper": 1_000_000}


@dataclass(frozen=True)
class PriorPlan(Plan):
    """`data` has as many held-out examples as are to be scored."""

    task: Task
    recipe: PriorRecipe
    data: LabelledSet
    enhancer: str | None

    def __str__(self) -> str:
        data = self.data
        night = "darkened" if data.synthetic_night else "night"
        return (
            f"Data: {self.config['dataset']}, {len(data.train)} day examples of "
            f"{len(data.classes)} classes; {len(data.day)} day and {len(data.night)} {night} held "
            f"out\nMethod: {self.recipe.method}\n{super().__str__()}"
        )


def plan_prior_training(task: Task, **given: object) -> PriorPlan:
    """Takes the fields of `PriorSettings` and `PriorRecipe`. Any left out follows the preset."""
    settings, preset, overrides = read_settings(given, PriorSettings, PriorRecipe, ("codan",))
    recipe = PriorRecipe(**PRESETS[task][preset] | overrides)
    if (recipe.balanced or recipe.keep_shape) and task != "classify":
        raise SettingsError("balanced and keep_shape are only for a classifier.")
    data = read_with(_READERS[task], settings.dataset, settings.data_root)
    if not data.train:
        raise DataError(
            f"This {settings.dataset} data set has no labelled day pictures to train on."
        )
    if preset == "paper":
        budget = Budget(steps=_PAPER_EPOCHS * math.ceil(len(data.train) / recipe.batch_size))
    elif settings.dataset == "samples":
        budget = Budget(steps=_STEPS_ON_SAMPLES)
    else:
        budget = Budget(minutes=FAST_MINUTES)

    details = {"task": task, "classes": list(data.classes), "examples": digest(data.train)}
    most = settings.scored_pictures
    most = _SCORED_PICTURES[preset] if most is None else most
    return PriorPlan(
        **vars(make_plan(settings, preset, budget, details | asdict(recipe), f"{task}-")),
        task=task,
        enhancer=settings.enhancer,
        recipe=recipe,
        data=replace(data, day=spread(data.day, most), night=spread(data.night, most)),
    )


def digest(examples: Sequence[Example]) -> str:
    """Changes with the pictures, their labels and their masks, and not with where they are kept."""
    masks = [label for _, label, _ in examples if not isinstance(label, int)]
    labels = [(label, corners) for _, label, corners in examples if isinstance(label, int)]
    files = [*dict.fromkeys(example.path for example in examples), *masks]
    return f"{fingerprint(files)}, labels {hashlib.sha256(repr(labels).encode()).hexdigest()[:12]}"
