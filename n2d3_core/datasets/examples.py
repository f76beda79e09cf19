"""Labelled examples as arrays: as they are for testing, and varied for training."""

import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.layout import NIGHT_LIGHT, Example
from n2d3_core.datasets.stream import Loaded, Stream
from n2d3_core.errors import PictureError
from n2d3_core.media.masks import read_mask
from n2d3_core.media.pictures import cut_box, read_picture, resize_picture, to_eight_bits
from n2d3_core.media.tensors import to_tensor

Change = Callable[[np.ndarray], np.ndarray]
_HEADROOM = 1.25  # Kept this much larger than the network's input, to cut windows from.


class ExampleReader:
    """Each whole picture goes through `changes`, such as darkening, before a box is cut from it."""

    def __init__(self, classes: int, changes: Sequence[Change] = ()) -> None:
        self._classes, self._changes = classes, changes
        self._picture = lru_cache(maxsize=1)(self._changed)  # A frame's boxes follow each other.

    def __call__(self, example: Example) -> tuple[np.ndarray, np.ndarray]:
        """The example's pixels, and its class (), its mask (H, W) or its faces (N, 4)."""
        picture = self._picture(example.path)
        if example.corners:
            picture = cut_box(picture, example.corners)
            if not picture.size:
                raise PictureError(f"{example.path}: the box {example.corners} lies outside it")
        if isinstance(example.label, Path):
            return picture, read_mask(example.label, picture.shape, self._classes)
        if isinstance(example.label, tuple):
            return picture, np.array(example.label, np.float32).reshape(-1, 4)
        return picture, np.array(example.label)

    def _changed(self, path: Path) -> np.ndarray:
        picture = read_picture(path)
        for change in self._changes:
            picture = change(picture)
        return picture


def synthetic_night(day: np.ndarray, light: float = NIGHT_LIGHT) -> np.ndarray:
    """A fixed test: this share of the light, 2,000 photons for white, 8 bits, JPEG quality 75."""
    rng = np.random.default_rng(zlib.crc32(day.tobytes()))
    photons = rng.poisson((to_eight_bits(day) / 255) ** 2.2 * light * 2000)
    dark = (255 * (photons / 2000).clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)
    _, encoded = cv2.imencode(".jpg", dark[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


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
            torch.from_numpy(targets).long(),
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
