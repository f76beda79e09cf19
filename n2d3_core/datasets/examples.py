"""Labelled examples with a class or a mask, augmented for training."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import Example
from n2d3_core.datasets.stream import Loaded, Stream
from n2d3_core.media.pictures import read_picture, resize_picture, to_eight_bits
from n2d3_core.media.tensors import to_tensor

_HEADROOM = 1.25  # Kept this much larger than the network's input, to cut windows from.


class ExampleReader:
    def __init__(self, classes: int) -> None:
        self._classes = classes
        self._picture = lru_cache(maxsize=1)(read_picture)  # A frame's boxes follow each other.

    def __call__(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        return example.cut_from(self._picture(example.path, example.as_stored), self._classes)


def balanced(examples: Sequence[Example]) -> list[Example]:
    """Repeat the examples of rare classes, until all classes are drawn about as often."""
    counts = Counter(example.label for example in examples)
    most = max(counts.values())
    return [example for example in examples for _ in range(round(most / counts[example.label]))]


class ExampleStream(Stream[Example]):
    """Random windows of at least 1 / `zoom` of each side, mirrored at random, at one size."""

    def __init__(
        self,
        examples: Sequence[Example],
        classes: int,
        size: tuple[int, int],
        zoom: float,
        seed: int,
    ) -> None:
        super().__init__(examples, self._resized, [seed])
        self.size = size
        self.zoom = zoom
        self._read = ExampleReader(classes)
        if examples[0].corners:
            self.fill_memory()

    def batch(self, index: int, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """Pictures, their targets, and the width over the height that each had."""
        varied = [self._window(loaded, rng) for loaded, rng in self.draw(index, size)]
        pictures, targets, aspects = map(np.stack, zip(*varied, strict=True))
        return (
            to_tensor(pictures),
            torch.as_tensor(
                targets, dtype=torch.float32 if targets.dtype.kind == "f" else torch.long
            ),
            torch.from_numpy(aspects).float(),
        )

    def _window(self, loaded: Loaded, rng: np.random.Generator) -> Loaded:
        picture, target, aspect = loaded
        sides = np.array(picture.shape[:2])
        shares = self.zoom ** -(rng.random() + 0.3 * rng.uniform(-1, 1, 2)).clip(0, 1)
        height, width = np.ceil(sides * shares).astype(int)
        top, left = rng.integers(sides - (height, width) + 1)
        window = np.s_[top : top + height, left : left + width]
        mirror = np.s_[:, :: rng.choice((1, -1))]
        picture = cv2.resize(picture[window], self.size[::-1])[mirror]
        target = _resize_mask(target[window], *self.size)[mirror] if target.ndim else target
        return picture, target, aspect * shares[1] / shares[0]

    def _resized(self, example: Example) -> Loaded:
        picture, target = self._read(example)
        aspect = np.array(picture.shape[1] / picture.shape[0])
        size = [round(side * _HEADROOM) for side in self.size]
        picture = to_eight_bits(resize_picture(picture, *size))
        return picture, _resize_mask(target, *size) if target.ndim else target, aspect


def _resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    return cv2.resize(mask, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
