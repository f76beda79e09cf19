"""The processes that `torchrun` or `accelerate launch` started. Only that of rank 0 writes.

Accelerate is imported only when there are several.
"""

import atexit
import os
from collections.abc import Sequence
from datetime import timedelta

import torch
from torch import distributed


def rank() -> int:
    return int(os.environ.get("RANK", 0)) if "LOCAL_RANK" in os.environ else 0


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1


def join(device: torch.device, timeout: timedelta | None = None) -> None:
    """Connect the processes for the rest of their lives, and give each its GPU."""
    if world_size() > 1:
        from accelerate import PartialState

        # Python's objects go through gloo, so that sharing one does not wait for the GPU.
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        state = PartialState(cpu=device.type != "cuda", backend=backend, timeout=timeout)
        atexit.register(state.destroy_process_group)


def gather[Item](items: Sequence[Item] = ()) -> list[Item]:
    """Wait for all processes, however long they take, and return everyone's items by rank."""
    if world_size() == 1:
        return list(items)
    from accelerate.utils import gather_object

    if not distributed.is_initialized():
        join(torch.device("cpu"), timedelta(days=30))
    return list(gather_object(items))


def from_rank_zero[Value](value: Value) -> Value:
    """So that all processes take the same decision."""
    return gather([value])[0]


def average_gradients(optimiser: torch.optim.Optimizer) -> None:
    """Make each of its steps follow the processes' mean gradient.

    DistributedDataParallel expects one forward pass for each backward pass, and a GAN's step has
    several, through different networks.
    """
    if world_size() == 1:
        return
    from accelerate.utils import reduce

    def average(*_: object) -> None:
        weights = (weight for group in optimiser.param_groups for weight in group["params"])
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        mean = reduce(torch.cat([gradient.flatten() for gradient in gradients]))
        parts = mean.split([gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view(gradient.shape))

    optimiser.register_step_pre_hook(average)
