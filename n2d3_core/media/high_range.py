"""High-dynamic-range video, as phones record it, to the ordinary pictures that the methods know.

The curves are those of ITU-R BT.2100, and white is BT.2408's 203 cd/m².
"""

from functools import cache

import cv2
import numpy as np

PQ, HLG = 16, 18  # As files name their curves (ITU-T H.273).
_WHITE = 203
_KNEE = 0.6  # Light above this share of white is rolled off.
_LUMINANCE = np.array([[0.2627, 0.6780, 0.0593]])
_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)


def tone_mapped(frame: np.ndarray, curve: int) -> np.ndarray:
    """From uint16 RGB in BT.2020's colours to uint8 in BT.709's, for a display of gamma 2.4."""
    light = _light_of_levels(curve).take(frame)
    if curve == HLG:  # It holds the scene's light, and leaves the contrast to the display.
        light *= (1000 / _WHITE * cv2.transform(light, _LUMINANCE) ** 0.2)[..., None]
    light = cv2.transform(light, _TO_BT709).clip(min=0)
    excess = (light - _KNEE).clip(min=0)
    light -= excess * excess / (excess + 1 - _KNEE)
    return cv2.convertScaleAbs(light ** (1 / 2.4), alpha=255)


@cache
def _light_of_levels(curve: int) -> np.ndarray:
    signal = np.linspace(0, 1, 2**16)
    if curve == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    root = signal ** (1 / 78.84375)
    share = (root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)
    return (10_000 / _WHITE * share ** (1 / 0.1593017578125)).astype(np.float32)
