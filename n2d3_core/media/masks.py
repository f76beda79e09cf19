"""Segmentation masks: a class id for each pixel."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from n2d3_core.errors import PictureError
from n2d3_core.media import atomic

IGNORED = 255
# Cityscapes' colours and label ids, in the order of its train ids.
CLASS_COLOURS = (
    *((128, 64, 128), (244, 35, 232), (70, 70, 70), (102, 102, 156), (190, 153, 153)),
    *((153, 153, 153), (250, 170, 30), (220, 220, 0), (107, 142, 35), (152, 251, 152)),
    *((70, 130, 180), (220, 20, 60), (255, 0, 0), (0, 0, 142), (0, 0, 70), (0, 60, 100)),
    *((0, 80, 100), (0, 0, 230), (119, 11, 32)),
)
_LABEL_IDS = [7, 8, 11, 12, 13, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 31, 32, 33]
PALETTE = np.zeros((256, 3), np.uint8)
PALETTE[: len(CLASS_COLOURS)] = CLASS_COLOURS


def read_mask(path: Path, shape: tuple[int, ...] | None, classes: int) -> np.ndarray:
    """The ids (H, W) of a grey or palette PNG that must fit a picture of `shape`, if given.

    The label ids in a file named as Cityscapes' `*_labelIds.png` become train ids.
    """
    labelled = path.stem.lower().endswith("_labelids")
    classes = _LABEL_IDS[-1] + 1 if labelled else classes
    try:
        with Image.open(path) as image:  # Only Pillow keeps a palette's ids.
            if shape and (image.height, image.width) != shape[:2]:
                raise PictureError(
                    f"{path}: the mask is {image.width}x{image.height}, "
                    f"and its picture {shape[1]}x{shape[0]}"
                )
            mask = np.array(image)
    except (OSError, Image.DecompressionBombError) as error:
        raise PictureError(f"{path}: {error}") from error
    if mask.ndim != 2:
        raise PictureError(f"{path}: a mask must hold class ids in one channel, not colours")
    if (unknown := mask[((mask < 0) | (mask >= classes)) & (mask != IGNORED)]).size:
        raise PictureError(
            f"{path}: unknown class id {unknown.max()}; use 0 to {classes - 1}, or {IGNORED}"
        )
    if labelled:
        train_ids = np.full(256, IGNORED, np.uint8)
        train_ids[_LABEL_IDS] = range(len(_LABEL_IDS))
        return train_ids[mask.astype(np.uint8)]
    return mask.astype(np.uint8)


def write_mask(path: Path, mask: np.ndarray) -> None:
    atomic.write_bytes(path, encode_mask(mask), durable=False)


def encode_mask(mask: np.ndarray) -> bytes:
    """A palette PNG: a viewer shows Cityscapes' colours, and Pillow reads the ids."""
    image, content = Image.fromarray(mask), io.BytesIO()
    image.putpalette(PALETTE.tobytes())
    image.save(content, "PNG", compress_level=1)
    return content.getvalue()
