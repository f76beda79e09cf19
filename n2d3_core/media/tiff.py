"""TIFF, of which OpenCV misreads several layouts and Pillow has no 16-bit colour."""

import io
from typing import Any

import numpy as np
import tifffile
from PIL.ExifTags import Base
from tifffile import PHOTOMETRIC

from n2d3_core.media import MAX_PIXELS, TOO_LARGE
from n2d3_core.media.bit_depth import at_full_range
from n2d3_core.media.orientation import Turn
from n2d3_core.media.tags import Tags

_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


class Tiff:
    """`page` is the first that is no preview or mask, and there are `pages` such."""

    def __init__(self, content: bytes) -> None:
        file = tifffile.TiffFile(io.BytesIO(content))
        every: list[Any] = [page for top in file.pages for page in (top, *(top.pages or ()))]
        whole = [page for page in every if not (page.is_reduced or page.is_mask)] or every
        self.page = whole[0]
        # ImageJ gives a long stack one page, and says how many pictures follow it.
        self.pages = max(len(whole), (file.imagej_metadata or {}).get("images", 1))
        sensors = PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW
        self.is_raw = file.is_dng or self.page.photometric in sensors
        if self.page.imagewidth * self.page.imagelength > MAX_PIXELS:
            raise ValueError(TOO_LARGE)
        parts = zip(self.page.dataoffsets, self.page.databytecounts, strict=False)
        if any(start + length > len(content) for start, length in parts):
            raise ValueError("it is cut short")

    def pixels(self) -> np.ndarray | None:
        """Upright RGB, or None for a palette, inks and other kinds that Pillow knows better."""
        page = self.page
        if page.photometric not in (*_GREY, PHOTOMETRIC.RGB) or page.bitspersample < 8:
            return None
        if page.dtype not in (np.uint8, np.uint16):
            raise ValueError(f"its values are {page.dtype}; save it with 8 or 16 bits")
        if page.size > 4 * MAX_PIXELS:
            raise ValueError(TOO_LARGE)
        values = page.asarray(squeeze=False)[:, 0]  # Planes, rows, columns, samples.
        values = np.moveaxis(values, 0, 2).reshape(*values.shape[1:3], -1)
        values = values[..., [0, 0, 0] if page.photometric in _GREY else [0, 1, 2]]
        stated = page.bitspersample != 16 or page.iccprofile or page.photometric == _GREY[1]
        values = at_full_range(values, 2**page.bitspersample - 1 if stated else None)
        values = ~values if page.photometric == PHOTOMETRIC.MINISWHITE else values
        return Turn.of_exif(page.tags.valueof(Base.Orientation, 1)).apply(values)


def encode_tiff(picture: np.ndarray, tags: Tags) -> bytes:
    texts = {tag: text.encode("latin-1") for tag, text in tags.texts().items()}
    description, software = texts.pop(Base.ImageDescription, None), texts.pop(Base.Software, False)
    entries: list[Any] = [(tag, "s", 0, text, True) for tag, text in texts.items()]
    entries += [(Base.XMLPacket, "B", len(tags.xmp), tags.xmp, True)] * bool(tags.xmp)
    tifffile.imwrite(
        content := io.BytesIO(),
        picture,
        photometric="rgb",
        compression="zlib",
        compressionargs={"level": 1},
        predictor=True,
        description=description,
        software=software,
        metadata=None,
        extratags=entries,
    )
    return content.getvalue()
