"""Translate or disentangle pictures held in memory."""

import os
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from n2d3_core.io.devices import pick_device
from n2d3_core.io.paths import SHIPPED_MODEL
from n2d3_core.io.tensors import Picture, unpack
from n2d3_core.physics.regions import disentangle_regions
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.translator_files import load_translator

ModelPath = str | os.PathLike[str] | None


def translate(picture: Picture, model: ModelPath = None, device: str = "auto") -> Picture:
    """Turn a night picture into a day picture of the same size.

    Args:
        picture: A path, a PIL image, an RGB array (H, W, 3), or a tensor (3, H, W) or
            (B, 3, H, W). Arrays and tensors are uint8, uint16, or floats in [0, 1].
        model: The path of a model file. By default, the shipped model.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    Returns:
        The kind of picture that came in, in RGB. A path gives a PIL image.
    """
    pictures, repack = unpack(picture)
    target = pick_device(device)
    with torch.no_grad():
        return repack(open_translator(model, target)(pictures.to(target)))


def disentangle(picture: Picture, device: str = "auto") -> np.ndarray | Tensor:
    """Give each pixel its `Region`: 0 darkness, 1 well-lit, 2 light effects, 3 high-light.

    Takes the same pictures as `translate`. Returns uint8 (H, W): a tensor for a tensor, with
    its batch axis if it had one, and otherwise an array.
    """
    pictures, _ = unpack(picture)
    regions = disentangle_regions(pictures.detach().to(pick_device(device)))
    if isinstance(picture, Tensor):
        return (regions if picture.ndim == 4 else regions[0]).to(picture.device)
    return regions[0].cpu().numpy()


def open_translator(model: ModelPath, device: torch.device) -> Generator:
    """The generator in a model file or a run folder, loaded again only if the file has changed."""
    path = Path(model).expanduser().resolve() if model else SHIPPED_MODEL
    if path.is_dir():
        path /= "model.safetensors"
    version = (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
    return _load_once(path, device, version)


@lru_cache(maxsize=2)
def _load_once(path: Path, device: torch.device, version: object) -> Generator:
    return load_translator(path, device)
