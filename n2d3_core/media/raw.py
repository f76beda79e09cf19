"""A raw file's sensor values, developed with the camera's white balance and at its exposure."""

import contextlib
import io

import numpy as np
from PIL import Image
from PIL.ExifTags import Base

from n2d3_core.media import MAX_PIXELS, TOO_LARGE
from n2d3_core.media.tags import MALFORMED, Tags, kept_tags, parsed_exif

RAW_SUFFIXES = frozenset(
    {".dng", ".arw", ".cr2", ".cr3", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".srw"}
    | {".sr2", ".3fr", ".iiq", ".erf", ".rwl"}
)
_TIFF_STARTS = {b"II": b"II*\0", b"MM": b"MM\0*"}


def develop(content: bytes) -> tuple[np.ndarray, Tags]:
    import rawpy

    # Most are TIFFs, some under a number of their own. The others have EXIF in their preview.
    exif = parsed_exif(_TIFF_STARTS.get(content[:2], b"") + content[4:])
    try:
        with rawpy.imread(io.BytesIO(content)) as raw:
            if raw.sizes.width * raw.sizes.height > MAX_PIXELS:
                raise ValueError(TOO_LARGE)
            pixels = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                gamma=(2.4, 12.92),
                output_bps=16,
            )
            if not exif:
                with contextlib.suppress(rawpy.LibRawError, OSError, *MALFORMED):
                    exif = Image.open(io.BytesIO(raw.extract_thumb().data)).getexif()
    except rawpy.LibRawError as error:
        raise ValueError("a raw picture that is cut short, or that LibRaw cannot read") from error
    tags = kept_tags(exif, {"xmp": exif.get(Base.XMLPacket)})
    return pixels.repeat(3 // pixels.shape[2], 2), tags
