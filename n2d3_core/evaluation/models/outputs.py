"""Read what a model returns for one picture, or say why it does not fit the labels."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.errors import ModelError
from n2d3_core.evaluation.confusion import best_classes
from n2d3_core.evaluation.models.model import Size

_EXPECTED = {
    "detector": "boxes (N, 4) as x1, y1, x2, y2 in pixels with their scores and labels, as a "
    "dictionary or a tuple; or rows (N, 6) of a box, its score and its class",
    "classifier": "a score for each class (1, C), or a class's number or name",
    "segmenter": "scores (1, C, h, w) for 2 to 256 classes, or whole class numbers (h, w)",
}


class Detections(NamedTuple):
    boxes: Tensor
    scores: Tensor
    labels: Sequence[int | str]


def read_detections(output: Any) -> Detections:
    try:
        boxes, scores, labels = _parts_of_detections(_only_item(output))
        boxes, scores = _numbers(boxes).double(), _numbers(scores).double().flatten()
        named = np.asarray(labels).dtype.kind in "UO" if _is_plain(labels) else False
        labels = list(map(str, labels)) if named else _whole(_numbers(labels)).flatten().tolist()
        if (boxes.numel() and boxes.shape[-1] != 4) or boxes.numel() != 4 * len(scores):
            raise ValueError
        if len(labels) != len(scores):
            raise ValueError
    except (ValueError, TypeError, LookupError):
        raise _misfit(output, "detector") from None
    return Detections(boxes.reshape(-1, 4), scores, labels)


class BoxFormat:
    """Judges by all of a model's boxes so far, so that one stray box ends no long job."""

    def __init__(self) -> None:
        self._boxes, self._inside_out, self._largest = 0, 0, 0.0

    def check(self, boxes: Tensor) -> None:
        self._boxes += len(boxes)
        self._inside_out += int((boxes[:, 2:] < boxes[:, :2] - 1).any(1).sum())
        self._largest = max([self._largest, *boxes.abs().flatten().tolist()])
        if 2 * self._inside_out > self._boxes:
            raise ModelError(
                "The model's boxes end before they begin. Are they x, y, width and height? "
                "They must be x1, y1, x2, y2."
            )
        if 0 < self._largest <= 1.5:
            raise ModelError("The model's boxes lie between 0 and 1. They must be in pixels.")


def read_class(output: Any, check_count: Callable[[int], None]) -> int | str:
    """`check_count` is told how many classes have a score."""
    if isinstance(answer := _scores_in(output), str):
        return answer
    try:
        scores = _numbers(answer).squeeze()
        if scores.ndim == 0 and not scores.is_floating_point():
            return int(scores)
        if scores.ndim != 1:
            raise ValueError
    except (ValueError, TypeError):
        raise _misfit(output, "classifier") from None
    check_count(len(scores))
    return int(scores.double().argmax())


def read_segments(output: Any, check_count: Callable[[int], None], size: Size) -> Tensor:
    """Class numbers, at the picture's `size`."""
    try:
        maps = _numbers(_scores_in(output))
        while maps.ndim > 2 and len(maps) == 1:
            maps = maps[0]
        if maps.ndim == 2 and min(maps.shape) > 1:
            ids = _whole(maps)[None, None].double()
            return torch.nn.functional.interpolate(ids, size, mode="nearest-exact")[0, 0].long()
        if maps.ndim != 3 or len(maps) > 256:
            raise ValueError
    except (ValueError, TypeError):
        raise _misfit(output, "segmenter") from None
    check_count(len(maps))
    return best_classes(maps.float(), size).long()


def _parts_of_detections(output: Any) -> tuple[Any, Any, Any]:
    if isinstance(output, Mapping):
        if {"boxes", "scores", "labels"} <= output.keys():
            return output["boxes"], output["scores"], output["labels"]
        output = _only_item(tuple(output.values()))
    if isinstance(output, tuple) and len(output) == 3:
        boxes, scores, labels = output
        # torchvision's exports put the labels second.
        swapped = _numbers(scores).dtype in (torch.int32, torch.int64)
        swapped = swapped and getattr(labels, "dtype", None) in (torch.float32, np.float32)
        return (boxes, labels, scores) if swapped else output
    rows = _numbers(output)
    if rows.shape != (0,) and rows.shape[-1] != 6:
        raise ValueError
    rows = rows.reshape(-1, 6)
    return rows[:, :4], rows[:, 4], rows[:, 5]


def _scores_in(output: Any) -> Any:
    """As transformers, torchvision's segmenters and ONNX files wrap them."""
    if isinstance(output, Mapping):
        return output.get("logits", output.get("out", next(iter(output.values()), None)))
    return _only_item(output)


def _only_item(output: Any) -> Any:
    return output[0] if isinstance(output, list | tuple) and len(output) == 1 else output


def _is_plain(values: Any) -> bool:
    return not isinstance(values, Tensor) and not any(isinstance(x, Tensor) for x in values)


def _numbers(values: Any) -> Tensor:
    numbers = (
        values.detach().cpu() if isinstance(values, Tensor) else torch.tensor(np.array(values))
    )
    if not numbers.isfinite().all():
        raise ModelError("The model's result holds NaN or infinity.")
    return numbers


def _whole(numbers: Tensor) -> Tensor:
    if (numbers != numbers.long()).any():
        raise ValueError
    return numbers.long()


def _misfit(output: Any, kind: str) -> ModelError:
    return ModelError(
        f"These labels are for a {kind}, and the model returns {_describe(output)}. "
        f"It must return {_EXPECTED[kind]}."
    )


def _describe(output: Any) -> str:
    if isinstance(output, Tensor | np.ndarray):
        return f"{str(output.dtype).removeprefix('torch.')} {tuple(output.shape)}"
    if isinstance(output, Mapping):
        return "{" + ", ".join(f"{key}: {_describe(x)}" for key, x in output.items()) + "}"
    if isinstance(output, list | tuple):
        return "[" + ", ".join([*map(_describe, output[:3]), *["..."] * (len(output) > 3)]) + "]"
    return "None" if output is None else f"a {type(output).__name__}"
