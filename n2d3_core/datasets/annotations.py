"""What every reader of a user's labelled nights returns, and the checks they share."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from n2d3_core.datasets.layout import Corners, read_labels
from n2d3_core.errors import DataError

Kind = Literal["detector", "classifier", "segmenter"]
Names = Mapping[int, str]
_log = logging.getLogger(__name__)


class LabelledBox(NamedTuple):
    """A `crowd` is a group of objects that need not be found, as in COCO."""

    label: int
    corners: Corners
    crowd: bool = False


class Boxes(NamedTuple):
    """One picture's, in its pixels or `relative` to its sides. Some files state its `size`."""

    boxes: Sequence[LabelledBox]
    size: tuple[int, int] | None = None
    relative: bool = False


@dataclass(frozen=True)
class Annotations:
    """For each picture its boxes, its class's number, or its mask's file.

    `used` holds the numbers that occur. Unless they are `numbered`, these are our own invention,
    which no model can share.
    """

    kind: Kind
    description: str
    truth: Mapping[Path, Boxes | int | Path]
    used: Collection[int]
    names: Names | None
    numbered: bool = True


def of_boxes(
    description: str, truth: Mapping[Path, Boxes], names: Names | None, numbered: bool = True
) -> Annotations:
    used = {box.label for each in truth.values() for box in each.boxes if not box.crowd}
    if not used:
        raise DataError(f"There is no box in the labels of {len(truth)} pictures ({description}).")
    return Annotations("detector", description, truth, used, names, numbered)


def check_pictures_exist(absent: Sequence[object], total: int, folder: Path, partial: bool) -> None:
    """`absent` names those of `total` labelled pictures that are not in `folder`."""
    if not absent:
        return
    problem = f"{len(absent)} of the {total} labelled pictures are not in {folder}"
    problem += f", such as the one for {absent[0]}."
    if len(absent) == total:
        raise DataError(f"{problem} Give the folder that holds them.")
    if not partial:
        raise DataError(f"{problem} To score the rest, set partial.")
    _log.warning(problem)


def read_names(file: Path) -> Names:
    """Class names: one to a line, from class 0, or as the `names` of a YOLO `data.yaml`."""
    text = read_labels(file)
    if file.suffix.lower() in (".yaml", ".yml"):
        return parse_names(text, file, "names")
    names = {number: line.strip() for number, line in enumerate(text.splitlines()) if line.strip()}
    if not names:
        raise DataError(f"{file} names no class.")
    return names


def parse_names(text: str, origin: Path, key: str | None = None) -> Names:
    """A list or a numbered table of names, in YAML. A class named `no` or `007` stays text."""
    import yaml

    try:
        names = yaml.load(text, yaml.BaseLoader)
        names = names[key] if key else names
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): name.strip() for number, name in pairs}
    except (yaml.YAMLError, LookupError, TypeError, AttributeError, ValueError) as error:
        raise DataError(f"{origin} holds no list or numbered table of class `names`.") from error
