"""Translate, enhance or disentangle files. Results keep their inputs' names and sizes."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from n2d3_core.enhancement.config import choose_config
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.experiments.observer import Observer
from n2d3_core.inference.folder_jobs import Inputs, Method, Report, process_files
from n2d3_core.inference.models import model_digest
from n2d3_core.inference.pictures import ModelPath, open_translator
from n2d3_core.media.paths import SHIPPED_MODEL, AnyPath
from n2d3_core.media.tensors import to_array, to_tensor
from n2d3_core.ops.devices import pick_device
from n2d3_core.physics.regions import REGION_COLOURS, disentangle_regions
from n2d3_core.translation.relighting_generator import RelightingGenerator


def translate_files(
    inputs: Inputs,
    output: AnyPath,
    model: ModelPath = None,
    device: str = "auto",
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """Write a day picture for each night picture, and a day video for each night video."""
    target = pick_device(device)
    generator = open_translator(model, target)
    method = Method(
        f"translate by {model_digest(model or SHIPPED_MODEL)}",
        partial(_on_array, generator, target),
        takes_video=True,
        light=target.type == "cpu" and isinstance(generator, RelightingGenerator),
    )
    return process_files(method, inputs, output, observer, shard, overwrite)


def enhance_files(
    inputs: Inputs,
    output: AnyPath,
    preset: str = "fast",
    device: str = "auto",
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
    **settings: object,
) -> Report:
    """Write each picture and video brightened."""
    recipe, target = choose_config(preset, settings), pick_device(device)
    apply = partial(_on_array, partial(enhance_pictures, config=recipe), target)
    light = target.type == "cpu" and recipe.is_light
    method = Method(repr(recipe), apply, takes_video=True, light=light)
    return process_files(method, inputs, output, observer, shard, overwrite)


def disentangle_files(
    inputs: Inputs,
    output: AnyPath,
    device: str = "auto",
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """Write each picture's regions, in `REGION_COLOURS`."""
    target, colours = pick_device(device), np.array(REGION_COLOURS, np.uint8)

    def paint(picture: np.ndarray) -> list[np.ndarray]:
        regions = disentangle_regions(to_tensor(picture).to(target))
        return [colours.take(regions[0].cpu().numpy(), axis=0)]

    method = Method("disentangle", paint, light=target.type == "cpu")
    return process_files(method, inputs, output, observer, shard, overwrite)


def _on_array(
    function: Callable[[Tensor], Tensor], device: torch.device, picture: np.ndarray
) -> list[np.ndarray]:
    return [to_array(function(to_tensor(picture).to(device)), picture.dtype)[0]]
