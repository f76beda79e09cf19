"""What a picture says of itself, such as its date, camera and copyright."""

import contextlib
import re
import struct
from typing import Any, NamedTuple

from PIL import ExifTags, Image
from PIL.ExifTags import Base

# Pillow parses EXIF when it is asked for, and raises any of these for a damaged entry.
MALFORMED = (TypeError, ValueError, LookupError, AttributeError, SyntaxError, struct.error)
# The rest of the first directory says how the pixels are stored, which a result does its own way.
_DESCRIPTIVE = (
    *(Base.DocumentName, Base.ImageDescription, Base.Make, Base.Model, Base.Software),
    *(Base.DateTime, Base.DateTimeOriginal, Base.Artist, Base.Copyright, Base.Rating),
    *(Base.XPTitle, Base.XPComment, Base.XPAuthor, Base.XPKeywords, Base.XPSubject),
)
# A maker's note points into the file that it came in.
_OUTDATED = (
    *(Base.MakerNote, Base.ColorSpace, Base.ExifImageWidth, Base.ExifImageHeight),
    Base.ExifInteroperabilityOffset,
)
_OF_PNG_TEXT = {
    "Title": Base.DocumentName,
    "Description": Base.ImageDescription,
    "Source": Base.Model,
    "Creation Time": Base.DateTime,
    "Author": Base.Artist,
    "Copyright": Base.Copyright,
}
_XMP_ORIENTATION = re.compile(rb"(tiff:Orientation(?:=[\"']|>))\d")


class Tags(NamedTuple):
    """For the upright picture in sRGB. Both may be empty."""

    exif: bytes = b""
    xmp: bytes = b""

    def texts(self) -> dict[int, str]:
        """EXIF's main entries in words, and the time of the exposure."""
        exif = parsed_exif(self.exif)
        taken = _directory(exif, ExifTags.IFD.Exif).get(Base.DateTimeOriginal)
        entries: dict[int, Any] = {Base.DateTimeOriginal: taken}
        entries |= _descriptive(exif)
        return {tag: value for tag, value in entries.items() if isinstance(value, str)}


def kept_tags(exif: Image.Exif, info: dict[Any, Any]) -> Tags:
    """From a picture's EXIF, and Pillow's `info` on it. EXIF's thumbnail, a night, stays behind."""
    entries = _descriptive(exif)
    for name, tag in _OF_PNG_TEXT.items():
        if isinstance(info.get(name), str):
            entries.setdefault(tag, info[name].encode())
    kept = _writable(entries)
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        found = {tag: x for tag, x in _directory(exif, directory).items() if tag not in _OUTDATED}
        if found := _writable(found, directory):
            kept[directory] = found
    xmp = info.get("xmp") or b""
    upright = _XMP_ORIENTATION.sub(rb"\g<1>1", xmp.encode() if isinstance(xmp, str) else xmp)
    return Tags(_encoded(kept) if kept else b"", upright.rstrip(b"\0"))


def parsed_exif(tiff: bytes) -> Image.Exif:
    exif = Image.Exif()
    try:
        exif.load(tiff)
    except MALFORMED:
        return Image.Exif()
    return exif


def is_adobe_rgb(exif: Image.Exif) -> bool:
    """Cameras say so in EXIF, and embed no profile."""
    return _directory(exif, ExifTags.IFD.Interop).get(ExifTags.Interop.InteropIndex) == "R03"


def _descriptive(exif: Image.Exif) -> dict[int, Any]:
    entries = {}
    for tag in _DESCRIPTIVE:
        with contextlib.suppress(*MALFORMED):
            entries[int(tag)] = exif[tag]
    return entries


def _directory(exif: Image.Exif, directory: int) -> dict[int, Any]:
    try:
        return exif.get_ifd(directory)
    except MALFORMED:
        return {}


def _writable(entries: dict[int, Any], directory: int | None = None) -> dict[int, Any]:
    """Cameras write some entries in the wrong type, and one such must not cost the others."""
    # Pillow reads text as Latin-1 and would write it as ASCII, which has no ©.
    foreign = {tag: x for tag, x in entries.items() if isinstance(x, str) and not x.isascii()}
    entries = entries | {tag: text.encode("latin-1") for tag, text in foreign.items()}
    try:
        _encoded({directory: entries} if directory else entries)
    except MALFORMED:
        halves = [dict(list(entries.items())[start::2]) for start in (0, 1)] * (len(entries) > 1)
        return {tag: x for half in halves for tag, x in _writable(half, directory).items()}
    return entries


def _encoded(entries: dict[int, Any]) -> bytes:
    exif = Image.Exif()
    exif.update(entries)
    return exif.tobytes().removeprefix(b"Exif\0\0")
