"""Where tensors live, and the precision that is fast there."""

import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from n2d3_core.errors import SettingsError


def available_devices() -> list[str]:
    """The fastest first."""
    cuda = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    return cuda + ["mps"] * torch.backends.mps.is_available() + ["cpu"]


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA, then MPS, then the CPU. Under torchrun, each process takes its own GPU."""
    available = available_devices()
    if name in ("auto", "cuda") and available[0] == "cuda:0" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    if name == "auto":
        return torch.device(available[0])
    if name not in available and f"{name}:0" not in available:
        raise SettingsError(
            f"device {name!r} is not here. Choose from: auto, {', '.join(available)}"
        )
    return torch.device(name)


def move_to[Network: torch.nn.Module](network: Network, device: torch.device) -> Network:
    """Onto the device, in the channels-last layout that convolutions run fastest in."""
    return network.to(device).to(memory_format=torch.channels_last)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to a CUDA device without waiting for its queue of work, as a plain `to` would."""
    return tensor.to(device, non_blocking=tensor.is_cpu and device.type != "mps")


def constant(values: Sequence[Any], like: Tensor) -> Tensor:
    """`like.new_tensor(values)`, without that wait."""
    return send(torch.tensor(values, dtype=like.dtype), like.device)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware support, bfloat16 is emulated and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
