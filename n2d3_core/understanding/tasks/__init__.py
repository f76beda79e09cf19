"""A task is one module here, or one file of your own: its head, data, score and presets.

`n2d3 --help` imports this file, so the tasks, and torch with them, are loaded only when needed.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from n2d3_core.errors import SettingsError, suggest
from n2d3_core.plugins import is_reference, load_reference

if TYPE_CHECKING:
    import numpy as np
    from torch import Tensor

    from n2d3_core.datasets.layout import Example, LabelledSet, Reader
    from n2d3_core.evaluation.engine import Metric, Prediction
    from n2d3_core.understanding.config import UniPriorConfig
    from n2d3_core.understanding.head import Head

TASKS = {"classify": "classification", "segment": "segmentation", "detect_faces": "face_detection"}
# What every task's `fast` preset starts from.
FAST = {"teacher": "vit_small_patch14_dinov2.lvd142m", "street_share": 0.85, "weight_decay": 0.05}


def random_windows(
    examples: Sequence[Example], classes: int, config: UniPriorConfig, seed: int
) -> Any:
    """Training data for labels that are a class or a mask."""
    from n2d3_core.datasets.examples import ExampleStream, balanced

    drawn = balanced(examples) if config.balanced else examples
    return ExampleStream(drawn, classes, (config.height, config.width), config.zoom, seed)


@dataclass(frozen=True, eq=False, kw_only=True)
class Task:
    name: str
    """It starts the name of its run folders."""
    kind: str
    """What its model files say that they hold, such as "classifier"."""
    head: Callable[[Sequence[int], int, UniPriorConfig], Head]
    """From the channels of the backbone's stages, the number of classes, and the config."""
    datasets: Mapping[str, Reader[LabelledSet]]
    """The readers that `dataset` can name. That setting's default is "samples"."""
    score: Metric[Sequence[Prediction]]
    """Such as `Mean(name, function)`. It sees the predictions for one picture at a time."""
    presets: Mapping[str, Mapping[str, Any]] = field(
        default_factory=lambda: {"paper": {}, "fast": FAST}
    )
    """Where `paper` and `fast` differ from the config's defaults."""
    paper_datasets: Collection[str] = ()
    """On these, `paper` is the default preset on CUDA."""
    steps_on_samples: int = 50
    fast_on_samples: Mapping[str, Any] = field(default_factory=dict)
    """Where `fast` differs on the `samples` set."""
    own_settings: Collection[str] = ()
    """The task-specific settings, such as `longest_side`, that it accepts."""
    training_data: Callable[[Sequence[Example], int, UniPriorConfig, int], Any] = random_windows
    """From the examples, the number of classes, the config and a seed."""
    resize: Callable[[Tensor, UniPriorConfig], Tensor] | None = None
    """Brings whole pictures to the network's size. By default, stretched to height × width."""
    before_darkening: Callable[[np.ndarray, UniPriorConfig], np.ndarray] | None = None
    """What is done to a whole held-out picture before it becomes a synthetic night."""
    other_lights: Sequence[float] = ()
    """A synthetic night is also scored with these shares of the day's light."""

    def __post_init__(self) -> None:
        if self.presets.keys() != {"paper", "fast"}:
            raise SettingsError(f"The task {self.name!r} needs the presets paper and fast.")
        if not hasattr(self.score, "observe"):
            raise SettingsError(f"The task {self.name!r} needs a Metric, such as Mean, as score.")

    def presets_on(self, dataset: str) -> Mapping[str, Mapping[str, Any]]:
        if dataset != "samples":
            return self.presets
        return {**self.presets, "fast": {**self.presets["fast"], **self.fast_on_samples}}

    def check(self, config: UniPriorConfig) -> None:
        """Refuse a setting that is for other tasks, and would do nothing or harm here."""
        tasks = [find_task(name) for name in TASKS]
        for setting in sorted({s for task in tasks for s in task.own_settings}):
            changed = getattr(config, setting) != getattr(type(config), setting)
            if changed and setting not in self.own_settings:
                takers = " and ".join(task.name for task in tasks if setting in task.own_settings)
                raise SettingsError(f"{setting} is only for {takers}, not for {self.name}.")


def find_task(task: str | Task) -> Task:
    """One of `TASKS` by its name, or your own: as `file.py:NAME`, or the `Task` itself."""
    if isinstance(task, Task):
        return task
    if is_reference(task):
        found: Task = load_reference(task, Task)
    elif task in TASKS:
        found = import_module(f"{__name__}.{TASKS[task]}").TASK
    else:
        raise SettingsError(f"Unknown task {task!r}. {suggest(task, [*TASKS, 'file.py:NAME'])}")
    return found
