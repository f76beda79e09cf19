"""Each scene in a short exposure and in a normal one, as in LOL (Wei et al., 2018). For scoring."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from n2d3_core.datasets.layout import (
    Dataset,
    MissingDataError,
    NightAndDay,
    find_child,
    pictures_in,
)
from n2d3_core.errors import DataError

LAYOUT = "low/ and high/, with the same names in both"
SOURCE = "your own pictures"
LOL_LAYOUT = "eval15/low/1.png ... and eval15/high/1.png ..."
LOL_SOURCE = "https://daooshee.github.io/BMVC2018website/"


@dataclass(frozen=True)
class Pairs(Dataset):
    references: Mapping[Path, Path] = field(default_factory=dict)


def read(root: Path) -> Pairs:
    lows, highs = pictures_in(root, "low"), pictures_in(root, "high")
    by_name, references = defaultdict(list), {}
    for high in highs:
        by_name[_name(high, root)].append(high)
    for low in lows:
        named = by_name[_name(low, root)]
        partners = [high for high in named if high.suffix == low.suffix] or named
        if not partners:
            raise MissingDataError(f"{low} has no partner in {root / 'high'}")
        if len(partners) > 1:
            raise DataError(f"Both {partners[0]} and {partners[1]} could be the partner of {low}.")
        references[low] = partners[0]
    return Pairs(NightAndDay([], []), NightAndDay(lows, highs), references=references)


def read_lol(root: Path) -> Pairs:
    return read(find_child(root, "eval15") or root / "eval15")


def _name(picture: Path, root: Path) -> tuple[str, ...]:
    return picture.relative_to(root).with_suffix("").parts[1:]
