"""Open a model by its path, and again only if its file has changed."""

import hashlib
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, get_args

import torch

from n2d3_core.media.model_files import model_file
from n2d3_core.media.paths import AnyPath
from n2d3_core.understanding.config import Task
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.network_files import load_network

_LOADERS = {task: partial(load_network, task=task) for task in get_args(Task)}


def find_model(model: AnyPath) -> Path:
    """`model` is a model file or a run folder."""
    return model_file(Path(model).expanduser().resolve())


def model_digest(model: AnyPath) -> str:
    with find_model(model).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_network(task: Task, model: AnyPath, device: torch.device) -> TaskNetwork:
    return open_model(_LOADERS[task], model, device)


def open_model[Network](
    load: Callable[..., Network], model: AnyPath, device: torch.device
) -> Network:
    path = find_model(model)
    version = (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
    network: Network = _load_once(load, path, device, version)
    return network


@lru_cache(maxsize=4)
@torch.inference_mode(False)  # Or no later call could pass gradients through the kept weights.
def _load_once(load: Callable[..., Any], path: Path, device: torch.device, version: object) -> Any:
    return load(path, device=device)
