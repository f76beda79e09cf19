"""What Ultralytics' YOLO does around its network, and leaves out of an exported file."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from n2d3_core.evaluation.models.model import Size
from n2d3_core.evaluation.models.outputs import Detections, read_detections
from n2d3_core.ops.boxes import sides_of

Run = Callable[[np.ndarray], Any]
SIZE = 640, 640
_GREY = 114
# As in its validation.
_LEAST_SCORE, _OVERLAP, _MOST_BOXES = 0.001, 0.7, 300


def letterboxed(run: Run, size: Size) -> Run:
    """The picture keeps its shape, in the middle of a grey ground."""

    def run_on_ground(picture: np.ndarray) -> Detections:
        height, width = picture.shape[:2]
        scale = min(size[0] / height, size[1] / width)
        small = cv2.resize(picture, [max(1, round(side * scale)) for side in (width, height)])
        top, left = (size[0] - small.shape[0]) // 2, (size[1] - small.shape[1]) // 2
        ground = np.full((*size, 3), _GREY, np.uint8)
        ground[top : top + small.shape[0], left : left + small.shape[1]] = small
        found = read_detections(run(ground))
        shares = (found.boxes - torch.tensor([left, top] * 2)) / sides_of(small.shape)
        return found._replace(boxes=shares.clamp(0, 1) * sides_of(picture.shape))

    return run_on_ground


def centre_cropped(run: Run, size: Size) -> Run:
    def run_on_centre(picture: np.ndarray) -> Any:
        centre = ImageOps.fit(Image.fromarray(picture), size[::-1], Image.Resampling.BILINEAR)
        return run(np.array(centre))

    return run_on_centre


def as_later_versions(outputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """YOLOv5's rows (1, N, 5 + classes), whose fifth number is the chance of any object."""
    return {
        name: torch.cat([rows[..., :4], rows[..., 4:5] * rows[..., 5:]], -1).mT
        for name, rows in outputs.items()
    }


def decode(outputs: Mapping[str, Tensor], classes: int) -> Any:
    """Raw output (1, 4 + classes, N) as boxes after non-maximum suppression; any other as it is."""
    from torchvision.ops import batched_nms, box_convert

    raw, *others = outputs.values()
    if others or raw.shape[:-1] != (1, 4 + classes) or raw.shape[-1] == 6:
        return outputs
    scores, labels = raw[0, 4:].float().max(0)
    sure = scores > _LEAST_SCORE
    boxes = box_convert(raw[0, :4].T[sure].float(), "cxcywh", "xyxy")
    scores, labels = scores[sure], labels[sure]
    kept = batched_nms(boxes, scores, labels, _OVERLAP)[:_MOST_BOXES]
    return boxes[kept], scores[kept], labels[kept]
