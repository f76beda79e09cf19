"""Run a task's network over held-out examples, by day and by night."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.examples import Change, ExampleReader, synthetic_night
from n2d3_core.datasets.layout import Example, LabelledSet
from n2d3_core.errors import PictureError
from n2d3_core.media.left_out import LeftOut
from n2d3_core.media.pictures import resize_picture
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.understanding.network import TaskNetwork

Enhancer = Callable[[Tensor], Tensor]
_PIXELS_IN_A_BATCH = 2**18


class Prediction(NamedTuple):
    """`seen` is the network's input (3, h, w), and `size` the picture's own height and width.

    The last two are classes (), masks (H, W), or boxes (N, 4) and scored boxes (M, 5).
    """

    example: Example
    seen: Tensor
    size: tuple[int, ...]
    truth: Tensor
    predicted: Tensor


@dataclass
class Tester:
    network: TaskNetwork
    progress: Callable[[Sequence[Example], str], Iterable[Example]] = lambda examples, _: examples
    bfloat16: bool = False
    left_out: LeftOut = field(default_factory=lambda: LeftOut("Scoring"))

    @torch.inference_mode()
    def predict(
        self, examples: Sequence[Example], changes: Sequence[Change] = (), label: str = "held out"
    ) -> Iterator[Prediction]:
        loaded, head = self._load(self.progress(examples, label), changes), self.network.head
        for shape, alike in groupby(loaded, lambda item: item[1].shape):
            while batch := list(islice(alike, max(1, _PIXELS_IN_A_BATCH // shape[1:].numel()))):
                inputs = torch.stack([seen for _, seen, _, _ in batch])
                outputs = self.network.read(inputs, self.bfloat16)
                for (example, seen, size, truth), output in zip(batch, outputs, strict=True):
                    answer = head.answer(output, size).cpu()
                    yield Prediction(example, seen.cpu(), size, truth, answer)

    def predict_night(
        self, data: LabelledSet, enhancer: Enhancer | None = None
    ) -> Iterator[Prediction]:
        changes: list[Change] = []
        if data.synthetic_night:
            if self.network.task == "classify" and not any(e.corners for e in data.night):
                changes.append(self._shrink)
            changes.append(partial(synthetic_night, light=data.light))
        if enhancer:
            device = self.network.statistics.device
            changes.append(lambda night: to_array(enhancer(to_tensor(night).to(device)))[0])
        return self.predict(data.night, changes, "enhanced" if enhancer else "night")

    def _load(
        self, examples: Iterable[Example], changes: Sequence[Change]
    ) -> Iterator[tuple[Example, Tensor, tuple[int, ...], Tensor]]:
        read = ExampleReader(len(self.network.classes), changes)
        for example in examples:
            try:
                picture, truth = read(example)
            except PictureError as error:
                self.left_out.note(error)
                continue
            seen = self.network.fitted(to_tensor(picture).to(self.network.statistics.device))
            yield example, seen[0], picture.shape[:2], torch.from_numpy(truth)

    def _shrink(self, picture: np.ndarray) -> np.ndarray:
        """Before darkening, or a large photo's noise would average away."""
        recipe, (height, width) = self.network.config, picture.shape[:2]
        scale = min(1, max(recipe.height / height, recipe.width / width))
        return resize_picture(picture, round(height * scale), round(width * scale))
