"""How long each reader takes to list a set, on trees of empty files in its layout."""

import json
import os
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from measuring import best_seconds

from n2d3_core import datasets
from n2d3_core.understanding.tasks import TASKS, find_task

_CLASSIFY, _SEGMENT, _DETECT = (find_task(name).datasets for name in TASKS)
# For a number n: each reader's table and name, and its files, with {} for the numbers below n.
_MASKED = "{0}/images/{{}}.jpg", "{0}/masks/{{}}.png"
_LAYOUTS: dict[str, tuple[Mapping[str, Any], str, list[str]]] = {
    "night and day folders": (datasets.TRANSLATION, "folder", ["night/{}.jpg", "day/{}.jpg"]),
    "Alderley": (datasets.TRANSLATION, "alderley", ["FRAMESA/{}.jpg", "FRAMESB/{}.jpg"]),
    "Gardens Point": (
        datasets.TRANSLATION,
        "gardens-point",
        ["night_right/{}.jpg", "day_right/{}.jpg"],
    ),
    "BDD100K": (
        datasets.TRANSLATION,
        "bdd100k",
        ["images/100k/train/{}.jpg", "images/100k/val/{}.jpg"],
    ),
    "class folders, as CODaN's": (_CLASSIFY, "folder", ["a/{}.jpg", "b/{}.jpg"]),
    "mask folders": (
        _SEGMENT,
        "folder",
        [n.format(s) for s in ("train", "test_day") for n in _MASKED],
    ),
    "Cityscapes": (
        _SEGMENT,
        "cityscapes",
        [f"leftImg8bit/{s}/a/{{}}_leftImg8bit.png" for s in ("train", "val")]
        + [f"gtFine/{s}/a/{{}}_gtFine_labelIds.png" for s in ("train", "val")],
    ),
    "ACDC, as the other night sets": (
        _SEGMENT,
        "acdc",
        ["rgb_anon/night/val/a/{}_rgb_anon.png", "gt/night/val/a/{}_gt_labelTrainIds.png"],
    ),
    "WIDER FACE": (
        _DETECT,
        "wider-face",
        ["WIDER_train/images/{}.jpg", "WIDER_val/images/{}.jpg"],
    ),
    "DARK FACE": (_DETECT, "dark-face", ["image/{}.png", "label/{}.txt"]),
    "FDDB": (_DETECT, "fddb", ["images/{}.jpg"]),
}
_BOX = {"category": "car", "box2d": {"x1": 0, "y1": 0, "x2": 50, "y2": 50}}


def _bdd100k(count: int) -> str:
    times = [{"timeofday": time} for time in ("night", "daytime")]
    frames = (
        {"name": f"{n}.jpg", "attributes": times[n % 2], "labels": [_BOX] * 10}
        for n in range(count)
    )
    return json.dumps(list(frames))


def _wider_face(count: int) -> str:
    return "".join(f"{n}.jpg\n10\n" + "1 2 3 4 0 0 0 0 0 0\n" * 10 for n in range(count))


_LABELS: dict[str, dict[str, Callable[[int], str]]] = {
    "bdd100k": {f"labels/det_20/det_{s}.json": _bdd100k for s in ("train", "val")},
    "wider-face": {
        f"wider_face_split/wider_face_{s}_bbx_gt.txt": _wider_face for s in ("train", "val")
    },
    "fddb": {
        "ground-truth.json": lambda count: json.dumps(
            [{"iname": f"{n}.jpg", "bbox": [1, 2, 3, 4]} for n in range(count)]
        )
    },
}


def time_readers(scratch: Path) -> dict[str, dict[str, Any]]:
    """Milliseconds of a first reading, before any index is cached."""
    os.environ["N2D3_CACHE"] = str(scratch / "cache")
    rows: dict[str, dict[str, Any]] = {label: {} for label in _LAYOUTS}
    for label, (table, name, patterns) in _LAYOUTS.items():
        for count in (1_000, 10_000):
            root = scratch / f"{label}-{count}"
            files = {pattern.format(n): "" for pattern in patterns for n in range(count)}
            files |= {file: "1\n1 2 3 4" for file in files if file.endswith(".txt")}
            files |= {file: write(count) for file, write in _LABELS.get(name, {}).items()}
            for folder in {Path(file).parent for file in files}:
                (root / folder).mkdir(parents=True, exist_ok=True)
            for file, text in files.items():
                (root / file).write_text(text)
            seconds = best_seconds(partial(datasets.read_with, table, name, root), 1)
            rows[label][f"{count:,} in each folder, ms"] = round(1000 * seconds)
    del os.environ["N2D3_CACHE"]
    return rows
