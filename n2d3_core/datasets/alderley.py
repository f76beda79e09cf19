"""Alderley (Milford and Wyeth, 2012): one route, driven on a stormy night and on a clear day."""

import re
from dataclasses import replace
from pathlib import Path

from n2d3_core.datasets.layout import (
    Dataset,
    NightAndDay,
    find_child,
    last_tenth,
    pictures_in,
    read_labels,
    split,
)
from n2d3_core.errors import DataError

LAYOUT = "FRAMESA/Image00001.jpg ... (night), FRAMESB/Image00001.jpg ... (day), framematches.csv"
SOURCE = "the Alderley Day/Night data set of QUT, https://wiki.qut.edu.au/display/cyphy/Datasets"


def read(root: Path) -> Dataset:
    """There is no official split, so the last tenth of the route is held out."""
    night, day = (sorted(pictures_in(root, name), key=_index) for name in ("FRAMESA", "FRAMESB"))
    test_night, test_day = last_tenth(night), last_tenth(day)
    table = find_child(root, "framematches.csv")
    matches = _read_matches(table) if table else []
    if table and test_night:
        # The two drives differ in speed: cut the day drive at the same place, not the same time.
        first = _index(test_night[0])
        matched = [by_day for by_night, by_day in matches if by_night >= first]
        if not matched:
            raise DataError(f"{table} has no match for night frames from {first} on: is it whole?")
        cut = min(matched)
        if cut <= _index(day[0]):
            raise DataError(f"{table} matches the end of the night drive to day frame {cut}")
        test_day = [path for path in day if _index(path) >= cut]
    nights, days = ({_index(path): path for path in side} for side in (test_night, test_day))
    return replace(
        split(NightAndDay(night, day), {*test_night, *test_day}.__contains__),
        same_place={nights[a]: days[b] for a, b in matches if a in nights and b in days},
    )


def _index(frame: Path) -> int:
    if not (number := re.search(r"\d+", frame.stem)):
        raise DataError(f"{frame} is not a numbered frame such as Image00001.jpg")
    return int(number[0])


def _read_matches(table: Path) -> list[tuple[int, int]]:
    matches: list[tuple[int, int]] = []
    lines = read_labels(table, errors="replace").splitlines()
    for number, line in enumerate(lines, 1):
        cells = [cell.removesuffix(".0") for cell in re.findall(r'[^\s,;"]+', line)]
        if len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            matches.append((int(cells[0]), int(cells[1])))
        elif cells and (matches or cells[0][0].isdecimal()):  # Words above the table are a header.
            raise DataError(
                f"{table}, line {number}: expected 'night index,day index': {line[:60]!r}"
            )
    return matches
