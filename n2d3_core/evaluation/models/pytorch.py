"""Functions, PyTorch modules and timm's classifiers."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from n2d3_core.datasets.annotations import Kind, Names
from n2d3_core.evaluation.models.model import Model, Size, Takes, as_input, refuse_other_kind
from n2d3_core.media.pretrained import built_size


def from_callable(function: Callable[..., Any], takes: Takes, size: Size | None) -> Model:
    def run(picture: np.ndarray) -> Any:
        with evaluating(function):
            return function(placed(as_input(picture, takes), function))

    name = getattr(function, "__name__", type(function).__name__)
    return Model(f"{name}, which takes {takes!r}", run, size=size)


def from_timm(network: Any, kind: Kind, size: Size | None) -> Model:
    """With the resizing, cropping and normalisation that its weights state."""
    from timm import data

    weights = network.pretrained_cfg
    name = ".".join(filter(None, map(weights.get, ("architecture", "tag"))))
    classes = getattr(network, "num_classes", 0)
    refuse_other_kind(name, "classifier" if classes else "backbone without a head", kind)
    whole = {"input_size": (3, *size), "crop_pct": 1.0, "crop_mode": "squash"} if size else {}
    if not size and (built := built_size(network)):
        whole = {"input_size": (3, *built)}
    transform = data.create_transform(**data.resolve_model_data_config(network) | whole)

    def run(picture: np.ndarray) -> Any:
        with evaluating(network):
            return network(placed(transform(Image.fromarray(picture))[None], network))

    return Model(name, run, _timm_names(weights, classes))


def _timm_names(weights: dict[str, Any], classes: int) -> Names | None:
    """ImageNet's classes answer to their WordNet ids too, which class folders are named by."""
    from timm import data

    if names := weights.get("label_names"):
        return dict(enumerate(names)) if len(names) == classes else None
    if not (subset := data.infer_imagenet_subset({"num_classes": classes})):
        return None
    imagenet = data.ImageNetInfo(subset)
    return {
        number: f"{imagenet.index_to_description(number)}, {imagenet.index_to_label_name(number)}"
        for number in range(classes)
    }


@contextlib.contextmanager
def evaluating(network: object) -> Iterator[None]:
    """Without gradients or dropout, and the caller gets the module back as it was."""
    training = (
        [m for m in network.modules() if m.training] if isinstance(network, nn.Module) else []
    )
    for module in training:
        module.training = False
    try:
        with torch.no_grad():  # What a module caches in inference mode could not be trained with.
            yield
    finally:
        for module in training:
            module.training = True


def placed(value: Any, network: object) -> Any:
    """A tensor on the device of a module's weights and, if it is of floats, in their precision."""
    weight = next(network.parameters(), None) if isinstance(network, nn.Module) else None
    if weight is None or not isinstance(value, Tensor):
        return value
    floats = value.is_floating_point() and weight.is_floating_point()
    return value.to(weight) if floats else value.to(weight.device)
