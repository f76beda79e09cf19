"""Masks and boxes, drawn on their pictures."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from n2d3_core.media.masks import PALETTE
from n2d3_core.media.pictures import to_eight_bits

# A colour-blind reader can tell these two apart.
FOUND, TRUE = (240, 228, 66), (86, 180, 233)


def colour_mask(mask: np.ndarray) -> np.ndarray:
    """Train ids (H, W) in Cityscapes' colours. Ignored pixels are black."""
    return cv2.LUT(cv2.cvtColor(mask, cv2.COLOR_GRAY2RGB), PALETTE[:, None])


def draw_mask(picture: np.ndarray, mask: np.ndarray) -> np.ndarray:
    return cv2.addWeighted(to_eight_bits(picture), 0.5, colour_mask(mask), 0.5, 0)


def draw_boxes(
    picture: np.ndarray, boxes: Iterable[Sequence[float]], colour: tuple[int, int, int] = FOUND
) -> np.ndarray:
    """A copy with a frame at each x1, y1, x2, y2."""
    drawn, thickness = to_eight_bits(picture).copy(), max(2, max(picture.shape) // 500)
    for box in boxes:
        left, top, right, bottom = map(round, box[:4])
        cv2.rectangle(drawn, (left, top), (right, bottom), colour, thickness)
    return drawn
