"""Which result goes where when a command is given files and folders."""

import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from n2d3_core.errors import SettingsError
from n2d3_core.io.pictures import READABLE_SUFFIXES, WRITABLE_SUFFIXES, list_pictures
from n2d3_core.io.video import VIDEO_SUFFIXES, is_video

# Tells our own results from the user's pictures, in an output folder inside an input folder.
_MARKER = ".n2d3-results"
_WRITABLE = WRITABLE_SUFFIXES | VIDEO_SUFFIXES


class Job(NamedTuple):
    source: Path
    target: Path

    def results(self, beside: Sequence[str]) -> list[Path]:
        """The target, and a file of its name with each of these endings added."""
        return [self.target, *(self.target.with_name(self.target.name + end) for end in beside)]


def in_shard[Item](items: list[Item], shard: tuple[int, int]) -> list[Item]:
    """For (i, n), every n-th item from the i-th on."""
    if not 0 <= shard[0] < shard[1]:
        raise SettingsError(f"shard must be i of n, with i from 0 to n - 1, not {shard}.")
    return items[shard[0] :: shard[1]]


def plan_jobs(
    inputs: Sequence[Path], output: Path, beside: Sequence[str] = (), videos: bool = False
) -> list[Job]:
    """Pair each file with its result's path, and refuse a plan that would lose a file.

    One folder's tree is mirrored in `output`. Among several inputs, folders keep their names.
    One file may be given a file name as its `output`.
    """
    suffixes = READABLE_SUFFIXES | VIDEO_SUFFIXES if videos else READABLE_SUFFIXES
    named_file = output.suffix.lower() in _WRITABLE and not output.is_dir()
    nested = any(output.resolve().parent.is_relative_to(path.resolve()) for path in inputs)
    if len(inputs) == 1 and not inputs[0].is_dir() and named_file:
        if is_video(inputs[0]) != is_video(output):
            raise SettingsError(f"{inputs[0]} and {output} must both be videos or both pictures.")
        jobs = [Job(inputs[0], output)]
    elif output.is_file():
        raise SettingsError(f"The output {output} is a file; these inputs need a folder.")
    else:
        # The marker is looked for last: another shard may be writing here already.
        holds_files = nested and output.is_dir() and list_pictures(output, suffixes)
        if holds_files and not (output / _MARKER).exists():
            raise SettingsError(f"The output {output} holds some of the inputs. Choose another.")
        jobs = [job for p in inputs for job in _jobs_for(p, output, len(inputs) > 1, suffixes)]
    if not jobs:
        raise SettingsError(f"No pictures in {', '.join(map(str, inputs)) or 'no inputs'}.")
    jobs = list(dict.fromkeys(jobs))
    _refuse_losses(jobs, beside)
    if nested and jobs[0].target != output:
        output.mkdir(parents=True, exist_ok=True)
        (output / _MARKER).touch()
    return jobs


def _jobs_for(path: Path, output: Path, keep_name: bool, suffixes: Collection[str]) -> list[Job]:
    if not path.is_dir():
        return [Job(path, _writable(output / path.name))]
    sources = list_pictures(path, suffixes)
    earlier_results = [marker.parent for marker in path.glob(f"*/**/{_MARKER}")]
    folder = output / path.resolve().name if keep_name else output
    return [
        Job(source, _writable(folder / source.relative_to(path)))
        for source in sources
        if not any(source.is_relative_to(results) for results in earlier_results)
    ]


def _writable(target: Path) -> Path:
    writable = target.suffix.lower() in _WRITABLE
    return target if writable else target.with_name(target.name + ".jpg")


def _refuse_losses(jobs: Sequence[Job], beside: Sequence[str]) -> None:
    # Compare files, not names: links and case-blind disks give one file several names.
    sources = {_identity(source): source for source, _ in jobs if source.exists()}
    taken: dict[str, Job] = {}
    for job, result in ((one, path) for one in jobs for path in one.results(beside)):
        target = result.resolve()
        if target.exists() and (source := sources.get(_identity(target))):
            raise SettingsError(
                f"A result would overwrite the input {source}. Choose another output."
            )
        first = taken.setdefault(unicodedata.normalize("NFC", str(result)).casefold(), job)
        if first != job:
            raise SettingsError(
                f"{first.source} and {job.source} would both be written to {result}. "
                "Rename one, or run them apart."
            )


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
