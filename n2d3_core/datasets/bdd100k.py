"""BDD100K (Yu et al., 2020): dash-camera frames, sorted by their labelled time of day."""

import codecs
import contextlib
import hashlib
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from n2d3_core.datasets.layout import (
    Box,
    Dataset,
    Example,
    LabelledSet,
    MissingDataError,
    NightAndDay,
    find_child,
    pictures_in,
)
from n2d3_core.errors import DataError
from n2d3_core.media import atomic
from n2d3_core.media.paths import cache_folder

LAYOUT = (
    "100k/{train,val}/ID.jpg, each with its ID.json; or images/100k/{train,val}/*.jpg, and "
    "labels/det_20/det_{train,val}.json or labels/bdd100k_labels_images_{train,val}.json"
)
SOURCE = "'100K Images' and 'Labels' at https://bdd-data.berkeley.edu"
MASK_ENDING = "_train_id"

OBJECT_CLASSES = ("car", "truck or bus", "pedestrian", "traffic light", "traffic sign")

_CLASS_OF = {"car": 0, "truck": 1, "bus": 1, "pedestrian": 2, "traffic light": 3, "traffic sign": 4}
_SMALLEST_BOX = 24
_MAX_LABEL_BYTES = 4 * 2**30
_CATEGORIES_OF_2018 = {"person": "pedestrian", "bike": "bicycle", "motor": "motorcycle"}
_Index = dict[str, tuple[str, list[Box]]]  # File name -> time of day, boxes.
_log = logging.getLogger(__name__)


class _Corners(msgspec.Struct):
    x1: float
    y1: float
    x2: float
    y2: float


class _Label(msgspec.Struct):
    category: str | None = None
    box2d: _Corners | None = None


class _Attributes(msgspec.Struct):
    timeofday: str | None = None


class _Frame(msgspec.Struct):
    name: str
    attributes: _Attributes | None = None
    labels: msgspec.Raw = msgspec.Raw(b"null")  # Most of the file; parsed only where needed.


class _Moment(msgspec.Struct):
    objects: msgspec.Raw = msgspec.Raw(b"null")


class _Clip(msgspec.Struct):
    """One picture's own label file."""

    frames: list[_Moment] | None = None
    attributes: _Attributes | None = None


def read(root: Path) -> Dataset:
    root = unpacked(root)
    train, _ = _read_split(root, "train", with_boxes=False)
    # Some frames also have masks, and `bdd10k` scores translators on those.
    masks = masks_folder(root).glob("*/*.png")
    masked = {mask.stem.removesuffix(MASK_ENDING) for mask in masks}
    sides = train.night, train.day
    train = NightAndDay(*([path for path in side if path.stem not in masked] for side in sides))
    for side, pictures in (("night", train.night), ("daytime", train.day)):
        if not pictures:
            folder = pictures_folder(root, "100k") / "train"
            raise MissingDataError(f"no picture in {folder} is labelled {side}")
    return Dataset(train, *_read_split(root, "val"))


def read_objects(root: Path) -> LabelledSet:
    """Boxes as examples. If `train` has none, four fifths of val's day frames stand in for it."""
    (train, boxes), (test, test_boxes) = (_read_split(unpacked(root), s) for s in ("train", "val"))
    boxes |= test_boxes

    def examples(frames: Sequence[Path]) -> list[Example]:
        return [
            Example(frame, label, box[1:])
            for frame in frames
            for box in boxes.get(frame, ())
            if (label := object_class(box)) is not None
        ]

    taught, day = examples(train.day), test.day
    if not taught:
        day = test.day[4::5]
        taught = examples(sorted(set(test.day) - set(day)))
    if not taught:
        raise MissingDataError("no day frame has a box of the five classes")
    night = examples(test.night)
    return LabelledSet(OBJECT_CLASSES, taught, examples(day), night, tuning=set(test.night[::2]))


def object_class(box: Box) -> int | None:
    """The box's place in `OBJECT_CLASSES`, if it has one and is large enough to recognise."""
    large = min(box.x2 - box.x1, box.y2 - box.y1) >= _SMALLEST_BOX
    return _CLASS_OF.get(box.category) if large else None


def unpacked(root: Path) -> Path:
    """The archives unpack into a folder `bdd100k`, which may have ended up inside `root`."""
    here = any(find_child(root, name) for name in ("images", "100k"))
    return root / "bdd100k" if (root / "bdd100k").is_dir() and not here else root


