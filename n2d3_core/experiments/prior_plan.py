"""From what a user typed to a complete, checked plan for training a network with UniPrior."""

import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from n2d3_core.datasets import BY_TASK, read_with
from n2d3_core.datasets.layout import Example, LabelledSet, fingerprint, spread
from n2d3_core.errors import DataError, SettingsError
from n2d3_core.experiments.plans import (
    Lengths,
    Plan,
    make_plan,
    most_scored,
    preset_values,
    read_settings,
)
from n2d3_core.training.settings import PriorSettings
from n2d3_core.understanding.config import PRESETS, Task, UniPriorConfig

_PAPER_SETS = ("codan", "cityscapes", "wider-face")
_COMMANDS = {
    "classify": "train-classifier",
    "segment": "train-segmenter",
    "detect_faces": "train-detector",
}
_STEPS_ON_SAMPLES = {"classify": 50, "segment": 60, "detect_faces": 150}
# A detector needs about a hundred steps to get going, and on small windows they are quick.
_FAST_ON_SAMPLE_FACES = {
    "height": 96,
    "width": 96,
    "longest_side": 160,
    "zoom": 1.2,
    "teacher_tokens": 9,
    "least_light": 0.001,
}
_ONLY_FOR = {
    "balanced": ["classify"],
    "keep_shape": ["classify"],
    "labelled_light": ["segment"],
    "longest_side": ["detect_faces"],
    "stages": ["classify", "segment"],
    "head": ["segment", "detect_faces"],
}
_PAPER_EPOCHS = 50  # Ours: the supplement gives no length.
_SCORED_PICTURES = {"fast": 10_000, "paper": 1_000_000}


@dataclass(frozen=True)
class PriorPlan(Plan):
    """`data` has as many held-out examples as are to be scored."""

    task: Task
    recipe: UniPriorConfig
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
    """Takes the fields of `PriorSettings` and `UniPriorConfig`. Any left out follows the preset."""
    settings, preset, overrides = read_settings(given, PriorSettings, UniPriorConfig, _PAPER_SETS)
    presets = PRESETS[task]
    if (task, settings.dataset) == ("detect_faces", "samples"):
        presets = presets | {"fast": presets["fast"] | _FAST_ON_SAMPLE_FACES}
    values = preset_values(presets, preset, UniPriorConfig, settings.run_dir)
    recipe = UniPriorConfig(**values | overrides)
    for name, tasks in _ONLY_FOR.items():
        if task not in tasks and getattr(recipe, name) != getattr(UniPriorConfig, name):
            raise SettingsError(f"{name} is only for {' and '.join(tasks)}, not for {task}.")
    data = read_with(BY_TASK[task], settings.dataset, settings.data_root)
    if not data.train:
        raise DataError(
            f"This {settings.dataset} data set has no labelled day pictures to train on. "
            "A set of nights can be given as test_dataset."
        )
    if settings.test_dataset or settings.test_root:
        name = settings.test_dataset or settings.dataset
        data = _tested_on(data, read_with(BY_TASK[task], name, settings.test_root))
    details: dict[str, Any] = {
        "task": task,
        "classes": list(data.classes),
        "examples": digest(data.train),
    }
    lengths = Lengths(len(data.train), _PAPER_EPOCHS, _STEPS_ON_SAMPLES[task])
    details |= asdict(recipe)
    most = most_scored(settings, _SCORED_PICTURES[preset])
    return PriorPlan(
        **vars(make_plan(settings, preset, lengths, details, _COMMANDS[task], given, f"{task}-")),
        task=task,
        enhancer=settings.enhancer,
        recipe=recipe,
        data=replace(data, day=spread(data.day, most), night=spread(data.night, most)),
    )


def _tested_on(data: LabelledSet, test: LabelledSet) -> LabelledSet:
    """The training examples of one set, and the held-out ones that another has."""
    if list(test.classes) != list(data.classes):
        raise DataError(
            f"The test set's classes ({', '.join(test.classes)}) are not those of training "
            f"({', '.join(data.classes)})."
        )
    return replace(test, train=data.train, day=test.day or data.day)


def digest(examples: Sequence[Example]) -> str:
    """Changes with the pictures, their labels and their masks, and not with where they are kept.

    Nor with the boxes to ignore, which the digests of stored runs do not hold.
    """
    masks = [e.label for e in examples if isinstance(e.label, Path)]
    labels = [(e.label, e.corners) for e in examples if not isinstance(e.label, Path)]
    files = [*dict.fromkeys(example.path for example in examples), *masks]
    return f"{fingerprint(files)}, labels {hashlib.sha256(repr(labels).encode()).hexdigest()[:12]}"
