"""Segmentation masks: a class id for each pixel."""

from pathlib import Path

import numpy as np
from PIL import Image

from n2d3_core.errors import PictureError

IGNORED = 255


def read_mask(path: Path, shape: tuple[int, ...], classes: int) -> np.ndarray:
    """The ids (H, W) of a grey or palette PNG that must fit a picture of `shape`."""
    try:
        with Image.open(path) as image:  # Only Pillow keeps a palette's ids.
            if (image.height, image.width) != shape[:2]:
                raise PictureError(
                    f"{path}: the mask is {image.width}x{image.height}, "
                    f"and its picture {shape[1]}x{shape[0]}"
                )
            mask = np.array(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise PictureError(f"{path}: {error}") from error
    if mask.ndim != 2:
        raise PictureError(f"{path}: a mask must hold class ids in one channel, not colours")
    if (unknown := mask[(mask >= classes) & (mask != IGNORED)]).size:
        raise PictureError(
            f"{path}: unknown class id {unknown.max()}; use 0 to {classes - 1}, or {IGNORED}"
        )
    return mask.astype(np.uint8)
