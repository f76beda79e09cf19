"""Writes that leave the old file or the new one, never a part of either."""

import contextlib
import json
import os
import uuid
import zlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden file of this writer's own, which takes the place of `path` if nothing goes wrong."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_prefix(path)}{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextlib.contextmanager
def replacing_slowly(path: Path) -> Iterator[Path]:
    """`replacing`, for a file so large that what killed writers left of it must go.

    A writer holds a lock for as long as it lives, so that no other takes its file for a leftover.
    """
    from filelock import FileLock, Timeout

    for lock in path.parent.glob(f"{_prefix(path)}*.lock"):
        with contextlib.suppress(Timeout, PermissionError):
            FileLock(lock).acquire(blocking=False).lock.release()
            lock.with_suffix(".partial").unlink(missing_ok=True)
            lock.unlink(missing_ok=True)
    with contextlib.ExitStack() as last, replacing(path) as partial:
        last.callback(partial.with_suffix(".lock").unlink, missing_ok=True)
        last.enter_context(FileLock(partial.with_suffix(".lock")))
        yield partial


def write_bytes(path: Path, content: bytes, *, durable: bool = True) -> None:
    """Replace `path` in one step. A `durable` write also survives a power cut, and is slower."""
    with replacing(path) as partial, partial.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_json(path: Path, content: object) -> None:
    write_bytes(path, encode_json(content))


def encode_json(content: object) -> bytes:
    return (json.dumps(content, indent=2, allow_nan=False) + "\n").encode()


def remove_leftovers(*paths: Path) -> None:
    """Delete what killed writers left of these files. The caller must be their only writer."""
    for path in paths:
        for partial in path.parent.glob(f"{_prefix(path)}*.partial"):
            partial.unlink()


def _prefix(path: Path) -> str:
    return f".n2d3-{zlib.crc32(os.fsencode(path.name)):08x}-"
