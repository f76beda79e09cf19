"""Random parts of pictures, as small squares of single pixels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from n2d3_core.datasets.crops import CropStream


class PixelSampleStream(CropStream):
    """Pictures are resized to cover `zoom` times the `side`. A part spans `least` to all of it."""

    def __init__(
        self, paths: Sequence[Path], side: int, zoom: float, least: float, seed: Sequence[int]
    ) -> None:
        super().__init__(paths, (side, side), zoom, seed)
        self.least = least

    def _crop(self, picture: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        share = rng.uniform(self.least, 1)
        grid = share * np.arange(self.crop[0]) / self.crop[0]
        rows, columns = (
            (n * (grid + rng.uniform(0, 1 - share))).astype(int) for n in picture.shape[:2]
        )
        return picture[rows[:, None], columns[:: rng.choice((-1, 1))]]
