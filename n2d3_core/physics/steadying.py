"""Ours: take flicker and noise out of a video's results, by averaging along the motion."""

import cv2
import numpy as np

_MEMORY = 0.8  # The share of the result that comes from earlier frames, where nothing changed.
_GUIDE_PIXELS = 320 * 180
_LEAST_SIDE = 32  # For the optical flow.
_LIFT = (255 * ((np.arange(256) + 4) / 259) ** 0.5).astype(np.float32)
_TOLERATED_LEVELS = 4.0
_UNEXPLAINED_AT_A_CUT = 0.2


class Steadier:
    """Blends each result with the one before, moved by the optical flow between their inputs.

    Only where the moved input matches the new one, within its noise, and never across a cut.
    """

    def __init__(self) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._flow.setFinestScale(1)
        self._before: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, frame: np.ndarray, result: np.ndarray) -> np.ndarray:
        """Both are uint8 (H, W, 3)."""
        guide = _guide(frame)
        if self._before:
            old_guide, old_result = self._before
            greys = (
                cv2.convertScaleAbs(cv2.cvtColor(g, cv2.COLOR_RGB2GRAY)) for g in (guide, old_guide)
            )
            flow = self._flow.calc(next(greys), next(greys), None)  # type: ignore[call-overload]
            trust = _trust(guide, _moved(old_guide, flow))
            if trust.any():
                memory = cv2.resize(_MEMORY * trust, result.shape[1::-1])
                result = cv2.blendLinear(_moved(old_result, flow), result, memory, 1 - memory)
        self._before = guide, result
        return result


def _guide(frame: np.ndarray) -> np.ndarray:
    """Small, and with its shadows lifted as in a result."""
    scale = min(1, (_GUIDE_PIXELS / frame[..., 0].size) ** 0.5)
    size = [max(_LEAST_SIDE, round(side * scale)) for side in frame.shape[1::-1]]
    return cv2.LUT(cv2.resize(frame, size, interpolation=cv2.INTER_AREA), _LIFT)


def _moved(picture: np.ndarray, flow: np.ndarray) -> np.ndarray:
    size = picture.shape[1::-1]
    steps = cv2.resize(flow * np.float32(np.divide(size, flow.shape[1::-1])), size)
    # Cubic, or each frame's move would blur what is remembered a little more.
    method = cv2.INTER_CUBIC | cv2.WARP_RELATIVE_MAP
    return cv2.remap(picture, steps, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def _trust(guide: np.ndarray, moved: np.ndarray) -> np.ndarray:
    """From 1 where the two differ by no more than noise, to 0. All 0 at a cut."""
    difference = guide - moved
    smooth = cv2.GaussianBlur(difference, (0, 0), 1.5)
    # Noise is what blurring removes. A fifth of it is left after this blur.
    noise = 0.3 * float(np.median(np.abs(difference - smooth)[::3, ::3]))
    squares = cv2.transform(smooth * smooth, np.full((1, 3), 1 / 3))
    if squares.mean() > _UNEXPLAINED_AT_A_CUT * guide[::3, ::3].var() + 2 * noise**2 + 1:
        return np.zeros_like(squares)
    worst = cv2.dilate(squares, np.ones((3, 3), np.uint8))
    return np.exp(-np.square(worst / (_TOLERATED_LEVELS + 3 * noise) ** 2))
