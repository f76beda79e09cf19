"""A picture file of any format, known by its content, to the upright sRGB that it displays as."""

import io
import logging
import re
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps, ImageSequence
from PIL.ExifTags import Base

from n2d3_core.media import MAX_PIXELS
from n2d3_core.media.colour_profiles import from_code_points, in_srgb
from n2d3_core.media.tags import MALFORMED, Tags, is_adobe_rgb, kept_tags

# Most of these are TIFFs whose first picture is only a preview.
RAW_SUFFIXES = frozenset({".dng", ".arw", ".cr2", ".cr3", ".nef", ".orf", ".pef", ".raf", ".rw2"})
_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_NO_PICTURE = "not a picture, or cut short"
_TOO_LARGE = f"it has over {MAX_PIXELS:,} pixels"
_CODE_POINTS = re.compile(rb"colrnclx\0(.)\0(.)|\0\0\0\x04cICP(.)(.)", re.DOTALL)
_HEADER_BYTES = 4096
_log = logging.getLogger(__name__)

if Image.MAX_IMAGE_PIXELS:  # Pillow would warn of pictures that are within our own limit.
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)


class Photo(NamedTuple):
    """`pixels` are uint8 or uint16 (H, W, 3), and the first of the file's `pages`."""

    pixels: np.ndarray
    tags: Tags
    pages: int = 1


