"""Picture files, to and from RGB arrays of shape (H, W, 3)."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

import cv2
import numpy as np

from n2d3_core.errors import PictureError
from n2d3_core.io import MAX_PIXELS, atomic

_MAX_BYTES = 2**31
_JPEG = {".jpg", ".jpeg", ".jpe"}
_HEIF = {".heic", ".heif"}
_SIXTEEN_BIT = {".png", ".tif", ".tiff", ".ppm"}
WRITABLE_SUFFIXES = _JPEG | _SIXTEEN_BIT | {".bmp", ".webp"}
READABLE_SUFFIXES = WRITABLE_SUFFIXES | _HEIF | {".jfif", ".avif", ".gif", ".pgm", ".jp2"}
_CLUTTER = ("__MACOSX", "@eaDir")  # What macOS' archiver and Synology's disks add.


def list_pictures(folder: Path, suffixes: Collection[str] = READABLE_SUFFIXES) -> list[Path]:
    """Every picture below `folder`, in name order, passing over hidden files and folders."""

    def below(parent: Path, ancestors: tuple[Path, ...]) -> list[Path]:
        real = parent.resolve()
        if real in ancestors:  # A link that points back up the tree.
            return []
        found = []
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            path = parent / entry.name
            if entry.name.startswith(".") or entry.name in _CLUTTER:
                continue
            if entry.is_dir():
                found += below(path, (*ancestors, real))
            elif path.suffix.lower() in suffixes:
                found.append(path)
        return found

    return below(folder, ())


def read_picture(path: Path) -> np.ndarray:
    """The upright picture, as uint8 or uint16."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(
                f"it is over {_MAX_BYTES >> 30} GiB, more than any picture that we read"
            )
        picture = _decode_heif(path) if path.suffix.lower() in _HEIF else _decode(path)
    except OSError as error:
        raise PictureError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError, RuntimeError, SyntaxError) as error:
        raise PictureError(f"{path}: {error}") from error
    if picture.dtype not in (np.uint8, np.uint16):
        raise PictureError(f"{path}: its values are {picture.dtype}; save it with 8 or 16 bits")
    return picture


def write_picture(path: Path, picture: np.ndarray) -> None:
    """Write in the format that the suffix names, keeping 16 bits where it can hold them."""
    suffix = path.suffix.lower()
    if suffix not in _SIXTEEN_BIT:
        picture = to_eight_bits(picture)
    options = [cv2.IMWRITE_JPEG_QUALITY, 95] if suffix in _JPEG else []
    encoded, content = cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)
    if not encoded:
        raise PictureError(f"{path}: this format cannot hold a picture of shape {picture.shape}")
    atomic.write_bytes(path, content.tobytes(), durable=False)


def resize_picture(picture: np.ndarray, height: int, width: int) -> np.ndarray:
    shrinking = height < picture.shape[0]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
    return cv2.resize(picture, (width, height), interpolation=method)


def to_eight_bits(picture: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(picture, alpha=1 / 257) if picture.dtype == np.uint16 else picture


def cut_box(picture: np.ndarray, corners: Sequence[float]) -> np.ndarray:
    """What lies within x1, y1, x2, y2: nothing, if the box is outside the picture."""
    left, top, right, bottom = (max(0, round(edge)) for edge in corners)
    return picture[top:bottom, left:right]


def _decode(path: Path) -> np.ndarray:
    content = np.frombuffer(path.read_bytes(), np.uint8)
    if content.size == 0:
        raise ValueError("the file is empty")
    try:
        picture = cv2.imdecode(content, cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
    except cv2.error as error:
        raise ValueError(f"its header is damaged, or it has over {MAX_PIXELS:,} pixels") from error
    if picture is None:
        raise ValueError("not a picture, or cut short")
    return picture


def _decode_heif(path: Path) -> np.ndarray:
    import pillow_heif

    heif = pillow_heif.open_heif(path)
    if heif.size[0] * heif.size[1] > MAX_PIXELS:
        raise ValueError(f"it has over {MAX_PIXELS:,} pixels")
    return np.array(heif.to_pillow().convert("RGB"))
