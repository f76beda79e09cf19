"""ONNX files: exports of transformers or of Ultralytics' YOLO, or any with one picture as input."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from n2d3_core.datasets.annotations import Kind, Names, parse_names
from n2d3_core.errors import ModelError, SettingsError
from n2d3_core.evaluation.models import hugging_face, yolo
from n2d3_core.evaluation.models.model import (
    NORMALISATIONS,
    Model,
    Size,
    Takes,
    as_input,
    refuse_other_kind,
)
from n2d3_core.media.extras import import_extra
from n2d3_core.media.pretrained import from_hub

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64"}
_YOLO_TASKS = {"detect": "detector", "classify": "classifier"}


def open_onnx(
    path: Path, kind: Kind, names: Names | None, takes: Takes | None, size: Size | None, cuda: bool
) -> Model:
    session = _Session(path, cuda)
    if session.size and size and session.size != size:
        raise SettingsError(f"{path} takes only {session.size[1]}x{session.size[0]}. Give no size.")
    size = session.size or size
    homes = (home for home in path.absolute().parents[:2] if session.input == "pixel_values")
    home = next((home for home in homes if (home / "preprocessor_config.json").exists()), None)
    if home and not takes:
        parts = (from_hub(c, str(home)) for c in ("AutoConfig", "AutoImageProcessor"))
        config, processor = parts
        return hugging_face.with_processor(
            path.name, lambda x: SimpleNamespace(**session(x)), config, processor, kind, size
        )

    if len(session.types) > 1:
        raise ModelError(
            f"{path} needs the inputs {', '.join(session.types)}, and we can give only a "
            "picture. Wrap it in a function."
        )
    if "names" in session.tags:
        names = names or parse_names(session.tags["names"], path)
    if task := session.tags.get("task") if "names" in session.tags else None:
        refuse_other_kind(path.name, _YOLO_TASKS.get(task, f"YOLO model for {task!r}"), kind)
    if version_5 := kind == "detector" and not task and session.tags.keys() >= {"names", "stride"}:
        task = "detect"
    takes = takes or ("bytes" if session.types[session.input] == "uint8" else None)
    takes = takes or ("unit" if task else None)
    if takes is None or takes not in NORMALISATIONS:
        raise SettingsError(
            f"{path} does not say how its input is scaled. Set takes to unit (0 to 1), imagenet "
            "(ImageNet's mean and deviation), signed (-1 to 1) or bytes (0 to 255)."
        )

    def run(picture: np.ndarray) -> Any:
        pixels = as_input(picture, takes)
        pixels = pixels.permute(0, 2, 3, 1) if session.channels_last else pixels
        outputs = session({session.input: pixels if session.batched else pixels[0]})
        if kind == "segmenter" and session.channels_last:
            return {key: x.movedim(3, 1) if x.ndim == 4 else x for key, x in outputs.items()}
        outputs = yolo.as_later_versions(outputs) if version_5 else outputs
        return yolo.decode(outputs, len(names)) if kind == "detector" and names else outputs

    model = Model(f"{path.name}, which takes {takes!r}", run, names, size)
    if task == "detect":
        return replace(model, run=yolo.letterboxed(run, size or yolo.SIZE), size=None)
    if task == "classify" and size:
        return replace(model, run=yolo.centre_cropped(run, size), size=None)
    return model


class _Session:
    """From named tensors to named tensors. The first input is the picture."""

    def __init__(self, path: Path, cuda: bool) -> None:
        runtime = import_extra("onnxruntime", "evaluate")
        wanted = ["CUDAExecutionProvider"] * cuda + ["CPUExecutionProvider"]
        providers = [name for name in wanted if name in runtime.get_available_providers()]
        options = runtime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        try:
            self._session = runtime.InferenceSession(path, options, providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise ModelError(f"{path}: not an ONNX model that can be run: {error}") from error
        inputs = self._session.get_inputs()
        self.types = {x.name: _TYPES.get(x.type, x.type[len("tensor(") : -1]) for x in inputs}
        self.tags = self._session.get_modelmeta().custom_metadata_map
        shape = inputs[0].shape if inputs else []
        self.channels_last, self.batched = shape[-1:] == [3], len(shape) == 4
        channels = shape[-1 if self.channels_last else -3] if len(shape) in (3, 4) else 0
        if isinstance(channels, int) and channels != 3:
            raise ModelError(f"{path} takes {shape}, and not one RGB picture.")
        self.input = inputs[0].name
        height, width = shape[-3:-1] if self.channels_last else shape[-2:]
        self.size = (height, width) if isinstance(height, int) and isinstance(width, int) else None

    def __call__(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        feed = {
            name: (inputs[name].round() if kind == "uint8" else inputs[name]).numpy().astype(kind)
            for name, kind in self.types.items()
        }
        results = zip(self._session.get_outputs(), self._session.run(None, feed), strict=True)
        return {output.name: torch.from_numpy(values) for output, values in results}
