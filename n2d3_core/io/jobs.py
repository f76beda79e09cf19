"""Which result goes where when a command is given files and folders."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from n2d3_core.errors import SettingsError
from n2d3_core.io.pictures import WRITABLE_SUFFIXES, list_pictures

# Tells our own results from the user's pictures, in an output folder inside an input folder.
_MARKER = ".n2d3-results"


class Job(NamedTuple):
    source: Path
    target: Path


def plan_jobs(inputs: Sequence[Path], output: Path) -> list[Job]:
    """Pair each picture with its result's path, and refuse a plan that would lose a file.

    One folder's tree is mirrored in `output`. Among several inputs, folders keep their names.
    One file may be given a file name as its `output`.
    """
    named_file = output.suffix.lower() in WRITABLE_SUFFIXES and not output.is_dir()
    nested = any(output.resolve().parent.is_relative_to(path.resolve()) for path in inputs)
    if len(inputs) == 1 and not inputs[0].is_dir() and named_file:
        jobs = [Job(inputs[0], output)]
    elif output.is_file():
        raise SettingsError(f"The output {output} is a file; these inputs need a folder.")
    else:
        if nested and output.is_dir() and not (output / _MARKER).exists() and list_pictures(output):
            raise SettingsError(f"The output {output} holds some of the inputs. Choose another.")
        jobs = [job for path in inputs for job in _jobs_for(path, output, len(inputs) > 1)]
    if not jobs:
        raise SettingsError(f"No pictures in {', '.join(map(str, inputs)) or 'no inputs'}.")
    jobs = list(dict.fromkeys(jobs))
    _refuse_losses(jobs)
    if nested:
        output.mkdir(parents=True, exist_ok=True)
        (output / _MARKER).touch()
    return jobs


def _jobs_for(path: Path, output: Path, keep_name: bool) -> list[Job]:
    if not path.is_dir():
        return [Job(path, _writable(output / path.name))]
    earlier_results = [marker.parent for marker in path.glob(f"*/**/{_MARKER}")]
    folder = output / path.resolve().name if keep_name else output
    return [
        Job(source, _writable(folder / source.relative_to(path)))
        for source in list_pictures(path)
        if not any(source.is_relative_to(results) for results in earlier_results)
    ]


def _writable(target: Path) -> Path:
    writable = target.suffix.lower() in WRITABLE_SUFFIXES
    return target if writable else target.with_name(target.name + ".jpg")


def _refuse_losses(jobs: Sequence[Job]) -> None:
    # Compare files, not names: links and case-blind disks give one file several names.
    sources = {_identity(source): source for source, _ in jobs if source.exists()}
    taken: dict[str, Job] = {}
    for job in jobs:
        target = job.target.resolve()
        if target.exists() and (source := sources.get(_identity(target))):
            raise SettingsError(
                f"A result would overwrite the input {source}. Choose another output."
            )
        first = taken.setdefault(str(job.target).casefold(), job)
        if first != job:
            raise SettingsError(
                f"{first.source} and {job.source} would both be written to {job.target}. "
                "Rename one, or run them apart."
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
