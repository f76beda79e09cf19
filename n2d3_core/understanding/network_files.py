"""A task's network, to and from the model file that describes it and names its classes."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import msgspec
import torch

from n2d3_core.media.model_files import load_network_file, save_tensors
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.tasks import Task, find_task


def save_network(path: Path, network: TaskNetwork, provenance: Mapping[str, Any]) -> None:
    settings = {**provenance, **asdict(network.config), "classes": network.classes}
    save_tensors(path, network.state_dict(), network.task.kind, settings)


def load_network(path: Path, task: str | Task, device: torch.device) -> TaskNetwork:
    """A model file holds no code, and names none to run: the caller says what its task is."""

    def build(settings: Mapping[str, Any]) -> TaskNetwork:
        classes = msgspec.convert(settings.get("classes"), list[str])
        return TaskNetwork(
            task, msgspec.convert(settings, UniPriorConfig), classes, pretrained=False
        )

    return load_network_file(path, find_task(task).kind, build, device)
