"""Open a model by its path, and again only if its file has changed."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import torch

from n2d3_core.io.model_files import model_file
from n2d3_core.io.paths import AnyPath

_Network = TypeVar("_Network")


def open_model(
    load: Callable[[Path, torch.device], _Network], model: AnyPath, device: torch.device
) -> _Network:
    """`model` is a model file or a run folder."""
    path = model_file(Path(model).expanduser().resolve())
    version = (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None
    network: _Network = _load_once(load, path, device, version)
    return network


@lru_cache(maxsize=4)
def _load_once(
    load: Callable[[Path, torch.device], Any], path: Path, device: torch.device, version: object
) -> Any:
    return load(path, device)
