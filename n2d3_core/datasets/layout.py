"""What every reader returns, and the checks they share."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from n2d3_core.augment.synthetic_night import NIGHT_LIGHT
from n2d3_core.errors import DataError, PictureError
from n2d3_core.media.masks import read_mask
from n2d3_core.media.pictures import cut_box, list_pictures

Corners = tuple[float, float, float, float]
MAX_LABEL_BYTES = 2**28


class Box(NamedTuple):
    category: str
    x1: float
    y1: float
    x2: float
    y2: float


@dataclass(frozen=True)
class NightAndDay:
    """Unpaired night and day pictures."""

    night: Sequence[Path]
    day: Sequence[Path]


@dataclass(frozen=True)
class Dataset:
    """`test` shares no picture with `train`, and either may be empty.

    The rest is about `test`: boxes, the day picture of each night's place, and mask files.
    """

    train: NightAndDay
    test: NightAndDay
    boxes: Mapping[Path, Sequence[Box]] = field(default_factory=dict)
    same_place: Mapping[Path, Path] = field(default_factory=dict)
    masks: Mapping[Path, Path] = field(default_factory=dict)
    why_no_test: str = field(default="", kw_only=True, compare=False)


class Example(NamedTuple):
    """A picture, or its part within `corners`, and its class, value, mask file or boxes.

    What lies in the `ignored` boxes is neither a face nor background. A benchmark whose
    published scores pass over its colour profiles is read `as_stored`.
    """

    path: Path
    label: int | float | Path | tuple[Corners, ...]
    corners: Corners | None = None
    ignored: tuple[Corners, ...] = ()
    as_stored: bool = False

    def cut_from(self, picture: np.ndarray, classes: int) -> tuple[np.ndarray, np.ndarray]:
        """Its part of its picture, and its class (), its mask (H, W) or its faces (N, 4)."""
        if self.corners:
            picture = cut_box(picture, self.corners)
            if not picture.size:
                raise PictureError(f"{self.path}: the box {self.corners} lies outside it")
        if isinstance(self.label, Path):
            return picture, read_mask(self.label, picture.shape, classes)
        if isinstance(self.label, tuple):
            return picture, np.array(self.label, np.float32).reshape(-1, 4)
        return picture, np.array(self.label)


@dataclass(frozen=True)
class LabelledSet:
    """Day examples to train on, and held-out day and night ones.

    With `synthetic_night`, `night` holds day pictures that are darkened when they are read, to
    the share `light` of their light. Settings may be chosen on the night pictures in `tuning`.
    """

    classes: Sequence[str]
    train: Sequence[Example]
    day: Sequence[Example]
    night: Sequence[Example]
    synthetic_night: bool = False
    tuning: Collection[Path] = ()
    light: float = NIGHT_LIGHT


@dataclass(frozen=True)
class Reader[Item]:
    """`layout` and `source` complete the message for missing data."""

    read: Callable[[Path], Item]
    layout: str = "what its reader lists"
    source: str = "your own pictures"


class MissingDataError(DataError):
    """A part of the layout is absent. `read_dataset` adds what was expected."""


def find_child(folder: Path, name: str) -> Path | None:
    """`folder / name` in any letter case, as Windows and macOS would find it."""
    if (folder / name).exists():
        return folder / name
    first, _, rest = name.partition("/")
    if rest:
        return find_child(parent, rest) if (parent := find_child(folder, first)) else None
    children = sorted(folder.iterdir()) if folder.is_dir() else []
    return next((child for child in children if child.name.lower() == name.lower()), None)


def pictures_in(root: Path, name: str) -> list[Path]:
    """The pictures below `root / name`. There must be at least one."""
    folder = find_child(root, name)
    if folder is None or not folder.is_dir():
        raise MissingDataError(f"{root / name} is not there")
    pictures = list_pictures(folder)
    if not pictures:
        raise MissingDataError(f"{folder} holds no pictures")
    return pictures


def shared_folders(first: Path, second: Path) -> int:
    """How many of the folders above two files have the same names, from the nearest on."""
    pairs = zip(reversed(first.parent.parts), reversed(second.parent.parts), strict=False)
    same = [ours == theirs for ours, theirs in pairs]
    return [*same, False].index(False)


def read_labels(file: Path, errors: str = "strict") -> str:
    """The text of a small label file, in any letter case and with or without a byte-order mark."""
    found = find_child(file.parent, file.name)
    if found is None:
        raise MissingDataError(f"{file} is not there")
    if found.stat().st_size > MAX_LABEL_BYTES:
        raise DataError(f"{found} is over the {MAX_LABEL_BYTES // 2**20} MiB that it may have")
    try:
        return found.read_text(encoding="utf-8-sig", errors=errors)
    except UnicodeDecodeError:
        raise DataError(f"{found} is not text in UTF-8. Save it as that.") from None


def split(pictures: NightAndDay, held_out: Callable[[Path], bool]) -> Dataset:
    def part(wanted: bool) -> NightAndDay:
        sides = pictures.night, pictures.day
        return NightAndDay(*([path for path in side if held_out(path) == wanted] for side in sides))

    return Dataset(part(False), part(True))


def last_tenth[Item](items: Sequence[Item]) -> Sequence[Item]:
    return items[len(items) - len(items) // 10 :]


def spread[Item](items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def fingerprint(paths: Sequence[Path]) -> str:
    """Tells sets apart by every name and size and a few whole files, without reading them all."""
    files = [path for path in paths if path.is_file()]
    digest = hashlib.sha256(ascii([(path.name, path.stat().st_size) for path in files]).encode())
    for path in spread(files, 16):
        digest.update(path.read_bytes())
    return f"{len(paths)} files, digest {digest.hexdigest()[:12]}"
