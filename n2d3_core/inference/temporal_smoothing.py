"""Ours: temporal smoothing, which takes flicker out of a video's results along the motion."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from n2d3_core.media.video.frames import Planes

_MEMORY = 0.8  # The share of the result that comes from earlier frames, where nothing changed.
_GUIDE_PIXELS = 320 * 180
_LEAST_SIDE = 32  # For the optical flow.
_LIFT = (255 * ((np.arange(256) + 4) / 259) ** 0.5).astype(np.float32)  # As in a result.
_TOLERATED_IN_INPUTS, _TOLERATED_IN_RESULTS = 4.0, 40.0  # Levels of 255.
_TOLERATED_STRETCH = 0.25
_UNEXPLAINED_AT_A_CUT = 0.2
# BT.709 in limited range, for differences.
_YUV_TO_RGB = np.array([[1.164, 0, 1.793], [1.164, -0.213, -0.533], [1.164, 2.112, 0]])


class TemporalSmoother:
    """Blends each result with the one before, moved by the optical flow between their inputs.

    Only where the moved input matches the new one, within its noise, and never across a cut.
    By default its planes are the encoder's Y, U and V, which have half as many values as RGB.
    """

    def __init__(self, to_rgb: np.ndarray = _YUV_TO_RGB) -> None:
        self._to_rgb = to_rgb
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._before: tuple[np.ndarray, Planes] | None = None

    def __call__(self, frame: np.ndarray, result: Planes) -> Planes:
        """`frame` is the input, uint8 RGB (H, W, 3)."""
        scale = min(1, (_GUIDE_PIXELS / frame[..., 0].size) ** 0.5)
        size = [max(_LEAST_SIDE, round(side * scale)) for side in frame.shape[1::-1]]
        guide = cv2.LUT(_resized(frame, size), _LIFT)
        # In 8 bits, rounding would keep a stale colour for good.
        planes = [plane.astype(np.float32) for plane in result]
        if self._before:
            old_guide, old_planes = self._before
            flow = self._flow.calc(_grey(guide), _grey(old_guide), None)  # type: ignore[call-overload]
            trust = _trust(guide, *_moved([old_guide], flow)) * _rigidity(flow)
            if trust.any():
                _blend(planes, _moved(old_planes, flow), trust, self._to_rgb)
                result = [cv2.convertScaleAbs(plane) for plane in planes]
        self._before = guide, planes
        return result


def _blend(planes: Planes, remembered: Planes, trust: np.ndarray, to_rgb: np.ndarray) -> None:
    """In place. `remembered` is used up."""
    changes = [np.subtract(old, new, out=old) for old, new in zip(remembered, planes, strict=True)]
    # A wrong flow can make the inputs match, and still drag a result's edges along.
    small = cv2.merge([_resized(change, trust.shape[::-1]) for change in changes])
    agreement = _agreement(np.square(cv2.transform(small, to_rgb)), _TOLERATED_IN_RESULTS)
    memory = _MEMORY * trust * agreement
    for plane, change in zip(planes, changes, strict=True):
        cv2.accumulateProduct(change, cv2.resize(memory, plane.shape[::-1]), plane)


def _resized(picture: np.ndarray, size: Sequence[int]) -> np.ndarray:
    height, width = picture.shape[:2]
    if height % 2 == width % 2 == 0 and width > 2 * size[0] and height > 2 * size[1]:
        # OpenCV halves several times faster than it shrinks by any other factor.
        half = cv2.resize(picture, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
        return _resized(half, size)
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA)


def _grey(guide: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(guide, cv2.COLOR_RGB2GRAY))


def _moved(pictures: Planes, flow: np.ndarray) -> Planes:
    @cache
    def steps(size: tuple[int, ...]) -> list[np.ndarray]:
        return [cv2.resize(flow[..., n] * (size[n] / flow.shape[1 - n]), size) for n in (0, 1)]

    def move(picture: np.ndarray) -> np.ndarray:
        across, down = steps(picture.shape[1::-1])
        # Cubic, or each frame's move would blur what is remembered a little more.
        method = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
        return cv2.remap(picture, across, down, method, borderMode=cv2.BORDER_REPLICATE)

    return [move(picture) for picture in pictures]


def _trust(guide: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """From 1 where the two differ by no more than noise, to 0. All 0 at a cut."""
    difference = guide - moved
    smooth = cv2.GaussianBlur(difference, (0, 0), 1.5)
    # Noise is what blurring removes. A fifth of it is left after this blur.
    noise = 0.3 * float(np.median(np.abs(difference - smooth)[::3, ::3]))
    squares = smooth * smooth
    if squares.mean() > _UNEXPLAINED_AT_A_CUT * guide[::3, ::3].var() + 2 * noise**2 + 1:
        return np.zeros_like(guide[..., 0])
    return _agreement(squares, _TOLERATED_IN_INPUTS + 3 * noise)


def _rigidity(flow: np.ndarray) -> np.ndarray:
    """Near 0 where the flow tears, as it does to cover the place of a thing that has gone."""
    down, across = (np.square(cv2.Scharr(flow, -1, x, 1 - x, scale=1 / 32)) for x in (0, 1))
    stretch = cv2.blur(cv2.transform(down + across, np.ones((1, 2))), (15, 15))
    return np.exp(-np.square(stretch / _TOLERATED_STRETCH**2))


def _agreement(squares: np.ndarray, tolerated: float) -> np.ndarray:
    """Near 1 where no squared difference nearby passes the tolerated one, and else near 0."""
    worst = cv2.dilate(cv2.transform(squares, np.full((1, 3), 1 / 3)), np.ones((3, 3), np.uint8))
    return np.exp(-np.square(worst / tolerated**2))
