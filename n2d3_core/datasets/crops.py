"""Random crops and mirror images of unlabelled pictures."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.stream import MEMORY, Loaded, Stream
from n2d3_core.media.pictures import read_picture, resize_picture, to_eight_bits


class CropStream(Stream[Path]):
    """Pictures are resized to cover the crop `zoom` times over."""

    def __init__(
        self,
        paths: Sequence[Path],
        crop: tuple[int, int],
        zoom: float,
        seed: Sequence[int],
        memory: int = MEMORY,
    ) -> None:
        super().__init__(paths, self._resized, seed, memory)
        self.crop = crop
        self.zoom = zoom

    def batch(self, index: int, size: int) -> Tensor:
        """In uint8, of which a GPU gets four times as many in a second."""
        crops = [self._crop(picture, rng) for (picture,), rng in self.draw(index, size)]
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2)

    def _crop(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        height, width = self.crop
        top, left = rng.integers((picture.shape[0] - height + 1, picture.shape[1] - width + 1))
        crop = picture[top : top + height, left : left + width]
        return cv2.flip(crop, 1) if rng.random() < 0.5 else crop

    def _resized(self, path: Path) -> Loaded:
        picture = read_picture(path)
        height, width = picture.shape[:2]
        scale = self.zoom * max(self.crop[0] / height, self.crop[1] / width)
        picture = resize_picture(picture, math.ceil(height * scale), math.ceil(width * scale))
        return (to_eight_bits(picture),)
