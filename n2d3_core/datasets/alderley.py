"""Alderley (Milford and Wyeth, 2012): one route, driven on a stormy night and on a clear day."""

import logging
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

# The last frames to train on in ForkGAN's split (Zheng et al., 2020), which papers follow.
_LAST_NIGHT, _LAST_DAY = 13_800, 11_686
_MATCHES = "framematches.csv"
_log = logging.getLogger(__name__)


def read(root: Path) -> Dataset:
    """ForkGAN's split or, of a copy that ends before it, the last tenth of the route."""
    frames = _frames(root)
    test = NightAndDay(
        [path for path in frames.night if _index(path) > _LAST_NIGHT],
        [path for path in frames.day if _index(path) > _LAST_DAY],
    )
    if test.night and test.day:
        return _holding_out(test, frames, _read_matches(root))
    _log.warning(
        "%s does not reach the published test frames, from night %d and day %d on: "
        "its last tenth is held out, and scores do not compare with any paper's",
        *(root, _LAST_NIGHT + 1, _LAST_DAY + 1),
    )
    return read_by_tenths(root)


def read_by_tenths(root: Path) -> Dataset:
    """The last tenth of the route is held out."""
    frames, matches = _frames(root), _read_matches(root)
    test_night, test_day = last_tenth(frames.night), last_tenth(frames.day)
    if test_night and (table := find_child(root, _MATCHES)):
        # The two drives differ in speed: cut the day drive at the same place, not the same time.
        first = _index(test_night[0])
        matched = [by_day for by_night, by_day in matches if by_night >= first]
        if not matched:
            raise DataError(f"{table} has no match for night frames from {first} on: is it whole?")
        cut = min(matched)
        if cut <= _index(frames.day[0]):
            raise DataError(f"{table} matches the end of the night drive to day frame {cut}")
        test_day = [path for path in frames.day if _index(path) >= cut]
    return _holding_out(NightAndDay(test_night, test_day), frames, matches)


def _frames(root: Path) -> NightAndDay:
    return NightAndDay(*(sorted(pictures_in(root, f"FRAMES{side}"), key=_index) for side in "AB"))


def _holding_out(test: NightAndDay, frames: NightAndDay, matches: list[tuple[int, int]]) -> Dataset:
    nights, days = ({_index(path): path for path in side} for side in (test.night, test.day))
    return replace(
        split(frames, {*test.night, *test.day}.__contains__),
        same_place={nights[a]: days[b] for a, b in matches if a in nights and b in days},
    )


def _index(frame: Path) -> int:
    if not (number := re.search(r"\d+", frame.stem)):
        raise DataError(f"{frame} is not a numbered frame such as Image00001.jpg")
    return int(number[0])


def _read_matches(root: Path) -> list[tuple[int, int]]:
    matches: list[tuple[int, int]] = []
    table = find_child(root, _MATCHES)
    lines = read_labels(table, errors="replace").splitlines() if table else []
    for number, line in enumerate(lines, 1):
        cells = [cell.removesuffix(".0") for cell in re.findall(r'[^\s,;"]+', line)]
        if len(cells) == 2 and all(cell.isdecimal() for cell in cells):
            matches.append((int(cells[0]), int(cells[1])))
        elif cells and (matches or cells[0][0].isdecimal()):  # Words above the table are a header.
            raise DataError(
                f"{table}, line {number}: expected 'night index,day index': {line[:60]!r}"
            )
    return matches
