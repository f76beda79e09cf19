"""Writes that leave the old file or the new one, never a part of either."""

import contextlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path, only_writer: bool = False) -> Iterator[Path]:
    """A hidden file to write, which takes the place of `path` if nothing goes wrong.

    The `only_writer` of a path always gets the same one, and so replaces what a killed run left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    name = uuid.uuid5(uuid.NAMESPACE_URL, ascii(path.name)) if only_writer else uuid.uuid4()
    partial = path.with_name(f".{name.hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. A `durable` write also survives a power cut, and is slower."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, content: object, *, durable: bool = True) -> None:
    text = json.dumps(content, indent=2, allow_nan=False) + "\n"
    write_bytes(path, text.encode(), durable=durable)


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left behind. The caller must be the folder's only writer."""
    for partial in folder.rglob(".*.partial"):
        partial.unlink()
