"""Pictures in other colour spaces, to the sRGB that the methods and their results are in."""

from functools import lru_cache

import numpy as np

from n2d3_core.media.high_range import HLG, PQ, tone_mapped

_NAMED_PRIMARIES = {9: "rec2020", 12: "displayp3"}  # As files number them (ITU-T H.273).
_SPACES = {3: (b"RGB ", b"GRAY"), 4: (b"CMYK",)}  # As profiles name them, by the channels.
_PROBE = np.moveaxis(np.mgrid[0:256:15, 0:256:15, 0:256:15], 0, 3).reshape(18, -1, 3)


def in_srgb(picture: np.ndarray, profile: bytes | str | None) -> np.ndarray:
    """An RGB or CMYK array, as its ICC `profile` displays it. That may be named, as `adobergb`."""
    if not profile:
        return picture
    import imagecodecs

    if isinstance(profile, str):
        profile = imagecodecs.cms_profile(profile)  # type: ignore[arg-type]
    if profile[16:20] not in _SPACES[picture.shape[2]]:
        return picture
    try:
        return picture if _is_srgb(profile) else _transformed(picture, profile)
    except (imagecodecs.CmsError, ValueError):  # Viewers, too, pass over a damaged one.
        return picture


def from_code_points(picture: np.ndarray, primaries: int, curve: int) -> np.ndarray:
    """For HEIF, AVIF and PNG, which may number their colour space instead."""
    if curve in (PQ, HLG):
        return tone_mapped(
            picture if picture.dtype == np.uint16 else picture * np.uint16(257), curve
        )
    return in_srgb(picture, _NAMED_PRIMARIES.get(primaries))


@lru_cache(maxsize=16)
def _is_srgb(profile: bytes) -> bool:
    """sRGB has many profiles. Converting from one would only cost time, and add rounding."""
    if profile[16:20] != b"RGB ":
        return False
    return bool(np.abs(_transformed(_PROBE.astype(np.uint8), profile) - _PROBE).max() <= 2)


def _transformed(picture: np.ndarray, profile: bytes) -> np.ndarray:
    from imagecodecs import CMS, cms_profile, cms_transform

    grey = profile[16:20] == b"GRAY"
    if grey and (picture[..., 0] != picture[..., 1]).any():
        raise ValueError("a grey profile on a colour picture")
    return cms_transform(
        np.ascontiguousarray(picture[..., 0] if grey else picture),
        profile,
        cms_profile("srgb"),
        planar=False,
        # The tables that it would otherwise precompute are too coarse for shadows in 16 bits.
        flags=CMS.FLAGS.NOOPTIMIZE if picture.dtype == np.uint16 else None,
    )
