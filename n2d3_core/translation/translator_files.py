"""A generator, to and from the model file that describes it."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import torch

from n2d3_core.errors import ModelError
from n2d3_core.io.devices import move_to
from n2d3_core.io.model_files import load_tensors, save_tensors
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.recipe import Recipe
from n2d3_core.translation.relighting_generator import RelightingGenerator
from n2d3_core.translation.resnet_generator import ResnetGenerator

_KIND = "night-to-day translator"


def build_generator(recipe: Recipe) -> Generator:
    if recipe.generator == "resnet9":
        return ResnetGenerator(recipe.width)
    return RelightingGenerator(recipe.width, recipe.crop_height * recipe.crop_width)


def save_translator(
    path: Path, generator: Generator, recipe: Recipe, provenance: Mapping[str, Any]
) -> None:
    save_tensors(path, generator.state_dict(), _KIND, {**provenance, **asdict(recipe)})


def load_translator(path: Path, device: torch.device) -> Generator:
    tensors, settings = load_tensors(path, _KIND)
    try:
        with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's random state.
            generator = build_generator(msgspec.convert(settings, Recipe))
        generator.load_state_dict(tensors)
    except (msgspec.ValidationError, RuntimeError) as error:
        raise ModelError(
            f"{path}: its weights and settings do not fit together: {error}"
        ) from error
    return move_to(generator, device).eval().requires_grad_(False)
