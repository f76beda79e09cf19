"""Translate, enhance or disentangle files, going on past pictures that cannot be read."""

import errno
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from n2d3_core.enhancement.enhancer import enhance_pictures
from n2d3_core.enhancement.recipe import choose_recipe
from n2d3_core.errors import PictureError
from n2d3_core.io.devices import pick_device
from n2d3_core.io.jobs import Job, plan_jobs
from n2d3_core.io.paths import AnyPath
from n2d3_core.io.pictures import read_picture, write_picture
from n2d3_core.io.tensors import to_array, to_tensor
from n2d3_core.io.threads import map_ahead
from n2d3_core.physics.regions import colour_regions, disentangle_regions
from n2d3_core.workflows.inference import ModelPath, open_translator
from n2d3_core.workflows.observer import Observer


@dataclass(frozen=True)
class Report:
    """The pictures that were done, and a message for each that was not."""

    done: list[Job]
    failures: list[str]

    def raise_failures(self) -> None:
        if self.failures:
            total = len(self.done) + len(self.failures)
            heading = f"{len(self.failures)} of {total} pictures failed:"
            raise PictureError("\n  ".join([heading, *self.failures]))


def translate_files(
    inputs: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    model: ModelPath = None,
    device: str = "auto",
    observer: Observer | None = None,
) -> Report:
    """Write a day picture for each night picture, under the same name and at the same size."""
    target = pick_device(device)
    return _process(open_translator(model, target), inputs, output, target, observer)


def enhance_files(
    inputs: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    preset: str = "fast",
    device: str = "auto",
    observer: Observer | None = None,
    **settings: object,
) -> Report:
    """Write each picture brightened, under the same name and at the same size."""
    method = partial(enhance_pictures, recipe=choose_recipe(preset, settings))
    return _process(method, inputs, output, pick_device(device), observer)


def disentangle_files(
    inputs: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    device: str = "auto",
    observer: Observer | None = None,
) -> Report:
    """Write each picture's regions, in `REGION_COLOURS`."""

    def paint(pictures: Tensor) -> Tensor:
        return colour_regions(disentangle_regions(pictures))

    return _process(paint, inputs, output, pick_device(device), observer)


def _process(
    method: Callable[[Tensor], Tensor],
    inputs: AnyPath | Sequence[AnyPath],
    output: AnyPath,
    device: torch.device,
    observer: Observer | None,
) -> Report:
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    jobs = plan_jobs([Path(path).expanduser() for path in paths], Path(output).expanduser())

    # One picture's worth of memory; and MPS crashes under two threads.
    computing = threading.Lock()

    @torch.inference_mode()
    def attempt(job: Job) -> str | None:
        try:
            picture = read_picture(job.source)
            with computing:
                result = to_array(method(to_tensor(picture).to(device)), picture.dtype)[0]
            write_picture(job.target, result)
        except PictureError as error:
            return str(error)
        except torch.OutOfMemoryError:
            return f"{job.source}: too large for the memory of {device}"
        except OSError as error:
            if error.errno == errno.ENOSPC:  # No later picture would fare better.
                raise
            return f"{job.target}: cannot be written: {error.strerror}"
        return None

    report = Report([], [])
    tracked: Iterable[Job] = (observer or Observer()).track(jobs, "pictures")
    # Two threads, so that one picture's decoding and encoding overlap another's arithmetic.
    for job, failure in zip(tracked, map_ahead(attempt, jobs, threads=2), strict=True):
        if failure:
            report.failures.append(failure)
        else:
            report.done.append(job)
    return report
