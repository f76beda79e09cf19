"""Writes that leave the old file or the new one, never a part of either."""

import json
import os
import uuid
from pathlib import Path


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. A `durable` write also survives a power cut, and is slower."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    write_bytes(path, (json.dumps(content, indent=2, allow_nan=False) + "\n").encode())


def remove_partial_files(folder: Path) -> None:
    """Delete what killed writers left behind. The caller must be the folder's only writer."""
    for partial in folder.rglob(".*.partial"):
        partial.unlink()
