"""Everything a run needs to go on, in one atomic file."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from n2d3_core.media.model_files import load_tensors, save_tensors
from n2d3_core.training.step import Step

_KIND = "training checkpoint"


@dataclass
class Position:
    """How far a run has come. Data order, random draws and the schedule follow from it."""

    step: int = 0
    seconds: float = 0.0
    log_bytes: int = 0
    unlogged: list[dict[str, float]] = field(default_factory=list)


def save_checkpoint(path: Path, step: Step, position: Position) -> None:
    tensors = step.networks.state_dict(prefix="networks/")
    for name, optimiser in step.optimisers.items():
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{name}/{index}/{key}": value for key, value in state.items()}
    save_tensors(path, tensors, _KIND, asdict(position))


def load_checkpoint(path: Path, step: Step) -> Position:
    tensors, position = load_tensors(path, _KIND)
    step.networks.load_state_dict(_below(tensors, "networks/"))
    for name, optimiser in step.optimisers.items():
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        state = {
            index: {key: _laid_out_like(weight, value) for key, value in stored.items()}
            for index, weight in enumerate(weights)
            if (stored := _below(tensors, f"{name}/{index}/"))
        }
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return Position(**position)


def read_position(path: Path) -> Position:
    return Position(**load_tensors(path, _KIND)[1])


def _below(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)
    }


def _laid_out_like(weight: Tensor, value: Tensor) -> Tensor:
    # Fused Adam walks raw memory: moments must be channels-last wherever their weight is.
    return torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value.clone()
