"""How a long job shows where it is. Nothing is shown unless the caller passes `bars`."""

import io
import sys
from collections.abc import Iterable, Sized
from typing import Any, Protocol, TextIO

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 30
_CURSOR_UP = "\x1b[A"  # tqdm writes it around a nested bar.


class Progress(Protocol):
    def __call__[Item](self, items: Iterable[Item], label: str) -> Iterable[Item]:
        """Yield `items`, as they are worked through."""
        ...


def silent[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    return items


def bars[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    empty = isinstance(items, Sized) and not len(items)
    return items if empty else tqdm(items, label, **bar_options())


def bar_options() -> dict[str, Any]:
    """For tqdm: a bar in a terminal or a notebook, and a line now and then in a log file."""
    file = sys.stderr
    if kernel := _notebook_kernel():
        if kernel.get_parent().get("content", {}).get("allow_stdin", True):  # Someone watches.
            # A cell has no cursor to move, and a stopped cell's bar may still hold the first row.
            return {"file": sys.stdout, "mininterval": 0.5, "position": 0}
        file = _papermills_stderr()
    if file.isatty():
        return {"file": file, "mininterval": 0.5}
    every = dict.fromkeys(("mininterval", "maxinterval", "delay"), _SECONDS_BETWEEN_LINES)
    return {"file": _Lines(file), **every}


def _notebook_kernel() -> Any:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


def _papermills_stderr() -> TextIO:
    """A kernel's `sys.stderr` leads to the cell's output, but keeps the descriptor it was given."""
    try:
        descriptor = sys.stderr.fileno()
    except io.UnsupportedOperation:  # The kernel has left the process's own alone.
        descriptor = 2
    return open(descriptor, "w", encoding="utf-8", closefd=False)


class _Lines:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        if line := text.replace(_CURSOR_UP, "").strip():
            self._file.write(f"{line}\n")
            self._file.flush()
