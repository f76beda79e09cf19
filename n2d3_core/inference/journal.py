"""What a folder job has done so far, so that a stopped one can go on."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TextIO

from n2d3_core.inference.jobs import Job


class Journal:
    """A digest for each finished job: of the method, and of the input and results as they are.

    So a result counts only if this very method wrote it, and nothing has changed since.
    """

    def __init__(self, file: TextIO, method: str, beside: Sequence[str]) -> None:
        self._file, self._method, self._beside = file, method, beside
        self.keep = False
        file.seek(0)
        self._done = set(file.read().split())
        file.write("\n")  # A killed job may have left half a line.

    def has(self, job: Job) -> bool:
        try:
            return bool(self._done) and self._digest(job) in self._done
        except OSError:
            return False

    def add(self, job: Job) -> None:
        with contextlib.suppress(FileNotFoundError):  # Someone has moved it on already.
            print(self._digest(job), file=self._file, flush=True)

    def _digest(self, job: Job) -> str:
        files = [job.source, *job.results(self._beside)]
        stamps = [(path.resolve(), (s := path.stat()).st_size, s.st_mtime_ns) for path in files]
        return hashlib.sha256(ascii([self._method, stamps]).encode()).hexdigest()[:32]


@contextlib.contextmanager
def open_journal(folder: Path, method: str, beside: Sequence[str]) -> Iterator[Journal]:
    """A hidden file in `folder`, until the job has run to its end without setting `keep`."""
    path = folder / f".n2d3-unfinished-{hashlib.sha256(ascii(method).encode()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="ascii", errors="ignore") as file:
        yield (journal := Journal(file, method, beside))
    if not journal.keep:
        path.unlink(missing_ok=True)
