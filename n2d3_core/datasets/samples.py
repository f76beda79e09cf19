"""The openly licensed photos that come with the repository."""

import csv
from pathlib import Path

from n2d3_core.datasets.layout import Dataset, MissingDataError, NightAndDay, pictures_in, split

LAYOUT = "night/, day/ and CREDITS.tsv"
SOURCE = "the data/samples folder of the N2D3 repository"

# Whole scenes are held out, because several photos show the same place.
_HELD_OUT_SCENES = {"es_vancouver", "es_nasa7", "es_city18-iridium", "street_b", "eiffelTower"}


def read(root: Path) -> Dataset:
    pictures = NightAndDay(pictures_in(root, "night"), pictures_in(root, "day"))
    held_out = {path for path, row in credits(root).items() if row["scene"] in _HELD_OUT_SCENES}
    return split(pictures, held_out.__contains__)


def credits(root: Path) -> dict[Path, dict[str, str]]:
    """Each photo's row of CREDITS.tsv, with its author, licence and scene."""
    table = root / "CREDITS.tsv"
    if not table.is_file():
        raise MissingDataError(f"{table} is not there")
    with table.open(encoding="utf-8-sig", newline="") as file:
        return {root / row["file"]: row for row in csv.DictReader(file, delimiter="\t")}
