"""Machine-vision cameras put 10, 12 or 14 bits into 16, and do not scale them."""

import logging
from functools import cache

import cv2
import numpy as np

_log = logging.getLogger(__name__)


def at_full_range(pixels: np.ndarray, white: int | None) -> np.ndarray:
    """With `white` at the top of the type's range. By default, it is judged from the values."""
    full = np.iinfo(pixels.dtype).max
    white = white or (_apparent_white(pixels) if full > 255 else full)
    return pixels if white == full else cv2.addWeighted(pixels, full / white, pixels, 0, 0)


def _apparent_white(pixels: np.ndarray) -> int:
    highest = int(pixels.max())
    if highest >= 2**14 or not (pixels % 257).any():  # The latter were widened from 8 bits.
        return 2**16 - 1
    for bits in (10, 12, 14):
        if 2**bits - 2 ** (bits - 8) <= highest < 2**bits:  # Its highlights clip there.
            return int(2**bits - 1)
    if highest < 2**12:
        _say_once("16-bit pictures that use only 12 bits are read as 12-bit ones")
        return 2**12 - 1
    return 2**16 - 1


@cache
def _say_once(message: str) -> None:
    _log.warning(message)
