"""Share the processor among pictures. A thread for each beats all threads on each in turn."""

import contextlib
import math
import threading
from collections.abc import Iterator

import torch

_MOST_AT_ONCE = 8  # More would only wait for the interpreter's lock.
_PIXELS_AT_ONCE = 8_000_000  # A larger picture has all cores, and the memory, to itself.


class Cores:
    """PyTorch's threads, for the time of a `with` block. `workers` threads can keep them busy."""

    def __enter__(self) -> "Cores":
        self._count = self._free = torch.get_num_threads()
        self._change = threading.Condition()
        self.workers = min(max(2, self._count), _MOST_AT_ONCE)
        return self

    def __exit__(self, *_: object) -> None:
        torch.set_num_threads(self._count)  # Threads that start later take the last setting.

    @contextlib.contextmanager
    def taken(self, pixels: float) -> Iterator[None]:
        """Wait for a picture's share of them, and let the calling thread use no more.

        The share depends on this picture alone, and so does the rounding in its result.
        """
        wanted = math.ceil(min(1, pixels / _PIXELS_AT_ONCE) * self._count)
        with self._change:
            self._change.wait_for(lambda: self._free >= wanted)
            self._free -= wanted
        try:
            if torch.get_num_threads() != wanted:
                torch.set_num_threads(wanted)
            yield
        finally:
            with self._change:
                self._free += wanted
                self._change.notify_all()
