"""Which result goes where when a command is given files and folders."""

import mimetypes
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from n2d3_core.errors import SettingsError
from n2d3_core.media.decoding import holds_picture
from n2d3_core.media.label_files import is_label, labels_beside
from n2d3_core.media.pictures import READABLE_SUFFIXES, WRITABLE_SUFFIXES, is_hidden, list_files
from n2d3_core.media.video.containers import (
    CONTAINERS,
    MOTION_JPEG_SUFFIXES,
    VIDEO_SUFFIXES,
    holds_video,
)

Kind = Literal["picture", "video", "label"]

# Tells our own results from the user's pictures, in an output folder inside an input folder.
_MARKER = ".n2d3-results"
_KEPT_SUFFIXES = {"picture": WRITABLE_SUFFIXES, "video": CONTAINERS.keys()}
_ADDED_SUFFIX = {"picture": ".jpg", "video": ".mp4"}
# AVIF is slow to write, so only a file that is named so gets it.
_NAMED_SUFFIXES = {"picture": WRITABLE_SUFFIXES | {".avif"}, "video": set(CONTAINERS)}


class Job(NamedTuple):
    source: Path
    target: Path

    @property
    def is_video(self) -> bool:
        return self.target.suffix.lower() in CONTAINERS

    def results(self, beside: Sequence[str]) -> list[Path]:
        """The target, and a file of its name with each of these endings added."""
        return [self.target, *(self.target.with_name(self.target.name + end) for end in beside)]


class Copy(Job):
    """A label file, whose result is its own bytes."""


def in_shard[Item](items: list[Item], shard: tuple[int, int]) -> list[Item]:
    """For (i, n), every n-th item from the i-th on."""
    if not 0 <= shard[0] < shard[1]:
        raise SettingsError(f"shard must be i of n, with i from 0 to n - 1, not {shard}.")
    return items[shard[0] :: shard[1]]


def kind_of(path: Path) -> Kind | None:
    """By its content, unless it is named as a picture. A name alone keeps a damaged file in."""
    suffix = path.suffix.lower()
    if suffix in READABLE_SUFFIXES:
        return "picture"
    if suffix in MOTION_JPEG_SUFFIXES:  # It starts as a JPEG does.
        return "video"
    try:
        if path.is_file() and holds_picture(path):
            return "picture"
        is_video = suffix in VIDEO_SUFFIXES or (path.is_file() and holds_video(path))
    except OSError:
        is_video = suffix in VIDEO_SUFFIXES
    return "video" if is_video else None


def find_sources(path: Path, kinds: Collection[Kind]) -> tuple[dict[Path, Kind], list[Path]]:
    """The files of these kinds in a folder, and all that is passed over. A file is always taken."""
    if not path.is_dir():
        if "label" in kinds and is_label(Path(path.resolve().parent.name, path.name)):
            return {path: "label"}, []
        return {path: kind_of(path) or "picture"}, []
    files = list(list_files(path))
    earlier_results = {file.parent for file in files if file.name == _MARKER} - {path}
    sources: dict[Path, Kind] = {}
    passed_over, own_name = [], Path(path.resolve().name)
    for file in files:
        if file.name.startswith(".n2d3-"):
            continue
        ours = earlier_results and not earlier_results.isdisjoint(file.parents)
        wanted = not (ours or is_hidden(file))
        if (
            wanted
            and "label" in kinds
            and file.is_file()
            and is_label(own_name / file.relative_to(path))
        ):
            sources[file] = "label"
        elif wanted and (kind := kind_of(file)) and kind in kinds:
            sources[file] = kind
        else:
            passed_over.append(file)
    return sources, passed_over


