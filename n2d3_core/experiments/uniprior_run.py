"""What is particular to a UniPrior run, for any task: its data, step, sample sheets and scores."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from n2d3_core.augment.synthetic_night import NIGHT_LIGHT
from n2d3_core.datasets import read_with
from n2d3_core.datasets.layout import Example, LabelledSet, fingerprint, spread
from n2d3_core.datasets.stream import Stream
from n2d3_core.enhancement import config as enhancement
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.errors import DataError
from n2d3_core.experiments.configuring import choose_config, with_budget
from n2d3_core.experiments.runs import Run
from n2d3_core.media.pretrained import refuse_unknown_network
from n2d3_core.physics.signal_prior import as_grey_levels
from n2d3_core.progress import Progress
from n2d3_core.training.budget import cosine
from n2d3_core.training.code_digests import digest as code_digest
from n2d3_core.training.losses import Loss
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network, save_network
from n2d3_core.understanding.scoring import score_network
from n2d3_core.understanding.step import UniPriorStep
from n2d3_core.understanding.tasks import TASKS, Task

_PAPER_EPOCHS = 50  # Ours: the supplement gives no length.
_SCORED_PICTURES = 10_000, 1_000_000  # For fast, and for paper.
_SHEET_WIDTH = 1024


class UniPriorRun(Run[UniPriorConfig, UniPriorStep]):
    """`data` has as many held-out examples as are to be scored."""

    def __init__(
        self, task: Task, losses: Sequence[Loss[Any]], settings: Mapping[str, object]
    ) -> None:
        self.task = task
        presets = task.presets_on(str(settings.get("dataset") or UniPriorConfig.dataset))
        config = choose_config(UniPriorConfig, settings, presets, task.paper_datasets)
        task.check(config)
        refuse_unknown_network("backbone", config.backbone)
        refuse_unknown_network("teacher", config.teacher)

        sources = [(config.dataset, config.data_root)]
        if config.test_dataset or config.test_root:
            sources.append((config.test_dataset or config.dataset, config.test_root))
        sets = {source: read_with(task.datasets, *source) for source in sources}
        data = _tested_on(sets[sources[0]], sets[sources[-1]], config.dataset)
        details = {"task": task.name, "classes": list(data.classes), "examples": digest(data.train)}
        epoch = len(data.train) / config.batch_size
        config = with_budget(config, epoch, _PAPER_EPOCHS, task.steps_on_samples)
        code = UniPriorStep, task.head, task.training_data
        super().__init__(config, losses, details, code, f"{task.name}-")
        for source, found in sets.items():
            pictures = (example.path for example in (*found.train, *found.day, *found.night))
            self.refuse_folder_in(*source, pictures, partial(read_with, task.datasets, *source))

        most = self.most_scored(*_SCORED_PICTURES)
        self.data = replace(data, day=spread(data.day, most), night=spread(data.night, most))
        self.held_out = self._describe_test()

    def build_step(self) -> UniPriorStep:
        network = TaskNetwork(self.task, self.model_config, self.data.classes)
        return UniPriorStep(network, self.device, self.precision == "bfloat16", self.losses)

    def streams(self) -> list[Stream[Example]]:
        data, config = self.data, self.config
        return [self.task.training_data(data.train, len(data.classes), config, config.seed)]

    def schedule(self, spent: float) -> float:
        return cosine(spent) if self.config.schedule == "cosine" else 1.0

    def save_model(self, step: UniPriorStep, provenance: Mapping[str, Any]) -> None:
        save_network(self.folder.model, step.network, provenance)

    def sheet_inputs(self, streams: Sequence[Stream[Any]]) -> list[Tensor]:
        return list(streams[0].batch(0, max(2, _SHEET_WIDTH // self.config.width)))

    def draw_sheet(self, step: UniPriorStep, inputs: Sequence[Tensor]) -> Tensor:
        """Rows of day pictures, their twins, and the hue, chroma and edges of both as colours."""
        day, targets, _ = inputs
        rows = [day]
        if self.config.method != "day_only":
            rows.append(step.twins(day, targets, torch.Generator(day.device).manual_seed(0)))
        if prior := step.network.prior:
            rows += [as_grey_levels(prior(row))[:, [0, 1, 5]] for row in rows]
        return torch.cat([torch.cat(row.split(1), dim=3) for row in rows], dim=2)

    def score(self, progress: Progress) -> dict[str, Any]:
        network, enhancer = load_network(self.folder.model, self.task, self.device), None
        if preset := self.config.enhancer:
            enhancer = partial(enhance_pictures, config=enhancement.choose_config(preset, {}))
        return score_network(network, self.data, enhancer, progress, self.precision == "bfloat16")

    def _describe_test(self) -> str:
        examples = [*self.data.day, *self.data.night]
        text = f"{digest(examples)}, enhancer {self.config.enhancer}"
        if self.task.name not in TASKS:  # A user's task is scored again when its code is edited.
            task = self.task
            text += f", code {code_digest([task.score, task.head, task.resize], whole=True)}"
        if self.data.light != NIGHT_LIGHT:
            text += f", light {self.data.light}"
        if ignored := sum(len(example.ignored) for example in examples):
            text += f", {ignored} boxes ignored"
        return text

    def __str__(self) -> str:
        data = self.data
        night = "darkened" if data.synthetic_night else "night"
        return (
            f"Data: {self.config.dataset}, {len(data.train)} day examples of "
            f"{len(data.classes)} classes; {len(data.day)} day and {len(data.night)} {night} held "
            f"out\nMethod: {self.config.method}\n{super().__str__()}"
        )


def _tested_on(data: LabelledSet, test: LabelledSet, name: str) -> LabelledSet:
    """The training examples of the set `name`, and the held-out ones that it or another has."""
    if not data.train:
        raise DataError(
            f"This {name} data set has no labelled day pictures to train on. "
            "A set of nights can be given as test_dataset."
        )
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
