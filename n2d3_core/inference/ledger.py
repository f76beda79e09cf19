"""Which files are our own results, so that no other file is ever replaced."""

import contextlib
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from n2d3_core.errors import OutputError
from n2d3_core.media import atomic

_NAME = ".n2d3-written"
_MOST_NAMED = 5


class Ledger:
    """A hidden file in the output folder, with a digest of each result's name and content.

    So a result stays ours when its folder is moved, and becomes the user's once it is edited.
    """

    def __init__(self, folder: Path, overwrite: bool = False) -> None:
        self._file, self._overwrite = folder / _NAME, overwrite
        self._known: set[str] = set()
        self._bytes_read: dict[Path, int] = {}

    def refuse_foreign(self, paths: Iterable[Path]) -> None:
        if foreign := [str(path) for path in paths if not self._may_replace(path)]:
            more = len(foreign) - _MOST_NAMED
            raise OutputError(
                "Results would replace what N2D3 has no record of writing: "
                f"{', '.join(foreign[:_MOST_NAMED])}{f' and {more} more' * (more > 0)}. "
                "Choose another output, or replace it with --overwrite (in Python, overwrite=True)."
            )

    def write(self, path: Path, content: bytes) -> None:
        self._enter(path, hashlib.sha256(content).hexdigest())
        atomic.write_bytes(path, content, durable=False)

    def approve(self, finished: Path, path: Path) -> None:
        """For a `finished` file that is about to take the place of `path`."""
        self._enter(path, content_digest(finished))

    def _enter(self, path: Path, content: str) -> None:
        """Before the file is in place, so that a killed job leaves no result without its entry."""
        self.refuse_foreign([path])  # It may have appeared while the job ran.
        if (entry := _entry(path, content)) not in self._known:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            with self._file.open("ab") as file:
                file.write(f"\n{entry}".encode())
                if file.tell() == len(entry) + 1:  # Whoever may write results here must enter them.
                    with contextlib.suppress(OSError):
                        self._file.chmod(self._file.parent.stat().st_mode & 0o666)

    def _may_replace(self, path: Path) -> bool:
        if self._overwrite or not os.path.lexists(path) or path.is_dir():
            return True  # A folder is never replaced: writing fails, and says so.
        if not path.is_file():
            return False
        if (entry := _entry(path, content_digest(path))) not in self._known:
            # Another job may have written it since, or with another folder as its output.
            for folder in path.resolve().parents:
                self._read(folder / _NAME)
            self._read(self._file)
        return entry in self._known

    def _read(self, file: Path) -> None:
        if os.access(file, os.R_OK) and (size := file.stat().st_size) != self._bytes_read.get(file):
            self._known.update(file.read_text(encoding="ascii", errors="ignore").split())
            self._bytes_read[file] = size


def content_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _entry(path: Path, content: str) -> str:
    return hashlib.sha256(ascii([path.name, content]).encode()).hexdigest()[:32]
