"""Gardens Point Walking (Glover, 2014): one path by night and by day. It is only for scoring."""

from pathlib import Path

from n2d3_core.datasets.layout import Dataset, NightAndDay, pictures_in

LAYOUT = "night_right/Image000.jpg ... and day_right/Image000.jpg ..."
SOURCE = "Gardens Point Walking, https://doi.org/10.5281/zenodo.4590133"


def read(root: Path) -> Dataset:
    night, day = pictures_in(root, "night_right"), pictures_in(root, "day_right")
    by_name = {path.stem: path for path in day}
    same_place = {path: by_name[path.stem] for path in night if path.stem in by_name}
    return Dataset(NightAndDay([], []), NightAndDay(night, day), same_place=same_place)