def holds_picture(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            return _header(file) is not None
        except ValueError:  # One that is too large.
            return True


def decode(path: Path, as_stored: bool = False) -> Photo:
    """Pillow reads what a file says of itself. It cannot read 16-bit colour, and OpenCV can."""
    if not (content := path.read_bytes()):
        raise ValueError("the file is empty")
    image = _header(io.BytesIO(content))
    if path.suffix.lower() in RAW_SUFFIXES and (not image or image.format == "TIFF"):
        return _develop(content)
    if image is None:  # Such as a TIFF in a layout that only OpenCV knows.
        return Photo(_with_opencv(content)[0], Tags())
    if image.format == "TIFF" and Base.DNGVersion in image.getexif():
        return _develop(content)

    profile, late_exif = image.info.get("icc_profile"), b""
    if image.format == "HEIF":
        pixels = _heif_pixels(content)
    elif image.format == "AVIF":  # OpenCV neither turns it nor scales its 10 bits.
        pixels = np.array(ImageOps.exif_transpose(image).convert("RGB"))
    elif image.mode == "CMYK" and profile:  # Nor does it give the inks that a profile needs.
        pixels, profile = np.array(from_pillow(image)), None
    else:
        pixels, late_exif = _with_opencv(content)
        pixels = _at_full_range(pixels, image, str(path.parent))
    # Pillow would decode a whole PNG, to look for EXIF behind its pixels.
    exif = _parsed(late_exif) if image.format == "PNG" else image.getexif()
    tags = kept_tags(exif, image.info)

    if as_stored:
        return Photo(pixels, tags, _pages(image))
    numbered = image.format in ("HEIF", "AVIF", "PNG")
    if not profile and numbered and (found := _CODE_POINTS.search(content[:_HEADER_BYTES])):
        pixels = from_code_points(pixels, *b"".join(filter(None, found.groups())))
    else:
        pixels = in_srgb(pixels, profile or ("adobergb" if is_adobe_rgb(exif) else None))
    return Photo(pixels, tags, _pages(image))


def from_pillow(image: Image.Image) -> np.ndarray:
    """What `decode` would give for its file, though a grey picture of over 8 bits stays (H, W)."""
    upright, profile = ImageOps.exif_transpose(image), image.info.get("icc_profile")
    if upright.mode == "CMYK" and profile and profile[16:20] == b"CMYK":
        return in_srgb(np.asarray(upright), profile)
    if not upright.mode.startswith(("I", "F")):
        adobe = "adobergb" if is_adobe_rgb(image.getexif()) else None
        return in_srgb(np.asarray(upright.convert("RGB")), profile or adobe)
    # Pillow's conversion would clip these at 255. It holds a PGM's 16 bits in 32.
    if upright.mode == "F" or (upright.mode == "I" and image.format != "PPM"):
        return np.asarray(upright)
    grey = np.asarray(upright).astype(np.uint16)
    return _at_full_range(grey, upright, "memory")


def _header(file: IO[bytes]) -> Image.Image | None:
    image: Image.Image
    try:
        try:
            image = Image.open(file, formats=_FORMATS)
        except Image.UnidentifiedImageError:
            file.seek(0)
            if not pillow_heif.is_supported(file):
                return None
            image = pillow_heif.HeifImageFile(file)
    except Image.DecompressionBombError:
        raise ValueError(_TOO_LARGE) from None
    except (OSError, RuntimeError, *MALFORMED):
        return None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(_TOO_LARGE)
    return image


def _with_opencv(content: bytes) -> tuple[np.ndarray, bytes]:
    """The upright pixels, and the EXIF."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    try:
        pixels, kinds, blocks = cv2.imdecodeWithMetadata(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        raise ValueError(f"its header is damaged, or {_TOO_LARGE}") from error
    if pixels is None:
        raise ValueError(_NO_PICTURE)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"its values are {pixels.dtype}; save it with 8 or 16 bits")
    exif = dict(zip(np.ravel(kinds), blocks, strict=True)).get(cv2.IMAGE_METADATA_EXIF)
    return pixels, b"" if exif is None else exif.tobytes()


def _heif_pixels(content: bytes) -> np.ndarray:
    pixels = np.asarray(pillow_heif.open_heif(content, convert_hdr_to_8bit=False))
    planes = np.atleast_3d(pixels)
    return planes[..., [0, 1, 2] if planes.shape[2] >= 3 else [0, 0, 0]].copy()


def _develop(content: bytes) -> Photo:
    """A raw file's sensor values, with the camera's white balance and at its own exposure."""
    import rawpy

    try:
        with rawpy.imread(io.BytesIO(content)) as raw:
            if raw.sizes.width * raw.sizes.height > MAX_PIXELS:
                raise ValueError(_TOO_LARGE)
            pixels = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                gamma=(2.4, 12.92),
                output_bps=16,
            )
    except rawpy.LibRawError as error:
        raise ValueError("a raw picture that is cut short, or that LibRaw cannot read") from error
    return Photo(pixels.repeat(3 // pixels.shape[2], 2), kept_tags(_parsed(content), {}))


def _parsed(tiff: bytes) -> Image.Exif:
    exif = Image.Exif()
    try:
        exif.load(tiff)
    except MALFORMED:
        return Image.Exif()
    return exif


def _at_full_range(pixels: np.ndarray, image: Image.Image, place: str) -> np.ndarray:
    """Machine-vision cameras put 10, 12 or 14 bits into 16, and do not scale them."""
    full = white = np.iinfo(pixels.dtype).max
    if image.format == "PPM" and (tiles := getattr(image, "tile", None)):
        tile = tiles[0]
        # OpenCV scales to the stated maximum only those 8-bit files that are text.
        if tile.codec_name == "ppm" or (tile.codec_name == "ppm_plain" and full > 255):
            white = tile.args[-1]
    if white == full > 255 and not image.info.get("icc_profile"):
        white = _apparent_white(pixels, place)
    return pixels if white == full else cv2.addWeighted(pixels, full / white, pixels, 0, 0)


def _apparent_white(pixels: np.ndarray, place: str) -> int:
    highest = int(pixels.max())
    if highest >= 2**14 or not (pixels % 257).any():  # The latter were widened from 8 bits.
        return 2**16 - 1
    for bits in (10, 12, 14):
        if 2**bits - 2 ** (bits - 8) <= highest < 2**bits:  # Its highlights clip there.
            return int(2**bits - 1)
    if highest < 2**12:
        _say_once(f"16-bit pictures in {place} that use only 12 bits are read as 12-bit ones")
        return 2**12 - 1
    return 2**16 - 1


@cache
def _say_once(message: str) -> None:
    _log.warning(message)


def _pages(image: Image.Image) -> int:
    """Without a TIFF's reduced copies, or the previews and gain maps that follow a JPEG."""
    if image.format == "TIFF":
        return sum(
            not page.getexif().get(Base.NewSubfileType, 0) & 5
            for page in ImageSequence.Iterator(image)
        )
    return 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
