"""A generator, to and from the model file that describes it."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import torch

from n2d3_core.errors import SettingsError
from n2d3_core.media.model_files import frozen, load_network_file, load_tensors, save_tensors
from n2d3_core.translation import cut_files
from n2d3_core.translation.config import TranslatorConfig
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.relighting_generator import RelightingGenerator
from n2d3_core.translation.resnet_generator import ResnetGenerator
from n2d3_core.translation.restoring_generator import RestoringGenerator

KIND = "night-to-day translator"


def build_generator(config: TranslatorConfig) -> Generator:
    if config.generator == "resnet9":
        cover = config.zoom * config.crop_height, config.zoom * config.crop_width
        return ResnetGenerator(config.width, cover if config.inference_size == "trained" else None)
    area = config.crop_height * config.crop_width
    if config.generator == "relighting":
        return RelightingGenerator(config.width, area)
    whole = area * (config.zoom / config.shrink) ** 2  # A picture at the scale of its crops.
    return RestoringGenerator(config.width, whole, config.shrink)


def save_translator(
    path: Path, generator: Generator, config: TranslatorConfig, provenance: Mapping[str, Any]
) -> None:
    save_tensors(path, generator.state_dict(), KIND, {**provenance, **asdict(config)})


def load_translator(path: Path, device: torch.device) -> Generator:
    if path.suffix.lower() in cut_files.SUFFIXES:
        return frozen(cut_files.load_cut_generator(path), device, path)
    return load_network_file(
        path,
        KIND,
        lambda settings: build_generator(msgspec.convert(settings, TranslatorConfig)),
        device,
    )


def notice_of(path: Path) -> dict[str, str]:
    """The terms that a model's data put on it, and on all that is made of it."""
    settings = {} if path.suffix.lower() in cut_files.SUFFIXES else load_tensors(path, KIND)[1]
    return {"notice": settings["notice"]} if "notice" in settings else {}


def describe_start(path: Path, config: TranslatorConfig) -> dict[str, Any]:
    """What a run that goes on from this model must record: its digest, and its data's notice."""
    if path.suffix.lower() in cut_files.SUFFIXES:
        width = cut_files.load_cut_generator(path).contrasted_channels[1] // 2
        settings = {"generator": "resnet9", "width": width}
    else:
        settings = load_tensors(path, KIND)[1]
    for name in ("generator", "width"):
        if settings.get(name) != getattr(config, name):
            raise SettingsError(f"To start from {path}, set {name} to {settings.get(name)}.")
    return {
        "start_from": f"SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()[:12]}",
        **notice_of(path),
    }
