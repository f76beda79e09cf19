"""The processes that train one model together, as `torchrun` and `accelerate launch` start them."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

import torch
from torch import Tensor, distributed


@dataclass(frozen=True)
class World:
    """Each process has its own batches. Only the leader, of rank 0, writes."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "World":
        if "LOCAL_RANK" not in os.environ:
            return cls()
        return cls(int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1)))

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextlib.contextmanager
    def joined(self, device: torch.device, patience: timedelta | None = None) -> Iterator[None]:
        if self.size == 1 or distributed.is_initialized():
            yield
            return
        if device.type == "cuda":
            torch.cuda.set_device(device.index or 0)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=patience)
        try:
            yield
        finally:
            distributed.destroy_process_group()

    def wait_for_all[Item](self, results: Sequence[Item] = ()) -> list[Item]:
        """Everyone's results. torchrun ends every process as soon as one exits with an error."""
        with self.joined(torch.device("cpu"), timedelta(days=30)):
            return self.gathered(list(results))

    def leaders(self, value: float) -> float:
        """The leader's value, so that all take the same decision."""
        if self.size == 1:
            return value
        shared = torch.tensor(value, dtype=torch.float64)
        distributed.broadcast(shared, 0)
        return float(shared)

    def mean(self, values: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(values)
            values /= self.size
        return values

    def gathered[Item](self, items: list[Item]) -> list[Item]:
        if self.size == 1:
            return items
        everyones: list[list[Item]] = [[]] * self.size
        distributed.all_gather_object(everyones, items)
        return [item for some in everyones for item in some]

    def share_gradients(self, optimiser: torch.optim.Optimizer) -> None:
        """Make each of its steps follow the mean gradient.

        DistributedDataParallel expects one forward pass for each backward pass, and a GAN's
        step has several, through different networks.
        """

        def average(*_: object) -> None:
            weights = (weight for group in optimiser.param_groups for weight in group["params"])
            gradients: Sequence[Tensor] = [w.grad for w in weights if w.grad is not None]
            flat = self.mean(torch.cat([gradient.flatten() for gradient in gradients]))
            for gradient, part in zip(
                gradients, flat.split([g.numel() for g in gradients]), strict=True
            ):
                gradient.copy_(part.view(gradient.shape))

        if self.size > 1:
            optimiser.register_step_pre_hook(average)
