"""Classify or segment pictures, or find their faces, with a trained network."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from n2d3_core.inference.models import find_model, open_network
from n2d3_core.inference.predictor import Predictor
from n2d3_core.media.atomic import encode_json
from n2d3_core.media.masks import encode_mask
from n2d3_core.media.overlays import draw_boxes, draw_mask
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.tensors import Picture, is_batch, unpack, with_ids_like
from n2d3_core.ops.devices import pick_device
from n2d3_core.training.settings import convert
from n2d3_core.understanding.config import LEAST_SCORE, LongestSide, Share
from n2d3_core.understanding.network import TaskNetwork

_LIGHT_SIDE = 640


class Label(NamedTuple):
    """The likeliest class, its probability, and every class's."""

    name: str
    probability: float
    probabilities: dict[str, float]


class Face(NamedTuple):
    """A box in the pixels of the upright picture, and a score from 0 to 1."""

    x1: float
    y1: float
    x2: float
    y2: float
    score: float


def classify(picture: Picture, model: AnyPath, device: str = "auto") -> Label | list[Label]:
    """Say what a picture shows, by day or by night.

    Args:
        picture: As for `translate`. A tensor (B, 3, H, W) gives a list.
        model: A classifier's model file or run folder.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
    """
    labels: list[Label] = classifier(model, device)(unpack(picture)[0])
    return labels if is_batch(picture) else labels[0]


def segment(picture: Picture, model: AnyPath, device: str = "auto") -> np.ndarray | Tensor:
    """Give each pixel of a street scene its Cityscapes train id, by day or by night.

    Takes the same pictures as `translate`, and returns ids as `disentangle` does.
    """
    return with_ids_like(picture, torch.stack(segmenter(model, device)(unpack(picture)[0])))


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
    detector = face_detector(model, device, least_score, longest_side)
    found: list[list[Face]] = detector(unpack(picture)[0])
    return found if is_batch(picture) else found[0]


def classifier(model: AnyPath, device: str = "auto") -> Predictor:
    """For `predict_files`: a `Label` for each picture."""
    network = open_network("classify", model, target := pick_device(device))

    @torch.no_grad()
    def predict(inputs: Tensor) -> list[Label]:
        rows = network.infer(inputs).softmax(1).tolist()
        shares = [dict(zip(network.classes, row, strict=True)) for row in rows]
        return [Label(max(row, key=row.__getitem__), max(row.values()), row) for row in shares]

    return Predictor(
        predict=predict, preprocess=network.preprocess, device=target, name="classify", light=True
    )


def segmenter(model: AnyPath, device: str = "auto") -> Predictor:
    """Writes each picture under its classes' colours, and beside it the ids, as NAME.mask.png."""
    network = open_network("segment", model, target := pick_device(device))
    return Predictor(
        predict=lambda pictures: _answers(network, pictures),
        device=target,
        name="segment",
        model=find_model(model),
        draw=lambda picture, mask: draw_mask(picture, mask.numpy()),
        beside={".mask.png": lambda _, mask: encode_mask(mask.numpy())},
        light=network.config.head == "light" and network.config.width <= _LIGHT_SIDE,
    )


def face_detector(
    model: AnyPath,
    device: str = "auto",
    least_score: float = LEAST_SCORE,
    longest_side: int | None = None,
) -> Predictor:
    """Writes each picture with its faces boxed, and beside it the boxes, as NAME.json."""
    least_score = convert("least_score", least_score, Share)
    longest_side = convert("longest_side", longest_side, LongestSide | None)
    network = open_network("detect_faces", model, target := pick_device(device))
    side = longest_side or network.config.longest_side

    def predict(pictures: Tensor) -> list[list[Face]]:
        kept = (rows[rows[:, 4] >= least_score] for rows in _answers(network, pictures, side))
        return [[Face(*(round(x, 4) for x in row)) for row in rows.tolist()] for rows in kept]

    return Predictor(
        predict=predict,
        device=target,
        name=f"detect faces from {least_score}, at {side}",
        model=find_model(model),
        draw=draw_boxes,
        beside={".json": _faces_as_json},
        light=network.config.head == "light" and side <= _LIGHT_SIDE,
    )


def _faces_as_json(picture: np.ndarray, faces: list[Face]) -> bytes:
    size: dict[str, Any] = {"width": picture.shape[1], "height": picture.shape[0]}
    return encode_json(size | {"faces": [face._asdict() for face in faces]})


@torch.no_grad()
def _answers(network: TaskNetwork, pictures: Tensor, side: int | None = None) -> list[Tensor]:
    outputs = network(pictures, side)
    return [network.head.postprocess(output, pictures.shape[2:]).cpu() for output in outputs]
