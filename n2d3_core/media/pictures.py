"""Picture files, to and from RGB arrays of shape (H, W, 3)."""

import logging
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from n2d3_core.errors import PictureError
from n2d3_core.media import atomic
from n2d3_core.media.decoding import Photo, decode
from n2d3_core.media.raw import RAW_SUFFIXES
from n2d3_core.media.tags import Tags

_MAX_BYTES = 2**31
_JPEG, _TIFF = {".jpg", ".jpeg", ".jpe"}, {".tif", ".tiff"}
_SIXTEEN_BIT = _TIFF | {".png", ".ppm"}
_TAGGED = _JPEG | {".png", ".webp", ".avif"}
WRITABLE_SUFFIXES = _JPEG | _SIXTEEN_BIT | {".bmp", ".webp"}
READABLE_SUFFIXES = (
    WRITABLE_SUFFIXES
    | RAW_SUFFIXES
    | {".heic", ".heif", ".hif", ".jfif", ".avif", ".gif", ".pgm", ".jp2"}
)
_CLUTTER = ("__MACOSX", "@eaDir")  # What macOS' archiver and Synology's disks add.
_XMP_IN_JPEG = b"http://ns.adobe.com/xap/1.0/\0"
_MOST_IN_A_JPEG_SEGMENT = 65_500
_log = logging.getLogger(__name__)


def is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name in _CLUTTER


def list_files(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file below `folder`, in name order. A hidden or closed folder stands for its own."""
    if (real := folder.resolve()) in ancestors:  # A link that points back up the tree.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        path = folder / entry.name
        try:
            entered = entry.is_dir() and not is_hidden(path)
            yield from list_files(path, (*ancestors, real)) if entered else [path]
        except OSError as error:  # Such as the lost+found of every Linux disk.
            _log.warning("%s: %s", path, error.strerror)
            yield path


def list_pictures(folder: Path) -> list[Path]:
    """A data set's pictures. Of a photo that a camera saved twice, not the raw file."""
    named = [path for path in list_files(folder) if path.suffix.lower() in READABLE_SUFFIXES]
    raws = {path for path in named if path.suffix.lower() in RAW_SUFFIXES}
    developed = {path.with_suffix("") for path in named if raws and path not in raws}
    twice = {path for path in raws if path.with_suffix("") in developed}
    return [path for path in named if not is_hidden(path) and path not in twice]


def read_photo(path: Path, as_stored: bool = False) -> Photo:
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(
                f"it is over {_MAX_BYTES >> 30} GiB, more than any picture that we read"
            )
        return decode(path, as_stored)
    except OSError as error:
        raise PictureError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError, RuntimeError, SyntaxError, TypeError, LookupError) as error:
        raise PictureError(f"{path}: {error}") from error


def read_picture(path: Path, as_stored: bool = False) -> np.ndarray:
    """The upright picture as uint8 or uint16: in sRGB, or `as_stored` in its own colour space."""
    if (photo := read_photo(path, as_stored)).pages > 1:
        _log.warning("%s: only the first of its %d pages or frames is read", path, photo.pages)
    return photo.pixels


def write_picture(path: Path, picture: np.ndarray) -> None:
    atomic.write_bytes(path, encode_picture(path, picture, Tags()), durable=False)


def encode_picture(path: Path, picture: np.ndarray, tags: Tags) -> bytes:
    """In the format that the suffix names, with 16 bits and the tags where it can hold them."""
    suffix = path.suffix.lower()
    if suffix not in _SIXTEEN_BIT:
        picture = to_eight_bits(picture)
    if suffix in _TIFF:
        from n2d3_core.media.tiff import encode_tiff

        return encode_tiff(picture, tags)
    blocks = {cv2.IMAGE_METADATA_EXIF: tags.exif, cv2.IMAGE_METADATA_XMP: tags.xmp}
    blocks = {kind: block for kind, block in blocks.items() if block and suffix in _TAGGED}
    options = [cv2.IMWRITE_AVIF_QUALITY, 95] if suffix == ".avif" else []
    if suffix in _JPEG:
        options = [cv2.IMWRITE_JPEG_QUALITY, 95]
        if tags.xmp:
            blocks[cv2.IMAGE_METADATA_XMP] = _XMP_IN_JPEG + tags.xmp
        if any(len(block) > _MOST_IN_A_JPEG_SEGMENT for block in blocks.values()):
            _log.warning("%s: some of its tags are too long for a JPEG, and are left out", path)
            blocks = {kind: x for kind, x in blocks.items() if len(x) <= _MOST_IN_A_JPEG_SEGMENT}
    encoded, content = cv2.imencodeWithMetadata(
        suffix,
        cv2.cvtColor(picture, cv2.COLOR_RGB2BGR),
        list(blocks),
        [np.frombuffer(block, np.uint8) for block in blocks.values()],
        options,
    )
    if not encoded:
        raise PictureError(f"{path}: this format cannot hold a picture of shape {picture.shape}")
    return content.tobytes()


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
