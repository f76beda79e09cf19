"""A picture file of any format, known by its content, to the upright sRGB that it displays as."""

import io
import re
from pathlib import Path
from typing import IO, Any, NamedTuple

import cv2
import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from n2d3_core.media import MAX_PIXELS, TOO_LARGE
from n2d3_core.media.bit_depth import at_full_range
from n2d3_core.media.colour_profiles import from_code_points, in_srgb
from n2d3_core.media.raw import RAW_SUFFIXES, develop
from n2d3_core.media.tags import MALFORMED, Tags, is_adobe_rgb, kept_tags, parsed_exif

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NO_PICTURE = "not a picture, or cut short"
_CODE_POINTS = re.compile(rb"colrnclx\0(.)\0(.)|\0\0\0\x04cICP(.)(.)", re.DOTALL)
_HEADER_BYTES = 4096
_MPO_ENTRIES = 0xB002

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
        return Photo(*develop(content))
    if content.startswith(_TIFF_STARTS):
        return _decode_tiff(content, image)
    if image is None:  # Such as a JPEG whose EXIF is too damaged for Pillow.
        return Photo(_with_opencv(content)[0], Tags())

    profile, late_exif = image.info.get("icc_profile"), b""
    if image.format == "HEIF":
        planes = np.atleast_3d(
            np.asarray(pillow_heif.open_heif(content, convert_hdr_to_8bit=False))
        )
        pixels = planes.take([0, 1, 2] if planes.shape[2] >= 3 else [0, 0, 0], axis=2)
    elif image.format == "AVIF":  # OpenCV neither turns it nor scales its 10 bits.
        pixels = np.array(ImageOps.exif_transpose(image).convert("RGB"))
    elif image.mode == "CMYK" and profile:  # Nor does it give the inks that a profile needs.
        pixels, profile = np.array(from_pillow(image)), None
    else:
        pixels, late_exif = _with_opencv(content)
        pixels = at_full_range(pixels, _stated_white(image, pixels))
    # Pillow would decode a whole PNG, to look for EXIF behind its pixels.
    exif = parsed_exif(late_exif) if image.format == "PNG" else image.getexif()

    numbered = not profile and image.format in ("HEIF", "AVIF", "PNG")
    if numbered and (found := _CODE_POINTS.search(content[:_HEADER_BYTES])):
        pixels = from_code_points(pixels, *b"".join(filter(None, found.groups())))
    elif not as_stored:
        pixels = in_srgb(pixels, profile or ("adobergb" if is_adobe_rgb(exif) else None))
    return Photo(pixels, kept_tags(exif, image.info), _pages(image))


def from_pillow(image: Image.Image) -> np.ndarray:
    """What `decode` would give for its file, though a grey picture of 32 bits stays (H, W)."""
    upright, profile = ImageOps.exif_transpose(image), image.info.get("icc_profile")
    if upright.mode == "F" or (upright.mode == "I" and image.format != "PPM"):
        return np.asarray(upright)
    if upright.mode.startswith("I"):  # Pillow's conversion would clip these at 255.
        deep = np.asarray(upright).astype(np.uint16)[..., None].repeat(3, 2)
        return in_srgb(at_full_range(deep, _stated_white(upright, deep)), profile)
    if upright.mode == "CMYK" and (inked := in_srgb(np.asarray(upright), profile)).shape[2] == 3:
        return inked
    adobe = "adobergb" if is_adobe_rgb(image.getexif()) else None
    return in_srgb(np.asarray(upright.convert("RGB")), profile or adobe)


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
        raise ValueError(TOO_LARGE) from None
    except (OSError, RuntimeError, *MALFORMED):
        return None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    return image


def _decode_tiff(content: bytes, image: Image.Image | None) -> Photo:
    from n2d3_core.media.tiff import Tiff

    try:
        if (tiff := Tiff(content)).is_raw:
            return Photo(*develop(content))
        pixels = tiff.pixels()
    except (LookupError, RuntimeError, ArithmeticError) as error:
        raise ValueError(_NO_PICTURE) from error
    tags = kept_tags(image.getexif(), image.info) if image else Tags()
    if pixels is not None:
        return Photo(in_srgb(pixels, tiff.page.iccprofile), tags, tiff.pages)
    if image is None:
        raise ValueError("a kind of TIFF that we cannot read. Save it as RGB")
    return Photo(np.array(from_pillow(image)), tags, tiff.pages)


def _with_opencv(content: bytes) -> tuple[np.ndarray, bytes]:
    """The upright pixels, and the EXIF."""
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    try:
        pixels, kinds, blocks = cv2.imdecodeWithMetadata(np.frombuffer(content, np.uint8), flags)
    except cv2.error as error:
        raise ValueError(f"its header is damaged, or {TOO_LARGE}") from error
    # A power cut leaves zeros where a JPEG's scan should end, and they decode as a pattern.
    zeroed = content.startswith(b"\xff\xd8") and content.endswith(bytes(256))
    if pixels is None or (zeroed and content.rfind(b"\xff\xd9") < content.rfind(b"\xff\xda")):
        raise ValueError(_NO_PICTURE)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise ValueError(f"its values are {pixels.dtype}; save it with 8 or 16 bits")
    exif = dict(zip(np.ravel(kinds), blocks, strict=True)).get(cv2.IMAGE_METADATA_EXIF)
    return pixels, b"" if exif is None else exif.tobytes()


def _stated_white(image: Any, pixels: np.ndarray) -> int | None:
    full = int(np.iinfo(pixels.dtype).max)
    # OpenCV scales to a PGM's maximum only those 8-bit files that are text.
    unscaled = ("ppm", "ppm_plain") if full > 255 else ("ppm",)
    if image.format == "PPM" and image.tile[0].codec_name in unscaled:
        return int(image.tile[0].args[-1])
    return full if image.info.get("icc_profile") else None


def _pages(image: Any) -> int:
    if image.format == "MPO":  # Previews and gain maps follow a JPEG in the same way.
        kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[_MPO_ENTRIES][1:]]
        return 1 + sum(kind.startswith("Multi-Frame") for kind in kinds)
    return getattr(image, "n_frames", 1)
