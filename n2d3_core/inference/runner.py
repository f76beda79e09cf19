"""Apply a predictor to pictures, folders and videos, going on past those that cannot be read."""

import contextlib
import errno
import math
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from n2d3_core.errors import OutputError, PictureError
from n2d3_core.inference.cores import Cores
from n2d3_core.inference.jobs import Copy, Job, in_shard, list_inputs, plan_jobs
from n2d3_core.inference.journal import open_journal
from n2d3_core.inference.ledger import Ledger, content_digest
from n2d3_core.inference.predictor import Predictor
from n2d3_core.inference.temporal_smoothing import TemporalSmoother
from n2d3_core.media.paths import AnyPath
from n2d3_core.media.pictures import encode_picture, read_photo
from n2d3_core.media.tensors import to_tensor
from n2d3_core.media.video.conversion import convert_video
from n2d3_core.media.video.frames import Frames
from n2d3_core.ops.threads import map_ahead
from n2d3_core.progress import Progress, silent

Inputs = AnyPath | Sequence[AnyPath]
_BATCH = 16
_NO_FILE_WOULD_FARE_BETTER = (errno.ENOSPC, errno.EDQUOT, errno.EROFS)


@dataclass(frozen=True)
class Report:
    """The files that were `done`, and a message for each of the `failures`.

    `resumed` are those among the done that a stopped run had finished. `passed_over` are a
    folder's hidden files, and those of a kind that the predictor does not take. `unchanged`
    are the pictures among the done whose result has their own pixels.
    """

    done: list[Job] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    resumed: list[Job] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    unchanged: list[Job] = field(default_factory=list)

    def raise_failures(self) -> None:
        if self.failures:
            total = len(self.done) + len(self.failures)
            heading = f"{len(self.failures)} of {total} files failed:"
            raise PictureError("\n  ".join([heading, *self.failures]))


def process_files(
    predictor: Predictor,
    inputs: Inputs,
    output: AnyPath,
    *,
    progress: Progress = silent,
    shard: tuple[int, int] = (0, 1),
    overwrite: bool = False,
) -> Report:
    """Write a result for each picture and video, under its name and at its size.

    Args:
        predictor: Such as `translator()` or `enhancer(denoise=0)`.
        inputs: Files and folders.
        output: A folder, or the name for a single file's result.
        progress: `n2d3_core.progress.bars` shows it.
        shard: For (i, n), only every n-th file from the i-th on.
        overwrite: Also replace files that N2D3 did not write.
    """
    folder, beside = Path(output).expanduser(), list(predictor.beside)
    jobs, passed_over = plan_jobs(
        _paths(inputs), folder, beside, predictor.takes_video, predictor.carries_labels
    )
    if jobs[0].target == folder:
        folder = folder.parent
    jobs = in_shard(jobs, shard)
    model = predictor.model and content_digest(predictor.model)
    identity = ascii([predictor.name, predictor.strength, model, shard, version("n2d3")])
    report, ledger = Report(passed_over=passed_over), Ledger(folder, overwrite)
    try:
        with open_journal(folder, identity, beside) as journal, Cores() as cores:
            pending: list[Job] = []
            for job in jobs:
                (report.resumed if journal.has(job) else pending).append(job)
            report.done.extend(report.resumed)
            ledger.refuse_foreign(path for job in pending for path in job.results(beside))
            worker = _Worker(predictor, progress, cores)
            for job, failure in worker.work_through(pending, partial(worker.write, ledger, report)):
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