def pictures_folder(root: Path, name: str) -> Path:
    """`100k` or `10k`, which earlier downloads keep in `images`."""
    return find_child(root, f"images/{name}") or find_child(root, name) or root / name


def masks_folder(root: Path) -> Path:
    return find_child(root, "labels/sem_seg/masks") or find_child(root, "labels") or root / "labels"


def times_of_day(root: Path) -> dict[str, str]:
    """By file name in lower case, for the frames of both splits."""
    indices = (cached_index(find_labels(root, split), False) for split in ("train", "val"))
    return {name: time for index in indices for name, (time, _) in index.items()}


def find_labels(root: Path, split: str) -> Path:
    """A split's one label file, or the folder with one for each picture."""
    for name in (f"det_20/det_{split}.json", f"bdd100k_labels_images_{split}.json"):
        if file := find_child(root, f"labels/{name}"):
            return file
    for parent in ("100k", "images/100k", "labels/100k"):
        if (folder := find_child(root, f"{parent}/{split}")) and any(_label_files(folder)):
            return folder
    raise MissingDataError(f"{root} holds no labels for {split}")


def _label_files(folder: Path) -> Iterator[Path]:
    return folder.glob("[!.]*.json", case_sensitive=False)


def _read_split(
    root: Path, split: str, with_boxes: bool = True
) -> tuple[NightAndDay, dict[Path, list[Box]]]:
    found = pictures_in(pictures_folder(root, "100k"), split)
    pictures, labels = {path.name.casefold(): path for path in found}, find_labels(root, split)
    index = cached_index(labels, with_boxes)
    if absent := len(index.keys() - pictures.keys()):
        _log.warning("%d of the %d pictures in %s are not on disk", absent, len(index), labels)
    present = [(pictures[name], *index[name]) for name in sorted(index.keys() & pictures.keys())]
    night, day = (
        [path for path, time, _ in present if time == side] for side in ("night", "daytime")
    )
    return NightAndDay(night, day), {path: boxes for path, _, boxes in present if boxes}


def cached_index(labels: Path, with_boxes: bool) -> _Index:
    """The training labels take a gigabyte: parse them once, and keep the little that we need."""
    files = sorted(_label_files(labels), key=str) if labels.is_dir() else [labels]
    identity: list[object] = [labels.resolve(), with_boxes]
    for file in files:
        if (status := file.stat()).st_size > _MAX_LABEL_BYTES:
            raise DataError(f"{file} is over {_MAX_LABEL_BYTES >> 30} GiB: no label file is")
        identity.append((file.name, status.st_size, status.st_mtime_ns))
    key = hashlib.sha256(repr(identity).encode())
    cached = cache_folder() / f"bdd100k-index-{key.hexdigest()[:16]}.json"
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(cached.read_bytes(), type=_Index)
    index: _Index = {}
    for file in files:
        index |= _parse(file, with_boxes, one_picture=file != labels)
    with contextlib.suppress(OSError):  # A read-only home folder only costs time.
        atomic.write_bytes(cached, msgspec.json.encode(index))
    return index


def _parse(labels: Path, with_boxes: bool, one_picture: bool) -> _Index:
    index: _Index = {}
    try:
        content = labels.read_bytes().removeprefix(codecs.BOM_UTF8)
        if one_picture:
            clip = msgspec.json.decode(content, type=_Clip)
            moment = clip.frames[0] if clip.frames else _Moment()
            frames = [_Frame(f"{labels.stem}.jpg", clip.attributes, moment.objects)]
        else:
            frames = msgspec.json.decode(content, type=list[_Frame])
        for frame in frames:
            time = frame.attributes.timeofday if frame.attributes else None
            boxes = _parse_boxes(frame.labels) if with_boxes else []
            index[frame.name.casefold()] = (time or "undefined").strip().lower(), boxes
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DataError(f"{labels} is not a whole BDD100K label file in UTF-8: {error}") from error
    return index


def _parse_boxes(raw: msgspec.Raw) -> list[Box]:
    labels: list[_Label | None] | None = msgspec.json.decode(raw, type=list[_Label | None] | None)
    boxes = []
    for label in labels or []:
        if label and label.category and (corners := label.box2d):
            category = label.category.strip().lower()
            category = _CATEGORIES_OF_2018.get(category, category)
            boxes.append(Box(category, corners.x1, corners.y1, corners.x2, corners.y2))
    return boxes
