"""Open whatever a user calls their model: an object, a file, a folder or a name."""

import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.annotations import Kind, Names
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.evaluation.models import hugging_face, pytorch
from n2d3_core.evaluation.models.model import Model, Size, Takes
from n2d3_core.evaluation.models.onnx_files import open_onnx
from n2d3_core.inference.models import open_network
from n2d3_core.media.pretrained import create_network, refuse_unknown_network
from n2d3_core.media.tensors import to_tensor
from n2d3_core.plugins import is_reference, load_reference

_OUR_TASKS = {"detector": "detect_faces", "classifier": "classify", "segmenter": "segment"}
_NAME = r"\w[\w.-]*(/[\w.-]+)?"
_PICKLES = (".pt", ".pth", ".ckpt", ".bin", ".pkl")


def open_model(
    given: Any,
    kind: Kind,
    names: Names | None,
    takes: Takes | None,
    size: Size | None,
    device: torch.device,
) -> Model:
    """`names`, `takes` and `size` are None where the model is to say."""
    if isinstance(given, str) and is_reference(given):
        given = load_reference(given)
    if callable(given):
        model = _from_object(given, kind, takes, size)
    elif not isinstance(given, str | Path):
        raise SettingsError(f"A model is a callable, a name or a path, not {type(given).__name__}.")
    elif (path := Path(given).expanduser()).suffix.lower() == ".onnx" and path.is_file():
        model = open_onnx(path, kind, names, takes, size, device.type == "cuda")
    else:
        if takes:
            raise SettingsError(f"{given} has its own preprocessing. Do not set takes.")
        model = _from_store(str(given), path, kind, size, device)
    return replace(model, names=names or model.names)


def _from_object(given: Any, kind: Kind, takes: Takes | None, size: Size | None) -> Model:
    """With `takes`, even a library's model is called as any function is."""
    library = None if takes else sys.modules.get("transformers")
    if library and isinstance(given, library.PreTrainedModel):
        return hugging_face.from_network(given, kind, size)
    if library and hasattr(given, "image_processor") and isinstance(given, library.Pipeline):
        return hugging_face.from_network(given.model, kind, size, given.image_processor)
    if hasattr(given, "pretrained_cfg") and not takes:
        return pytorch.from_timm(given, kind, size)
    return pytorch.from_callable(given, takes or "unit", size)


def _from_store(
    name: str, path: Path, kind: Kind, size: Size | None, device: torch.device
) -> Model:
    if path.suffix.lower() in _PICKLES:
        raise ModelError(
            f"{name}: loading such a file can run code. Export it to ONNX, or load it in a file "
            "of your own and give that as file.py:NAME."
        )
    if (path / "preprocessor_config.json").exists():
        return hugging_face.open_pretrained(str(path), kind, size, device)
    if path.is_file() or (path / "log.jsonl").exists():
        if size:
            raise SettingsError(f"{path} has its own size. Do not set size.")
        return _from_our_file(path, kind, device)
    if path.is_dir():
        raise ModelError(
            f"{path} is no run folder, and lacks the preprocessor_config.json of a Hugging Face "
            "model. Save its image processor there."
        )
    if path.suffix.lower() in (".onnx", ".safetensors") or not re.fullmatch(_NAME, name):
        raise ModelError(f"{name}: no such model file or folder")
    if "/" in name.removeprefix("timm/"):
        return hugging_face.open_pretrained(name, kind, size, device)
    refuse_unknown_network("model", name)
    return pytorch.from_timm(create_network(name).to(device), kind, size)


def _from_our_file(path: Path, kind: Kind, device: torch.device) -> Model:
    network = open_network(_OUR_TASKS[kind], path, device)

    def run(picture: np.ndarray) -> Tensor:
        answer = network.head.postprocess(
            network(to_tensor(picture).to(device))[0], picture.shape[:2]
        )
        return F.pad(answer, (0, 1)) if kind == "detector" else answer  # A face is class 0.

    return Model(f"our {network.task.kind} {path.name}", run, dict(enumerate(network.classes)))