def predict_files(
    predictor: Predictor,
    inputs: Inputs,
    *,
    progress: Progress = silent,
    shard: tuple[int, int] = (0, 1),
) -> tuple[dict[Path, Any], Report]:
    """As `process_files`, but it returns each picture's prediction, and writes nothing."""
    paths, passed_over = list_inputs(_paths(inputs))
    jobs = [Job(path, Path()) for path in in_shard(paths, shard)]
    found: dict[Path, Any] = {}
    report = Report(passed_over=passed_over)
    batch: list[Path] = []
    # With `preprocess`, the threads do only that, and this one predicts for a batch at a time.
    alone = replace(predictor, predict=lambda inputs: inputs) if predictor.preprocess else predictor

    def keep(job: Job) -> None:
        photo = read_photo(job.source)
        found[job.source] = worker.predict(photo.pixels, lambda _, prediction: prediction)
        _name_further_pages(job.source, photo.pages)

    with Cores() as cores:
        worker = _Worker(alone, progress, cores)
        for job, failure in worker.work_through(jobs, keep):
            if failure:
                report.failures.append(failure)
            else:
                report.done.append(job)
            if predictor.preprocess and job.source in found:
                batch.append(job.source)
            if batch and (len(batch) == _BATCH or job == jobs[-1]):
                predictions = predictor.predict(torch.stack([found[path] for path in batch]))
                found.update(zip(batch, predictions, strict=True))
                batch.clear()
    return {path: found[path] for path in paths if path in found}, report


@dataclass(frozen=True)
class _Worker:
    predictor: Predictor
    progress: Progress
    cores: Cores

    def work_through(
        self, jobs: Sequence[Job], work: Callable[[Job], None]
    ) -> Iterator[tuple[Job, str | None]]:
        """Each job, with the reason if it failed."""
        if pictures := [job for job in jobs if not job.is_video]:
            failures = map_ahead(partial(_attempt, work), pictures, self.cores.workers)
            yield from zip(self.progress(pictures, "pictures"), failures, strict=True)
        for job in jobs:
            if job.is_video:  # In this thread, so that an interruption stops it at once.
                yield job, _attempt(work, job)

    def predict[Result](
        self, picture: np.ndarray, finish: Callable[[np.ndarray, Any], Result]
    ) -> Result:
        shares_cores = self.predictor.light and self.predictor.device.type == "cpu"
        pixels = picture[..., 0].size if shares_cores else math.inf
        with self.cores.taken(pixels), torch.inference_mode():
            return finish(picture, self.predictor(to_tensor(picture))[0])

    def write(self, ledger: Ledger, report: Report, job: Job) -> None:
        predictor = self.predictor
        if isinstance(job, Copy):
            ledger.write(job.target, job.source.read_bytes())
            return
        if job.is_video:
            if not predictor.takes_video:
                raise PictureError(f"{job.source}: only translate and enhance take a video")
            convert_video(job.source, job.target, self._results, ledger.approve, TemporalSmoother)
            return
        photo, parts = read_photo(job.source), [predictor.draw, *predictor.beside.values()]
        drawn, *others = self.predict(photo.pixels, lambda *both: [part(*both) for part in parts])
        for path, content in zip(job.results(list(predictor.beside))[1:], others, strict=True):
            ledger.write(path, content)
        ledger.write(job.target, encode_picture(job.target, drawn, photo.tags))
        _name_further_pages(job.source, photo.pages)
        if np.array_equal(drawn, photo.pixels):
            report.unchanged.append(job)

    def _results(self, frames: Frames) -> Frames:
        follow, draw = self.predictor.following(), self.predictor.draw

        def prepared(frame: np.ndarray) -> Callable[[], np.ndarray]:
            with self.cores.taken(1) if self.predictor.new_follower else contextlib.nullcontext():
                return partial(replace(self, predictor=follow(frame)).predict, frame, draw)

        work = map(prepared, self.progress(frames, "frames"))
        return map_ahead(operator.call, work, self.cores.workers)


def _attempt(work: Callable[[Job], None], job: Job) -> str | None:
    try:
        work(job)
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


def _name_further_pages(source: Path, pages: int) -> None:
    if pages > 1:
        raise PictureError(
            f"{source}: only the first of its {pages} pages or frames has a result. "
            "Save the others as files of their own"
        )


def _paths(inputs: Inputs) -> list[Path]:
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    return [Path(path).expanduser() for path in paths]
