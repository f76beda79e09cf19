"""Tensors in a safetensors file whose metadata says what they are. Loading runs no code."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from n2d3_core.errors import ModelError
from n2d3_core.media import atomic
from n2d3_core.media.migrations import FORMAT_VERSION, migrated
from n2d3_core.ops.devices import move_to


def save_tensors(
    path: Path, tensors: Mapping[str, Tensor], kind: str, settings: Mapping[str, Any]
) -> None:
    metadata = {
        "format_version": str(FORMAT_VERSION),
        "kind": kind,
        "settings": json.dumps(settings),
    }
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    atomic.write_bytes(path, safetensors.torch.save(plain, metadata))


def load_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, on the CPU, and the settings of a file that must be of this `kind`."""
    if not path.is_file():
        raise ModelError(f"{path}: no such model file")
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            if not {"format_version", "kind", "settings"} <= metadata.keys():
                raise ModelError(f"{path}: a safetensors file, but not one that N2D3 wrote")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise ModelError(
                    f"{path}: written in format {metadata['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}. Upgrade N2D3."
                )
            if metadata["kind"] != kind:
                raise ModelError(f"{path}: holds a {metadata['kind']}, not a {kind}")
            names = file.keys()
            return {name: file.get_tensor(name) for name in names}, json.loads(metadata["settings"])
    except (SafetensorError, ValueError) as error:
        raise ModelError(f"{path}: not a safetensors file, or cut short ({error})") from error


def model_file(path: Path) -> Path:
    """`path`, or the model in it if it is a run folder."""
    return path / "model.safetensors" if path.is_dir() else path


def load_network_file[Network: nn.Module](
    path: Path, kind: str, build: Callable[[Mapping[str, Any]], Network], device: torch.device
) -> Network:
    """The frozen network that `build` makes from a model file's settings, with its weights."""
    tensors, settings = load_tensors(model_file(path), kind)
    try:
        with torch.random.fork_rng(devices=[]):  # Loading must not move the caller's random state.
            network = build(migrated(settings))
        network.load_state_dict(tensors)
    except (msgspec.ValidationError, RuntimeError) as error:
        raise ModelError(
            f"{path}: its weights and settings do not fit together: {error}"
        ) from error
    return frozen(network, device, path)


def frozen[Network: nn.Module](
    network: Network, device: torch.device, path: Path | None = None
) -> Network:
    """Ready for use. It refuses to give a result that is not finite, which would be saved black."""
    refuse_non_finite_weights(network, path or "The model")
    network.register_forward_hook(_check_result)
    return move_to(network, device).eval().requires_grad_(False)


def refuse_non_finite_weights(network: nn.Module, origin: Path | str) -> None:
    for name, weight in network.state_dict().items():
        if not weight.isfinite().all():
            raise ModelError(
                f"{origin}: {name} holds NaN or infinity. Its training diverged, or it is damaged."
            )


def refuse_non_finite_result(result: Tensor) -> None:
    # A sum is as spoilt as any of its terms, and takes a fraction of the time.
    if not torch.compiler.is_exporting() and not result.sum(dtype=torch.float32).isfinite():
        raise ModelError(
            "The model's result holds NaN or infinity. Its training diverged, or it is damaged."
        )


def _check_result(network: nn.Module, inputs: object, result: Tensor) -> None:
    refuse_non_finite_result(result)
