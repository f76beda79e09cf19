"""From a picture as it is stored, to the one that is shown."""

from typing import NamedTuple, Self

import numpy as np


class Turn(NamedTuple):
    """Perhaps transposed, and then mirrored where a step is -1."""

    transposed: bool = False
    down: int = 1
    across: int = 1

    @classmethod
    def of_matrix(cls, matrix: list[int]) -> Self:
        """A video's display matrix."""
        a, b, _, c, d = matrix[:5]
        transposed = abs(b) > abs(a)
        return cls(transposed, *(-1 if x < 0 else 1 for x in ((b, c) if transposed else (d, a))))

    @classmethod
    def of_exif(cls, orientation: int) -> Self:
        down, across = (-1 if orientation in group else 1 for group in ((3, 4, 7, 8), (2, 3, 6, 7)))
        return cls(5 <= orientation <= 8, down, across)

    def apply(self, picture: np.ndarray) -> np.ndarray:
        turned = picture.swapaxes(0, 1) if self.transposed else picture
        return np.ascontiguousarray(turned[:: self.down, :: self.across])

    def inverse(self) -> "Turn":
        return Turn(True, self.across, self.down) if self.transposed else self
