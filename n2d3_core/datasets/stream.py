"""An endless, shuffled stream of training items that can be entered at any point."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

import numpy as np
from torch import Tensor
from torch.utils.data import get_worker_info

from n2d3_core.errors import DataError, PictureError
from n2d3_core.media.left_out import LeftOut

MEMORY = 600 * 2**20

Loaded = tuple[np.ndarray, ...]


class Stream[Item: Hashable]:
    """Each item once an epoch. One that cannot be loaded is named, and the next stands in.

    A draw depends on `seed` and its number alone, so a resumed run needs no stored data order.
    Loaded items stay in memory up to `memory` bytes; the rest are loaded when needed.
    """

    def __init__(
        self,
        items: Sequence[Item],
        load: Callable[[Item], Loaded],
        seed: Sequence[int],
        memory: int = MEMORY,
    ) -> None:
        self.items = items
        self.seed = seed
        self.left_out = LeftOut("Training")
        self._unreadable: dict[Item, str] = {}
        self._load = load
        self._memory_left = memory
        self._kept: dict[Item, Loaded] = {}
        self._order = lru_cache(maxsize=2)(self._shuffle)

    def batch(self, index: int, size: int) -> Tensor | tuple[Tensor, ...]:
        """What a subclass makes of `draw`: augmented items, stacked."""
        raise NotImplementedError

    def draw(self, index: int, size: int) -> list[tuple[Loaded, np.random.Generator]]:
        """The items of a batch, each with the chance to augment it by."""
        return [
            (self._next_readable(number), np.random.default_rng([*self.seed, 1, number]))
            for number in range(index * size, (index + 1) * size)
        ]

    def fill_memory(self) -> None:
        """Load in the items' own order, for when neighbours share a file."""
        for item in self.items:
            with contextlib.suppress(PictureError):  # Named when it is drawn.
                self._loaded(item)
                if item not in self._kept:
                    return

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([*self.seed, 0, epoch]).permutation(len(self.items))

    def _next_readable(self, number: int) -> Loaded:
        epoch, position = divmod(number, len(self.items))
        order = self._order(epoch)
        for offset in range(len(order)):
            item = self.items[order[(position + offset) % len(order)]]
            if item not in self._unreadable:
                try:
                    return self._loaded(item)
                except PictureError as error:
                    self.left_out.note(error)
                    self._unreadable[item] = str(error)
        raise DataError(f"None of the {len(order)} pictures can be read: {self._unreadable[item]}")

    def _loaded(self, item: Item) -> Loaded:
        if item in self._kept:
            return self._kept[item]
        loaded = self._load(item)
        # A DataLoader's workers each keep items of their own, and so share the memory out.
        workers = worker.num_workers if (worker := get_worker_info()) else 1
        if (size := workers * sum(array.nbytes for array in loaded)) <= self._memory_left:
            self._memory_left -= size
            self._kept[item] = loaded
        return loaded
