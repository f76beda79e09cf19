"""Boxes as YOLO's text files: a line of class, centre and sides, relative to the picture."""

from collections.abc import Sequence
from pathlib import Path

from n2d3_core.datasets.annotations import Boxes, LabelledBox, Names
from n2d3_core.datasets.layout import read_labels
from n2d3_core.errors import DataError
from n2d3_core.media.pictures import is_hidden, list_files

# Text files that exports keep among the labels.
_OTHER_TEXTS = ("classes", "readme", "license", "train", "val", "valid", "test")
_SLACK = 0.01  # Exports round, and let boxes overhang.


def label_files(folder: Path, pictures: Sequence[Path]) -> list[Path]:
    stems = {path.stem.casefold() for path in pictures}
    texts = (p for p in list_files(folder) if p.suffix.lower() == ".txt" and not is_hidden(p))
    return [
        path
        for path in texts
        if path.stem.casefold() in stems or path.name.lower().partition(".")[0] not in _OTHER_TEXTS
    ]


def read_boxes(file: Path | None, names: Names | None, poses: bool = False) -> Boxes:
    """A picture without a file has no objects. An outline's corners give the box around them.

    With `poses`, keypoints follow each box, and are left out.
    """
    boxes = []
    for number, line in enumerate(read_labels(file).splitlines() if file else [], 1):
        if not (words := line.split()[: 5 if poses else None]):
            continue
        try:
            boxes.append(box := _box([float(word) for word in words]))
        except ValueError:
            raise DataError(
                f"{file}, line {number}: {line[:80]!r} is not a class's number, then a box's "
                "centre x, centre y, width and height from 0 to 1."
            ) from None
        if names and box.label not in names:
            raise DataError(
                f"{file}, line {number}: class {box.label} is not among the {len(names)} named."
            )
    return Boxes(boxes, relative=True)


def _box(numbers: Sequence[float]) -> LabelledBox:
    label, *values = numbers
    if not (label.is_integer() and label >= 0 and all(-_SLACK <= x <= 1 + _SLACK for x in values)):
        raise ValueError
    if len(values) >= 6 and len(values) % 2 == 0:
        xs, ys = values[::2], values[1::2]
        return LabelledBox(int(label), (min(xs), min(ys), max(xs), max(ys)))
    x, y, width, height = values
    return LabelledBox(int(label), (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
