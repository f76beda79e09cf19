"""The user's own pictures, in our layout or in CUT's."""

from pathlib import Path

from n2d3_core.datasets import street_scenes
from n2d3_core.datasets.layout import (
    Dataset,
    NightAndDay,
    find_child,
    last_tenth,
    pictures_in,
    split,
)
from n2d3_core.errors import DataError

LAYOUT = "night/ and day/, or trainA/ (night) and trainB/ (day) with optional testA/ and testB/"
SOURCE = "your own pictures; they need not be paired"

# Smaller sets need every picture for training, and a tenth of them is too few to score.
_FEWEST_TO_SPLIT = 200


def read(root: Path) -> Dataset:
    if find_child(root, "test_night") and not find_child(root, "night"):
        return street_scenes.for_translation(street_scenes.read_folder(root))
    cut_layout = find_child(root, "trainA") or find_child(root, "trainB")
    if cut_layout and find_child(root, "night"):
        raise DataError(f"{root} holds both night/ and {cut_layout.name}/: keep one layout")
    night, day = ("trainA", "trainB") if cut_layout else ("night", "day")
    pictures = NightAndDay(pictures_in(root, night), pictures_in(root, day))
    if cut_layout and find_child(root, "testA"):
        test_day = pictures_in(root, "testB") if find_child(root, "testB") else []
        return Dataset(pictures, NightAndDay(pictures_in(root, "testA"), test_day))
    if min(len(pictures.night), len(pictures.day)) < _FEWEST_TO_SPLIT:
        why = (
            f"There are no held-out scores: with {len(pictures.night)} night and "
            f"{len(pictures.day)} day pictures, all are needed for training. A tenth is held out "
            f"from {_FEWEST_TO_SPLIT} of each. To hold out your own, lay the folder out as "
            "trainA/ and testA/ (night), and trainB/ and testB/ (day)."
        )
        return Dataset(pictures, NightAndDay([], []), why_no_test=why)
    return split(pictures, {*last_tenth(pictures.night), *last_tenth(pictures.day)}.__contains__)
