"""Pictures with a box around each face: WIDER FACE, DARK FACE and a subset of FDDB."""

import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import msgspec

from n2d3_core.datasets.layout import (
    Corners,
    Example,
    LabelledSet,
    MissingDataError,
    Reader,
    find_child,
    pictures_in,
    read_labels,
)
from n2d3_core.errors import DataError

CLASSES = ("face",)
_INVALID = 7  # The column in which WIDER FACE marks a box that is no usable face.


class _Line:
    """A line of a label file, which can say where it is."""

    def __init__(self, file: Path, number: int, text: str) -> None:
        self.place, self.text = f"{file}, line {number}", text

    def numbers(self, count: int, meaning: str) -> list[float]:
        try:
            values = [float(word) for word in self.text.split()]
        except ValueError:
            values = []
        if len(values) != count or not all(map(math.isfinite, values)):
            raise DataError(f"{self.place}: expected {meaning}, not {self.text[:80]!r}")
        return values

    def count(self) -> int:
        (value,) = self.numbers(1, "the number of faces")
        if value < 0 or not value.is_integer():
            raise DataError(f"{self.place}: {self.text} is not a number of faces")
        return int(value)


def _lines(file: Path) -> Iterator[_Line]:
    numbered = enumerate(read_labels(file).splitlines(), 1)
    return (_Line(file, number, text.strip()) for number, text in numbered if text.strip())


def _next(lines: Iterator[_Line], after: _Line) -> _Line:
    if (line := next(lines, None)) is None:
        raise DataError(f"{after.place}: the file ends before all that this line promises")
    return line


def _usable(boxes: list[Corners], place: str) -> tuple[Corners, ...]:
    """The releases hold a few boxes of no area, which are left out."""
    if inverted := [box for box in boxes if box[2] < box[0] or box[3] < box[1]]:
        raise DataError(f"{place}: the box {inverted[0]} ends before it starts")
    return tuple(box for box in boxes if box[2] > box[0] and box[3] > box[1])


def read_wider_face(root: Path) -> LabelledSet:
    def split(name: str) -> list[Example]:
        if not (folder := find_child(root, f"WIDER_{name}/images")):
            raise MissingDataError(f"{root / f'WIDER_{name}' / 'images'} is not there")
        labels = find_child(root, "wider_face_split") or root / "wider_face_split"
        lines = _lines(labels / f"wider_face_{name}_bbx_gt.txt")
        examples = []
        for heading in lines:
            count = (counted := _next(lines, heading)).count()
            # A count of 0 is followed by one line of zeros.
            rows = [
                _next(lines, counted).numbers(10, "x y w h and six attributes")
                for _ in range(max(1, count))
            ]
            valid: list[Corners] = []
            invalid: list[Corners] = []
            for row in rows[:count]:
                x, y, w, h = row[:4]
                if w > 0 and h > 0:  # The release has sides of 0 and below.
                    (invalid if row[_INVALID] else valid).append((x, y, x + w, y + h))
            examples.append(Example(folder / heading.text, tuple(valid), ignored=tuple(invalid)))
        return examples

    held_out = split("val")
    return LabelledSet(CLASSES, split("train"), held_out, held_out, synthetic_night=True)


def read_dark_face(root: Path) -> LabelledSet:
    def faces(picture: Path) -> tuple[Corners, ...]:
        file = (find_child(root, "label") or root / "label") / f"{picture.stem}.txt"
        heading, *lines = [*_lines(file)] or [_Line(file, 1, "")]
        if heading.count() != len(lines):
            raise DataError(f"{heading.place}: {heading.text} faces, but {len(lines)} lines follow")
        rows = (line.numbers(4, "x1 y1 x2 y2") for line in lines)
        return _usable([(x1, y1, x2, y2) for x1, y1, x2, y2 in rows], str(file))

    night = [Example(path, faces(path), as_stored=True) for path in pictures_in(root, "image")]
    return LabelledSet(CLASSES, [], [], night)


class _Annotation(msgspec.Struct):
    iname: str
    bbox: tuple[float, float, float, float] | None = None


def read_fddb(root: Path) -> LabelledSet:
    """Every third picture in name order, from the third, is held out."""
    pictures, file = pictures_in(root, "images"), root / "ground-truth.json"
    try:
        annotations = msgspec.json.decode(read_labels(file), type=list[_Annotation])
    except msgspec.DecodeError as error:
        raise DataError(f"{file}: {error}") from None
    boxes = defaultdict(list)
    for annotation in annotations:
        if annotation.bbox:
            x, y, w, h = annotation.bbox
            boxes[annotation.iname.casefold()].append((x, y, x + w, y + h))
    names = {path.name.casefold() for path in pictures}
    if len(names) < len(pictures):
        raise DataError(f"Some pictures in {root / 'images'} share a name, and so their boxes")
    if lost := sorted(boxes.keys() - names):
        raise DataError(f"{file}: {len(lost)} pictures are not in images/, such as {lost[0]}")
    examples = [
        Example(p, _usable(boxes[p.name.casefold()], f"{file}, {p.name}")) for p in pictures
    ]
    train, held_out = [e for place, e in enumerate(examples) if place % 3 != 2], examples[2::3]
    return LabelledSet(CLASSES, train, held_out, held_out, synthetic_night=True)


WIDER_FACE = Reader(
    read_wider_face,
    "WIDER_{train,val}/images/ and wider_face_split/wider_face_{train,val}_bbx_gt.txt",
    "WIDER FACE (Yang et al., 2016), http://shuoyang1213.me/WIDERFACE/",
)
DARK_FACE = Reader(
    read_dark_face,
    "image/N.png, each with label/N.txt",
    "DARK FACE (Yang et al., 2020), https://flyywh.github.io/CVPRW2019LowLight/",
)
FDDB = Reader(
    read_fddb,
    'images/*.jpg and ground-truth.json, a list of {"iname": NAME, "bbox": [x, y, w, h]}',
    "your own pictures, or a subset of FDDB (Jain and Learned-Miller, 2010)",
)
