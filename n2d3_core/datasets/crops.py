"""An endless, shuffled stream of training crops that can be entered at any point."""

import logging
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from torch import Tensor

from n2d3_core.errors import DataError, PictureError
from n2d3_core.io.pictures import read_picture, resize_picture
from n2d3_core.io.tensors import to_tensor

_log = logging.getLogger(__name__)


class CropStream:
    """Random crops and mirror images, each picture once an epoch.

    A batch depends on `seed` and its index alone, so a resumed run needs no stored data order.
    Resized pictures stay in memory up to `memory` bytes; the rest are read when needed.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        crop: tuple[int, int],
        zoom: float,
        seed: Sequence[int],
        memory: int = 600 * 2**20,
    ) -> None:
        self.paths = paths
        self.crop = crop
        self.zoom = zoom
        self.seed = seed
        self.unreadable: dict[Path, str] = {}
        self._memory_left = memory
        self._kept: dict[Path, np.ndarray] = {}
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def batch(self, index: int, size: int) -> Tensor:
        return to_tensor(np.stack([self._crop(index * size + offset) for offset in range(size)]))

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([*self.seed, 0, epoch]).permutation(len(self.paths))

    def _crop(self, number: int) -> np.ndarray:
        picture = self._next_readable(*divmod(number, len(self.paths)))
        rng = np.random.default_rng([*self.seed, 1, number])
        height, width = self.crop
        top, left = rng.integers((picture.shape[0] - height + 1, picture.shape[1] - width + 1))
        crop = picture[top : top + height, left : left + width]
        return cv2.flip(crop, 1) if rng.random() < 0.5 else crop

    def _next_readable(self, epoch: int, position: int) -> np.ndarray:
        order = self._order(epoch)
        for offset in range(len(order)):
            path = self.paths[order[(position + offset) % len(order)]]
            if path not in self.unreadable:
                try:
                    return self._resized(path)
                except PictureError as error:
                    self.unreadable[path] = str(error)
                    _log.warning("Training goes on without %s", error)
        raise DataError(f"None of the {len(order)} pictures in {self.paths[0].parent} can be read")

    def _resized(self, path: Path) -> np.ndarray:
        if path in self._kept:
            return self._kept[path]
        picture = read_picture(path)
        height, width = picture.shape[:2]
        scale = self.zoom * max(self.crop[0] / height, self.crop[1] / width)
        picture = resize_picture(picture, math.ceil(height * scale), math.ceil(width * scale))
        if picture.dtype == np.uint16:
            picture = cv2.convertScaleAbs(picture, alpha=1 / 257)
        if picture.nbytes <= self._memory_left:
            self._memory_left -= picture.nbytes
            self._kept[path] = picture
        return picture
