"""A live camera: frames in, steady frames out."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, Literal

import cv2
import numpy as np
import torch

from n2d3_core.errors import PictureError
from n2d3_core.inference.pictures import enhancer, translator
from n2d3_core.inference.predictor import Predictor
from n2d3_core.inference.temporal_smoothing import TemporalSmoother
from n2d3_core.media.tensors import to_tensor
from n2d3_core.training.settings import convert, refuse_unknown

Method = Literal["enhance", "translate"]


def stream(
    frames: Iterable[np.ndarray], method: Method = "enhance", **settings: Any
) -> Iterator[np.ndarray]:
    """Give a result for each frame, with a steady exposure and little flicker, as for a video.

    A result comes before the next frame is asked for, and only the last frame is remembered. So
    `frames` may be endless, and may fill one buffer again and again.

    Args:
        frames: uint8 RGB arrays (H, W, 3). A change of size counts as a cut.
        method: `enhance` or `translate`.
        settings: That function's other arguments, such as `device` or `strength`.
    """
    if convert("method", method, Method) == "enhance":
        return _results(enhancer(**settings), frames)
    refuse_unknown(settings, list(inspect.signature(translator).parameters))
    return _results(translator(**settings), frames)


def _results(predictor: Predictor, frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    size = None
    for frame in frames:
        is_array = isinstance(frame, np.ndarray)
        if not (is_array and frame.dtype == np.uint8 and frame.shape[2:] == (3,) and frame.size):
            found = f"{frame.dtype} {frame.shape}" if is_array else type(frame)
            raise PictureError(f"a frame must be a uint8 RGB array (H, W, 3), not {found}")
        if frame.shape != size:
            size, follow = frame.shape, predictor.following()
            smoother = TemporalSmoother(to_rgb=np.eye(3))
        frame = np.ascontiguousarray(frame)
        with torch.inference_mode():
            result = predictor.draw(frame, follow(frame)(to_tensor(frame))[0])
        yield cv2.merge(smoother(frame, list(cv2.split(result))))
