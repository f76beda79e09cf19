"""Open a model by its path, and again only if its file has changed."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from n2d3_core.media.model_files import model_file
from n2d3_core.media.paths import SHIPPED_MODEL, AnyPath, model_path
from n2d3_core.translation.generator import Generator
from n2d3_core.translation.translator_files import load_translator
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network
from n2d3_core.understanding.tasks import Task, find_task


def find_model(model: AnyPath | None) -> Path:
    """`model` is a model file, a run folder, or a shipped translator: by default, `long`."""
    return model_file(model_path(model or SHIPPED_MODEL).resolve())


def open_translator(model: AnyPath | None, device: torch.device) -> Generator:
    generator: Generator = _open(load_translator, model, device)
    return generator


def open_network(task: str | Task, model: AnyPath, device: torch.device) -> TaskNetwork:
    network: TaskNetwork = _open(load_network, model, find_task(task), device)
    return network


def _open(load: Callable[..., Any], model: AnyPath | None, *arguments: object) -> Any:
    path = find_model(model)
    version = (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
    return _load_once(version, load, path, *arguments)


@lru_cache(maxsize=4)
@torch.inference_mode(False)  # Or no later call could pass gradients through the kept weights.
def _load_once(version: object, load: Callable[..., Any], *arguments: object) -> Any:
    return load(*arguments)
