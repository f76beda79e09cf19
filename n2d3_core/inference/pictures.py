"""Translate, enhance, darken or disentangle pictures."""

import zlib
from functools import partial

import numpy as np
import torch
from torch import Tensor

from n2d3_core.augment.nightfall import nightfall
from n2d3_core.enhancement.config import choose_config
from n2d3_core.enhancement.enhancer import enhance_pictures, steady_enhancer
from n2d3_core.inference.models import find_model, open_translator
from n2d3_core.inference.predictor import Predictor
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.tensors import Picture, to_array, unpack, with_ids_like
from n2d3_core.ops.devices import pick_device
from n2d3_core.physics.regions import REGION_COLOURS, disentangle_regions
from n2d3_core.training.settings import Seed, Strength, convert
from n2d3_core.translation.resnet_generator import ResnetGenerator


def translate(
    picture: Picture, model: AnyPath | None = None, device: str = "auto", *, strength: float = 1.0
) -> Picture:
    """Turn a night picture into a day picture of the same size.

    Args:
        picture: A path, a PIL image, an RGB array (H, W, 3), or a tensor (3, H, W) or
            (B, 3, H, W). Arrays and tensors are uint8, uint16, or floats in [0, 1]. What
            bicubic resizing overshoots is clipped.
        model: A model file or run folder, or the shipped `long` (the default) or `fast`.
        device: `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
        strength: From 0, the picture as it is, to 1, the whole result.

    Returns:
        The kind of picture that came in, in RGB. A path gives a PIL image. Gradients pass to a
        tensor that requires them. The arithmetic is float32, also under `torch.autocast`.
    """
    pictures, repack = unpack(picture)
    return repack(translator(model, device, strength=strength)(pictures))


def enhance(
    picture: Picture,
    preset: str = "learnt",
    device: str = "auto",
    *,
    strength: float = 1.0,
    **settings: object,
) -> Picture:
    """Brighten a dark picture, and remove its noise. Nothing is painted in.

    Takes and returns the same pictures as `translate`. Gradients pass to a tensor that requires
    them, with the tone curve as a constant.

    Args:
        preset: `learnt` is our trained model, and `fast` our rules, which need no weights. `paper`
            is UniPrior's test-time adaptation, and `colie` has CoLIE's objective.
        strength: From 0, the picture as it is, to 1, the whole result.
        settings: Changes to the preset, such as `stops=-1`. See `n2d3 enhance --help`.
    """
    pictures, repack = unpack(picture)
    return repack(enhancer(preset, device, strength=strength, **settings)(pictures))


def darken(
    picture: Picture, device: str = "auto", *, seed: int = 0, strength: float = 1.0
) -> Picture:
    """Turn a day picture into a night to train on. Nothing moves, so its labels stay true.

    Takes and returns the same pictures as `translate`, without gradients.

    Args:
        seed: With the picture's pixels and the kind of device, it decides the night.
        strength: From 0, the picture as it is, through dusk, to 1, a full night.
    """
    pictures, repack = unpack(picture)
    return repack(darkener(device, seed=seed, strength=strength)(pictures))


def disentangle(picture: Picture, device: str = "auto") -> np.ndarray | Tensor:
    """Give each pixel its `Region`: 0 darkness, 1 well-lit, 2 light effects, 3 high-light.

    Takes the same pictures as `translate`. Returns uint8 (H, W): a tensor for a tensor, with
    its batch axis if it had one, and otherwise an array.
    """
    return with_ids_like(picture, disentangler(device)(unpack(picture)[0].detach()))


def translator(
    model: AnyPath | None = None, device: str = "auto", *, strength: float = 1.0
) -> Predictor:
    """`translate`, for `process_files`."""
    generator = open_translator(model, target := pick_device(device))
    return Predictor(
        predict=generator,
        device=target,
        name="translate",
        model=find_model(model),
        takes_video=True,
        light=not isinstance(generator, ResnetGenerator),
        strength=strength,
    )


def enhancer(
    preset: str = "learnt", device: str = "auto", *, strength: float = 1.0, **settings: object
) -> Predictor:
    """`enhance`, for `process_files`."""
    config = choose_config(preset, settings)
    return Predictor(
        predict=partial(enhance_pictures, config=config),
        device=pick_device(device),
        name=repr(config),
        takes_video=True,
        light=config.is_light,
        new_follower=partial(steady_enhancer, config) if config.start == "learnt" else None,
        strength=strength,
    )


def darkener(device: str = "auto", *, seed: int = 0, strength: float = 1.0) -> Predictor:
    """`darken`, for `process_files`."""
    seed = convert("seed", seed, Seed)
    strength = convert("strength", strength, Strength)

    def night_of(day: Tensor) -> Tensor:
        # From the pixels, so that neither order, threads nor shards change a picture's night.
        own_seed = zlib.crc32(to_array(day).tobytes(), seed)
        return nightfall(day, torch.Generator(day.device).manual_seed(own_seed), strength)

    return Predictor(
        predict=lambda days: torch.cat([night_of(day) for day in days.split(1)]),
        device=pick_device(device),
        name=f"darken {seed} {strength}",
        carries_labels=True,
        light=True,
    )


def disentangler(device: str = "auto") -> Predictor:
    """`disentangle`, for `process_files`, which draws each region in its colour."""
    colours = np.array(REGION_COLOURS, np.uint8)
    return Predictor(
        predict=disentangle_regions,
        device=pick_device(device),
        name="disentangle",
        draw=lambda _, regions: colours.take(regions.cpu().numpy(), axis=0),
        light=True,
    )
