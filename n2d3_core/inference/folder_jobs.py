"""Apply a method to files and folders, going on past those that cannot be read."""

import errno
import importlib.metadata
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from n2d3_core.errors import OutputError, PictureError
from n2d3_core.experiments.observer import Observer
from n2d3_core.inference.cores import Cores
from n2d3_core.inference.jobs import Job, in_shard, plan_jobs
from n2d3_core.inference.journal import open_journal
from n2d3_core.inference.ledger import Ledger
from n2d3_core.inference.temporal_smoothing import TemporalSmoother
from n2d3_core.media import atomic
from n2d3_core.media.masks import encode_mask
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import encode_picture, read_photo
from n2d3_core.media.video.conversion import convert_video
from n2d3_core.ops.threads import map_ahead

Inputs = AnyPath | Sequence[AnyPath]
MASK, RECORD = ".mask.png", ".json"
_ENCODERS: Mapping[str, Callable[[Any], bytes]] = {MASK: encode_mask, RECORD: atomic.encode_json}
_NO_FILE_WOULD_FARE_BETTER = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Method:
    """`apply` gives a picture, and then the content of each file whose ending is in `beside`.

    `identity` must tell this method, with its model and settings, from every other. A `light`
    one runs on the CPU, in little more memory than its picture, and so on several at once.
    """

    identity: str
    apply: Callable[[np.ndarray], Sequence[Any]]
    beside: Sequence[str] = ()
    takes_video: bool = False
    light: bool = False


@dataclass(frozen=True)
class Report:
    """The files that were done, and a message for each that was not.

    `resumed` are those among the done that a stopped run had finished. `passed_over` are a
    folder's hidden files, and those that are neither pictures nor videos that the method takes.
    """

    done: list[Job] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    resumed: list[Job] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)

    def raise_failures(self) -> None:
        if self.failures:
            total = len(self.done) + len(self.failures)
            heading = f"{len(self.failures)} of {total} files failed:"
            raise PictureError("\n  ".join([heading, *self.failures]))


def process_files(
    method: Method,
    inputs: Inputs,
    output: AnyPath,
    observer: Observer | None = None,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """With `shard` (i, n), only every n-th file from the i-th on, for one of n processes.

    Only with `overwrite` may a result replace a file that we did not write.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    sources, folder = [Path(path).expanduser() for path in paths], Path(output).expanduser()
    jobs, passed_over = plan_jobs(sources, folder, method.beside, method.takes_video)
    if jobs[0].target == folder:
        folder = folder.parent
    jobs = in_shard(jobs, shard)
    identity = f"{method.identity}, shard {shard}, N2D3 {importlib.metadata.version('n2d3')}"
    report, ledger = Report(passed_over=passed_over), Ledger(folder, overwrite)
    try:
        with open_journal(folder, identity, method.beside) as journal, Cores() as cores:
            pending: list[Job] = []
            for job in jobs:
                (report.resumed if journal.has(job) else pending).append(job)
            report.done.extend(report.resumed)
            ledger.refuse_foreign(path for job in pending for path in job.results(method.beside))
            worker = _Worker(method, observer or Observer(), cores, ledger)
            for job, failure in worker.work_through(pending):
                if failure:
                    report.failures.append(failure)
                else:
                    journal.add(job)
                    report.done.append(job)
            # Mending one video must not cost the hours that the others took.
            journal.keep = bool(report.failures) and any(job.is_video for job in report.done)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error.strerror}") from error
    return report


class _Worker:
    def __init__(self, method: Method, observer: Observer, cores: Cores, ledger: Ledger) -> None:
        self._method, self._observer, self._cores, self._ledger = method, observer, cores, ledger

    def work_through(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, str | None]]:
        """Each job, with the reason if it failed."""
        videos, pictures = ([j for j in jobs if j.is_video == v] for v in (True, False))
        if pictures:
            failures = map_ahead(self._attempt, pictures, self._cores.workers)
            yield from zip(self._observer.track(pictures, "pictures"), failures, strict=True)
        for job in videos:  # In this thread, so that an interruption stops it at once.
            yield job, self._attempt(job)

    def _attempt(self, job: Job) -> str | None:
        try:
            if job.is_video:
                if not self._method.takes_video:
                    return f"{job.source}: only translate and enhance take a video"
                convert_video(job.source, job.target, self._steadied, self._ledger.approve)
            else:
                self._convert_picture(job)
        except (PictureError, OutputError) as error:
            return str(error)
        except (RuntimeError, MemoryError, cv2.error) as error:
            if "memory" not in repr(error).lower():  # Only CUDA has a class for it.
                raise
            return f"{job.source}: too large for the memory that is free"
        except OSError as error:
            if error.errno in _NO_FILE_WOULD_FARE_BETTER:
                raise
            return f"{job.target}: cannot be written: {error.strerror}"
        return None

    def _convert_picture(self, job: Job) -> None:
        photo, beside = read_photo(job.source), self._method.beside
        picture, *others = self._apply(photo.pixels)
        for ending, path, content in zip(beside, job.results(beside)[1:], others, strict=True):
            self._ledger.write(path, _ENCODERS[ending](content))
        self._ledger.write(job.target, encode_picture(job.target, picture, photo.tags))
        if photo.pages > 1:
            raise PictureError(
                f"{job.source}: only the first of its {photo.pages} pages or frames is in "
                f"{job.target}. Save the others as files of their own"
            )

    def _apply(self, picture: np.ndarray) -> Sequence[Any]:
        pixels = picture[..., 0].size if self._method.light else math.inf
        with self._cores.taken(pixels), torch.inference_mode():
            return self._method.apply(picture)

    def _steadied(self, frames: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        smoother, counted = TemporalSmoother(), self._observer.count(frames, "frames")
        pairs = map_ahead(
            lambda frame: (frame, self._apply(frame)[0]), counted, self._cores.workers
        )
        return (smoother(*pair) for pair in pairs)
