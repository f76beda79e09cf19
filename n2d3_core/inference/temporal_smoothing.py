"""Ours: temporal smoothing, which takes flicker out of a video's results along the motion."""

import cv2
import numpy as np

_MEMORY = 0.8  # The share of the result that comes from earlier frames, where nothing changed.
_GUIDE_PIXELS = 320 * 180
_LEAST_SIDE = 32  # For the optical flow.
_LIFT = (255 * ((np.arange(256) + 4) / 259) ** 0.5).astype(np.float32)  # As in a result.
_TOLERATED_IN_INPUTS, _TOLERATED_IN_RESULTS = 4.0, 40.0  # Levels of 255.
_UNEXPLAINED_AT_A_CUT = 0.2


class TemporalSmoother:
    """Blends each result with the one before, moved by the optical flow between their inputs.

    Only where the moved input matches the new one, within its noise, and never across a cut.
    """

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._before: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, frame: np.ndarray, result: np.ndarray) -> np.ndarray:
        """Both are uint8 (H, W, 3)."""
        guide = cv2.LUT(_shrunk(frame), _LIFT)
        if self._before:
            old_guide, old_result = self._before
            flow = self._flow.calc(_grey(guide), _grey(old_guide), None)  # type: ignore[call-overload]
            trust = _trust(guide, _moved(old_guide, flow))
            if trust.any():
                remembered = _moved(old_result, flow)
                # A wrong flow can make the inputs match, and still drag a result's edges along.
                change = cv2.absdiff(_shrunk(remembered), _shrunk(result)).astype(np.float32)
                trust *= _agreement(change * change, _TOLERATED_IN_RESULTS)
                memory = cv2.resize(_MEMORY * trust, result.shape[1::-1])
                result = cv2.blendLinear(remembered, result, memory, 1 - memory)
        self._before = guide, result
        return result


def _shrunk(frame: np.ndarray) -> np.ndarray:
    scale = min(1, (_GUIDE_PIXELS / frame[..., 0].size) ** 0.5)
    size = [max(_LEAST_SIDE, round(side * scale)) for side in frame.shape[1::-1]]
    return cv2.resize(frame, size, interpolation=cv2.INTER_AREA)


def _grey(guide: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(guide, cv2.COLOR_RGB2GRAY))


def _moved(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    size = picture.shape[1::-1]
    steps = cv2.resize(flow * np.float32(np.divide(size, flow.shape[1::-1])), size)
    # Cubic, or each frame's move would blur what is remembered a little more.
    method = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, steps, None, method, borderMode=cv2.BORDER_REPLICATE)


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


def _agreement(squares: np.ndarray, tolerated: float) -> np.ndarray:
    """Near 1 where no squared difference nearby passes the tolerated one, and else near 0."""
    worst = cv2.dilate(cv2.transform(squares, np.full((1, 3), 1 / 3)), np.ones((3, 3), np.uint8))
    return np.exp(-np.square(worst / tolerated**2))
