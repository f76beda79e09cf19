"""The darkening that stands in for a night test set. Scores rest on it, so it never changes."""

import zlib

import cv2
import numpy as np

from n2d3_core.media.pictures import to_eight_bits

NIGHT_LIGHT = 0.01


def synthetic_night(day: np.ndarray, light: float = NIGHT_LIGHT) -> np.ndarray:
    """This share of the light, 2,000 photons for white, 8 bits, and JPEG quality 75.

    The noise is seeded by the picture. It shares no code with the twins, which it must test.
    """
    rng = np.random.default_rng(zlib.crc32(day.tobytes()))
    photons = rng.poisson((to_eight_bits(day) / 255) ** 2.2 * light * 2000)
    dark = (255 * (photons / 2000).clip(0, 1) ** (1 / 2.2)).round().astype(np.uint8)
    _, encoded = cv2.imencode(".jpg", dark[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 75])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
