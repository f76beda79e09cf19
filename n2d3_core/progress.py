"""How a long job shows where it is. Nothing is shown unless the caller passes `bars`."""

import sys
from collections.abc import Iterable
from typing import Any, Protocol, TextIO

from tqdm import tqdm

_SECONDS_BETWEEN_LINES = 30


class Progress(Protocol):
    def __call__[Item](self, items: Iterable[Item], label: str) -> Iterable[Item]:
        """Yield `items`, as they are worked through."""
        ...


def silent[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    return items


def bars[Item](items: Iterable[Item], label: str) -> Iterable[Item]:
    return tqdm(items, label, **bar_options())


def bar_options() -> dict[str, Any]:
    """For tqdm: a bar in a terminal or a notebook, and a line now and then in a log file."""
    if "ipykernel" in sys.modules:
        return {"file": sys.stdout, "mininterval": 0.5}
    if sys.stderr.isatty():
        return {"file": sys.stderr, "mininterval": 0.5}
    every = dict.fromkeys(("mininterval", "maxinterval", "delay"), _SECONDS_BETWEEN_LINES)
    return {"file": _Lines(sys.stderr), **every}


class _Lines:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, text: str) -> None:
        if line := text.strip():
            self._file.write(f"{line}\n")
            self._file.flush()
