"""Numbered batches, loaded ahead of a GPU by a DataLoader's workers."""

import logging
import os
import sys
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from n2d3_core.datasets.stream import Stream
from n2d3_core.media import left_out
from n2d3_core.ops.threads import map_ahead

_MOST_WORKERS = 16


@dataclass
class Batches(Dataset[tuple[list[Tensor], list[list[str]]]]):
    """Batch `index` holds the tensors of each stream, and depends on that index alone."""

    streams: Sequence[Stream[Any]]
    size: int

    def __getitem__(self, index: int) -> tuple[list[Tensor], list[list[str]]]:
        """With each stream's unreadable pictures, which a worker has no other way to report."""
        tensors: list[Tensor] = []
        for stream in self.streams:
            batch = stream.batch(index, self.size)
            tensors += [batch] if isinstance(batch, Tensor) else batch
        return tensors, [stream.left_out.messages for stream in self.streams]

    @property
    def unreadable(self) -> list[str]:
        return [message for stream in self.streams for message in stream.left_out.messages]

    def load(self, indices: Iterable[int], device: torch.device) -> Generator[tuple[Tensor, ...]]:
        for tensors, unreadable in self._loader(indices, device):
            for stream, messages in zip(self.streams, unreadable, strict=True):
                for message in messages:
                    stream.left_out.note(message)
            yield tuple(tensors)

    def _loader(self, indices: Iterable[int], device: torch.device) -> Iterable[Any]:
        workers = count_workers(device)
        # Workers that are not forked would run the user's script again, and need all to be pickled.
        if sys.platform != "linux":
            return map_ahead(self.__getitem__, indices, workers)
        return DataLoader(
            self,
            batch_size=None,
            sampler=indices,
            num_workers=workers,
            pin_memory=device.type == "cuda",
            worker_init_fn=_start_worker,
            multiprocessing_context="fork" if workers else None,
            generator=torch.Generator(),  # Else it draws from the caller's random state.
        )


def count_workers(device: torch.device) -> int:
    """A process's share of the cores, but for its own. On the CPU, training needs them all."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    share = cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(max(share - 1, 1), _MOST_WORKERS)


def _start_worker(_: int) -> None:
    cv2.setNumThreads(0)
    logging.getLogger(left_out.__name__).disabled = True  # The main process names each once.
