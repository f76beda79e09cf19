"""Segment pictures, or find their faces, with a trained network."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.experiments.observer import Observer
from n2d3_core.inference.folder_jobs import MASK, RECORD, Inputs, Method, Report, process_files
from n2d3_core.inference.models import model_digest, open_network
from n2d3_core.media.overlays import draw_boxes, draw_mask
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.tensors import Picture, is_batch, to_tensor, unpack, with_ids_like
from n2d3_core.ops.devices import pick_device
from n2d3_core.training.settings import convert
from n2d3_core.understanding.config import LEAST_SCORE, LongestSide, Share
from n2d3_core.understanding.network import TaskNetwork

_LIGHT_SIDE = 640


class Face(NamedTuple):
    """A box in the pixels of the upright picture, and a score from 0 to 1."""

    x1: float
    y1: float
    x2: float
    y2: float
    score: float


def segment(picture: Picture, model: AnyPath, device: str = "auto") -> np.ndarray | Tensor:
    """Give each pixel of a street scene its Cityscapes train id, by day or by night.

    Takes the same pictures as `translate`, and returns ids as `disentangle` does.
    """
    network = open_network("segment", model, pick_device(device))
    return with_ids_like(picture, torch.stack(_answers(network, unpack(picture)[0])))


def detect_faces(
    picture: Picture,
    model: AnyPath,
    device: str = "auto",
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
) -> list[Face] | list[list[Face]]:
    """Find the faces in a picture, the surest first. A tensor (B, 3, H, W) gives a list for each.

    Args:
        picture: As for `translate`.
        model: A face detector's model file or run folder.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
        least_score: Faces with a lower score are left out.
        longest_side: Larger pictures are shrunk to this. By default, the model's own.
    """
    limits = _checked(least_score, longest_side)
    network = open_network("detect_faces", model, pick_device(device))
    found = _faces(network, unpack(picture)[0], *limits)
    return found if is_batch(picture) else found[0]


def segment_files(
    inputs: Inputs,
    output: AnyPath,
    model: AnyPath,
    device: str = "auto",
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """Write each picture under its classes' colours, and beside it the ids, as NAME.mask.png."""
    network = open_network("segment", model, pick_device(device))

    def apply(picture: np.ndarray) -> Sequence[np.ndarray]:
        mask = _answers(network, to_tensor(picture))[0].numpy()
        return draw_mask(picture, mask), mask

    method = Method(f"segment by {model_digest(model)}", apply, [MASK], light=_is_light(network))
    return process_files(method, inputs, output, observer, shard, overwrite)


def detect_faces_files(
    inputs: Inputs,
    output: AnyPath,
    model: AnyPath,
    device: str = "auto",
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """Write each picture with its faces boxed, and beside it the boxes, as NAME.json."""
    limits = _checked(least_score, longest_side)
    network = open_network("detect_faces", model, pick_device(device))

    def apply(picture: np.ndarray) -> Sequence[Any]:
        (faces,), (height, width) = _faces(network, to_tensor(picture), *limits), picture.shape[:2]
        record = {"width": width, "height": height, "faces": [face._asdict() for face in faces]}
        return draw_boxes(picture, faces), record

    identity = f"detect faces by {model_digest(model)}, {limits}"
    method = Method(identity, apply, [RECORD], light=_is_light(network, limits[1]))
    return process_files(method, inputs, output, observer, shard, overwrite)


def _is_light(network: TaskNetwork, longest_side: int | None = None) -> bool:
    recipe = network.config
    side = (longest_side or recipe.longest_side) if network.task == "detect_faces" else recipe.width
    return network.statistics.is_cpu and recipe.head == "light" and side <= _LIGHT_SIDE


def _checked(least_score: float, longest_side: int | None) -> tuple[float, int | None]:
    return (
        convert("least_score", least_score, Share),
        convert("longest_side", longest_side, LongestSide | None),
    )


def _faces(
    network: TaskNetwork, pictures: Tensor, least_score: float, longest_side: int | None
) -> list[list[Face]]:
    return [
        [Face(*(round(x, 4) for x in row)) for row in found[found[:, 4] >= least_score].tolist()]
        for found in _answers(network, pictures, longest_side)
    ]


@torch.no_grad()
def _answers(network: TaskNetwork, pictures: Tensor, side: int | None = None) -> list[Tensor]:
    outputs = network(pictures.to(network.statistics.device), side)
    return [network.head.answer(output, pictures.shape[2:]).cpu() for output in outputs]