def list_inputs(inputs: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """The pictures in these files and folders, and the files passed over."""
    found = [find_sources(path, ["picture"]) for path in inputs]
    passed_over = [path for _, others in found for path in others]
    if not (paths := list(dict.fromkeys(path for sources, _ in found for path in sources))):
        raise _no_pictures(inputs, passed_over)
    return paths, passed_over


def plan_jobs(
    inputs: Sequence[Path],
    output: Path,
    beside: Sequence[str] = (),
    videos: bool = False,
    labels: bool = False,
) -> tuple[list[Job], list[Path]]:
    """Each file with its result's path, and the files passed over. Refuses a plan that loses one.

    One folder's tree is mirrored in `output`. Among several inputs, folders keep their names.
    One file may be given a file name as its `output`.
    """
    kinds: list[Kind] = ["picture", "video"] if videos else ["picture"]
    if labels:
        kinds.append("label")
    nested = any(output.resolve().parent.is_relative_to(path.resolve()) for path in inputs)
    jobs, passed_over = [], []
    if names_a_file(output):
        jobs = [_job_for_file(inputs, output)]
        jobs += _copies_beside(jobs[0]) if labels else []
    else:
        # The marker is looked for last: another shard may be writing here already.
        holds_files = nested and output.is_dir() and find_sources(output, kinds)[0]
        if holds_files and not (output / _MARKER).exists():
            raise SettingsError(f"The output {output} holds some of the inputs. Choose another.")
        for path in inputs:
            sources, others = find_sources(path, kinds)
            passed_over += others
            folder = output / path.resolve().name if len(inputs) > 1 else output
            for source, kind in sources.items():
                target = output / path.name if source == path else folder / source.relative_to(path)
                if kind == "label":
                    jobs.append(Copy(source, target))
                    continue
                if target.suffix.lower() not in _KEPT_SUFFIXES[kind]:
                    # Labels find their picture by its stem.
                    kept = target.stem if labels else target.name
                    target = target.with_name(kept + _ADDED_SUFFIX[kind])
                jobs.append(Job(source, target))
                jobs += _copies_beside(jobs[-1]) if labels and source == path else []
    if all(isinstance(job, Copy) for job in jobs):
        raise _no_pictures(inputs, passed_over)
    jobs = list(dict.fromkeys(jobs))
    _refuse_overwrites(jobs, beside)
    if nested and jobs[0].target != output:
        output.mkdir(parents=True, exist_ok=True)
        (output / _MARKER).touch()
    return jobs, list(dict.fromkeys(passed_over))


def _copies_beside(job: Job) -> list[Job]:
    """A single picture's label files, renamed as its result is."""
    source, target = job

    def renamed(name: str) -> str:
        old, new = (
            (source.name, target.name)
            if name.startswith(f"{source.name}.")
            else (source.stem, target.stem)
        )
        return new + name.removeprefix(old)

    return [Copy(label, target.with_name(renamed(label.name))) for label in labels_beside(source)]


def _no_pictures(inputs: Sequence[Path], passed_over: Sequence[Path]) -> SettingsError:
    others = f" {describe_passed_over(passed_over)}." if passed_over else ""
    return SettingsError(f"No pictures in {', '.join(map(str, inputs)) or 'no inputs'}.{others}")


def describe_passed_over(files: Sequence[Path]) -> str:
    examples = ", ".join(file.name for file in files[:3]) + ", ..." * (len(files) > 3)
    return f"{len(files)} passed over, as hidden, earlier results or of another kind: {examples}"


def names_a_file(output: Path) -> bool:
    kind = (mimetypes.guess_type(f"a{output.suffix}")[0] or "").partition("/")[0]
    media = output.suffix.lower() in READABLE_SUFFIXES | VIDEO_SUFFIXES or kind in (
        "image",
        "video",
    )
    return output.is_file() or (media and not output.is_dir())


def _job_for_file(inputs: Sequence[Path], output: Path) -> Job:
    if len(inputs) != 1 or inputs[0].is_dir():
        raise SettingsError(f"The output {output} names a file; these inputs need a folder.")
    kind, suffix = kind_of(inputs[0]) or "picture", output.suffix.lower()
    if suffix not in _NAMED_SUFFIXES[kind]:
        if any(suffix in suffixes for suffixes in _NAMED_SUFFIXES.values()):
            raise SettingsError(f"{inputs[0]} and {output} must both be videos or both pictures.")
        known = ", ".join(sorted(_NAMED_SUFFIXES[kind]))
        raise SettingsError(f"Cannot write {output}: a {kind}'s name must end in one of {known}.")
    return Job(inputs[0], output)


def _refuse_overwrites(jobs: Sequence[Job], beside: Sequence[str]) -> None:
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
