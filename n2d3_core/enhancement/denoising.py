"""Ours: noise removal. Brightening multiplies a dark picture's noise along with all else."""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from n2d3_core.media.tensors import to_array
from n2d3_core.ops.strips import with_margin


def noise_level(grey: np.ndarray) -> float:
    """The deviation of the noise, from the typical diagonal detail, which scenes have little of."""
    height, width = (side // 2 * 2 for side in grey.shape)
    detail = np.abs(np.diff(np.diff(grey[:height, :width], axis=0)[::2], axis=1)[:, ::2]) / 2
    # The lower three quarters' mean, as a median would jump between the few levels of 8 bits.
    return float(detail[detail <= np.quantile(detail, 0.75)].mean() / 0.515) if detail.size else 0.0


def denoise(picture: Tensor, strength: float) -> Tensor:
    """Smooth what is within a few times the noise: brightness a little, and colour a lot."""
    tolerance = strength * noise_level(cv2.cvtColor(_array(picture), cv2.COLOR_RGB2GRAY))
    if tolerance < 1e-4:
        return picture
    clean = with_margin(partial(_smooth, tolerance=tolerance), picture.detach(), reach=7)
    # OpenCV has no gradients, so the noise that it removes counts as a constant.
    return clean + (picture - picture.detach()) if picture.requires_grad else clean


def _array(picture: Tensor) -> np.ndarray:
    array: np.ndarray = to_array(picture, np.float32)[0]
    return array


def _smooth(picture: Tensor, tolerance: float) -> Tensor:
    planes = cv2.cvtColor(_array(picture), cv2.COLOR_RGB2YCrCb)
    grey = cv2.bilateralFilter(planes[..., 0], 7, 4 * tolerance, 1.8)
    planes[..., 0] = grey
    planes = cv2.bilateralFilter(planes, 9, 10 * tolerance, 3.0)
    planes[..., 0] = grey
    smooth = cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB, dst=planes)
    return torch.from_numpy(smooth).to(picture.device).permute(2, 0, 1)[None]
