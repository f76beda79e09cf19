"""The generators that CUT (Park et al., 2020) saves as `*_net_G.pth`."""

from pathlib import Path

import torch
from torch import nn

from n2d3_core.errors import ModelError
from n2d3_core.media.torch_files import load_weights
from n2d3_core.translation.resnet_generator import ResnetGenerator

SUFFIXES = (".pth", ".pt")
# CUT's convolutions, in the order in which ours run.
_LAYERS = [
    *(f"model.{index}" for index in (1, 4, 8)),
    *(f"model.{block}.conv_block.{index}" for block in range(12, 21) for index in (1, 5)),
    *(f"model.{index}" for index in (22, 26, 30)),
]
_FILTERS = [f"model.{index}.filt" for index in (7, 11, 21, 25)]
_MAX_WIDTH = 256


def load_cut_generator(path: Path) -> ResnetGenerator:
    """Reads tensors alone: a file that holds any other object is refused, and runs no code."""
    weights = {name.removeprefix("module."): value for name, value in load_weights(path).items()}
    names = {f"{layer}.{part}" for layer in _LAYERS for part in ("weight", "bias")}
    if weights.keys() != names | set(_FILTERS) or weights["model.1.bias"].numel() > _MAX_WIDTH:
        raise ModelError(
            f"{path}: not a CUT generator with its defaults: resnet_9blocks, instance norm, "
            "no dropout, and antialiased sampling"
        )
    with torch.random.fork_rng(devices=[]):
        generator = ResnetGenerator(weights["model.1.bias"].numel())
    ours = [layer for layer in generator.modules() if isinstance(layer, nn.Conv2d)]
    try:
        for layer, name in zip(ours, _LAYERS, strict=True):
            layer.load_state_dict({part: weights[f"{name}.{part}"] for part in ("weight", "bias")})
    except RuntimeError as error:
        raise ModelError(f"{path}: not a generator from RGB to RGB: {error}") from error
    return generator
