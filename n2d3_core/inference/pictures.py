"""Translate, enhance or disentangle pictures held in memory."""

import numpy as np
import torch
from torch import Tensor

from n2d3_core.enhancement.config import choose_config
from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.inference.models import open_model
from n2d3_core.media.paths import SHIPPED_MODEL, AnyPath
from n2d3_core.media.tensors import Picture, unpack, with_ids_like, without_autocast
from n2d3_core.ops.devices import pick_device
from n2d3_core.physics.regions import disentangle_regions
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.translator_files import load_translator

ModelPath = AnyPath | None


@without_autocast()
def translate(picture: Picture, model: ModelPath = None, device: str = "auto") -> Picture:
    """Turn a night picture into a day picture of the same size.

    Args:
        picture: A path, a PIL image, an RGB array (H, W, 3), or a tensor (3, H, W) or
            (B, 3, H, W). Arrays and tensors are uint8, uint16, or floats in [0, 1]. What
            bicubic resizing overshoots is clipped.
        model: The path of a model file. By default, the shipped model.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.

    Returns:
        The kind of picture that came in, in RGB. A path gives a PIL image. Gradients pass to a
        tensor that requires them. The arithmetic is float32, also under `torch.autocast`.
    """
    pictures, repack = unpack(picture)
    target = pick_device(device)
    return repack(open_translator(model, target)(pictures.to(target)))


def enhance(
    picture: Picture, preset: str = "fast", device: str = "auto", **settings: object
) -> Picture:
    """Brighten a dark picture, by fitting a tiny network to it. Nothing is painted in.

    Takes and returns the same pictures as `translate`. Gradients pass through the fitted curve
    to a tensor that requires them; the curve itself and the noise that is removed are constants.

    Args:
        preset: `fast` is ours, `paper` is UniPrior's recipe, and `colie` is CoLIE's objective.
        settings: Changes to the preset, such as `steps=0`. See `n2d3 enhance --help`.
    """
    recipe, (pictures, repack) = choose_config(preset, settings), unpack(picture)
    return repack(enhance_pictures(pictures.to(pick_device(device)), recipe))


@without_autocast()
def disentangle(picture: Picture, device: str = "auto") -> np.ndarray | Tensor:
    """Give each pixel its `Region`: 0 darkness, 1 well-lit, 2 light effects, 3 high-light.

    Takes the same pictures as `translate`. Returns uint8 (H, W): a tensor for a tensor, with
    its batch axis if it had one, and otherwise an array.
    """
    pictures, _ = unpack(picture)
    return with_ids_like(picture, disentangle_regions(pictures.detach().to(pick_device(device))))


def open_translator(model: ModelPath, device: torch.device) -> Generator:
    return open_model(load_translator, model or SHIPPED_MODEL, device)
