"""The mistakes of a user's reader, named before training and not in the middle of it."""

from collections.abc import Sequence
from numbers import Integral, Real
from pathlib import Path

from n2d3_core.datasets.layout import Dataset, Example, LabelledSet
from n2d3_core.errors import DataError


def refuse_malformed(data: Dataset | LabelledSet, name: str) -> None:
    problem = _in_pictures(data) if isinstance(data, Dataset) else _in_examples(data)
    if problem:
        raise DataError(f"The reader of {name} {problem}.")


def _in_pictures(data: Dataset) -> str | None:
    train, test = data.train, data.test
    for side in (train.night, train.day, test.night, test.day):
        if not (isinstance(side, Sequence) and all(isinstance(path, Path) for path in side)):
            return "must give lists of pathlib.Path"
    if both := {*train.night, *train.day} & {*test.night, *test.day}:
        return f"holds out {len(both)} pictures that it also trains on, such as {min(both)}"
    return None


def _in_examples(data: LabelledSet) -> str | None:
    for side in (data.train, data.day, data.night):
        if not (isinstance(side, Sequence) and all(isinstance(item, Example) for item in side)):
            return "must give lists of Example"
        for example in side:
            if not isinstance(example.path, Path):
                return f"must give each picture as a pathlib.Path, not as {example.path!r}"
            if not _is_label(example.label, len(data.classes)):
                return (
                    f"gives {example.path} the label {example.label!r}. A label is a class from 0 "
                    f"to {len(data.classes) - 1}, a float, a mask's Path, or a tuple of boxes"
                )
    return None


def _is_label(label: object, classes: int) -> bool:
    if isinstance(label, Integral):
        return 0 <= int(label) < classes
    if isinstance(label, tuple):
        return all(isinstance(box, Sequence) and len(box) == 4 for box in label)
    return isinstance(label, Real | Path)
