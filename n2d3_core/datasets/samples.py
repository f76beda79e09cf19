"""The openly licensed photos that come with the repository."""

import csv
from pathlib import Path

import numpy as np

from n2d3_core.datasets.layout import (
    Dataset,
    Example,
    LabelledSet,
    MissingDataError,
    NightAndDay,
    pictures_in,
    split,
)
from n2d3_core.media.pictures import read_picture

LAYOUT = "night/, day/ and CREDITS.tsv"
SOURCE = "the data/samples folder of the N2D3 repository"

# Whole scenes are held out, because several photos show the same place.
_HELD_OUT_SCENES = {"es_vancouver", "es_nasa7", "es_city18-iridium", "street_b", "eiffelTower"}
_SCENES = {
    "Arles": "gc_arlesAmphitheater.jpg",
    "Chambord": "gc_chateaudeChambord.jpg",
    "Colosseum": "gc_colosseum.jpg",
    "Golden Gate": "goldengate_negz.jpg",
    "Mysore": "gc_mysorePalace.jpg",
    "street": "street_e1.jpg",
}


def read(root: Path) -> Dataset:
    pictures = NightAndDay(pictures_in(root, "night"), pictures_in(root, "day"))
    held_out = {path for path, row in credits(root).items() if row["scene"] in _HELD_OUT_SCENES}
    return split(pictures, held_out.__contains__)


def read_scenes(root: Path) -> LabelledSet:
    """A demonstration: which photo is this square from? The left 60% of each is for training."""
    train: list[Example] = []
    test: list[Example] = []
    for label, name in enumerate(_SCENES.values()):
        if not (path := root / "day" / name).is_file():
            raise MissingDataError(f"{path} is not there")
        height, width = read_picture(path).shape[:2]
        side, border = min(height, width) // 3, int(0.6 * width)
        for top in np.linspace(0, height - side, 8).tolist():
            for examples, first, last in ((train, 0, border), (test, border, width)):
                for left in np.linspace(first, last - side, 6).tolist():
                    examples.append(Example(path, label, (left, top, left + side, top + side)))
    return LabelledSet(list(_SCENES), train, test, test, synthetic_night=True)


def credits(root: Path) -> dict[Path, dict[str, str]]:
    """Each photo's row of CREDITS.tsv, with its author, licence and scene."""
    table = root / "CREDITS.tsv"
    if not table.is_file():
        raise MissingDataError(f"{table} is not there")
    with table.open(encoding="utf-8-sig", newline="") as file:
        return {root / row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
