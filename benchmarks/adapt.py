"""What `adapt` gains on real nights and loses by day, with paired intervals.

    python benchmarks/adapt.py DATA [detr] [segmenter]

DATA holds bdd100k and bdd10k-small. `adapt` sees only their train pictures, and no labels. The
segmenter is the day-only one of tasks.py.
"""

import logging
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch
from networks import run_dir

from n2d3_book.tables import tables_folder
from n2d3_core import adapt
from n2d3_core.datasets import read_dataset, read_with
from n2d3_core.datasets.layout import Example
from n2d3_core.evaluation import detection
from n2d3_core.evaluation.engine import Engine
from n2d3_core.evaluation.estimates import Statistic, bootstrap_gain
from n2d3_core.evaluation.precision import Matches
from n2d3_core.inference.models import open_network
from n2d3_core.media.paths import runs_folder
from n2d3_core.media.pictures import read_picture
from n2d3_core.progress import silent
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.scoring import Condition, predict

CPU = torch.device("cpu")
MINUTES = {"detr": 30, "segmenter": 20}
DETR_DAYS = 125
Row = dict[str, Any]


def adapted(
    model: Any, minutes: int, day: Sequence[Path], night: Sequence[Path], **options: Any
) -> tuple[Any, Row]:
    taken = []

    def counted(steps: Iterable[int], _: str) -> Iterator[int]:
        for step in steps:
            taken.append(step)
            yield step

    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("day", "night")]
        for folder, paths in zip(folders, (day, night), strict=True):
            folder.mkdir()
            for path in paths:
                (folder / path.name).symlink_to(path.resolve())
        options |= {"device": "cpu", "progress": counted}
        result = adapt(model, folders[0], folders[1], minutes, **options)
    return result, {"minutes": minutes, "steps": taken[-1]}


def compared(test: str, before: Statistic, after: Statistic, pictures: int) -> Row:
    gain, everyone = bootstrap_gain(before, after, pictures), torch.arange(pictures)
    scores = {"before": before(everyone), "after": after(everyone)}
    return {"test": test, "pictures": pictures, **scores, "gain": gain.value, "margin": gain.margin}


def detr(data: Path) -> Iterator[Row]:
    frames = read_dataset("bdd100k", data / "bdd100k")
    size = detection.HEIGHT, detection.WIDTH
    model, cost = adapted(
        detection.load_detr(), MINUTES["detr"], frames.train.day, frames.train.night, size=size
    )
    model.save_pretrained(runs_folder() / "adapt" / "detr")
    with patch.object(detection, "load_detr", lambda: model):
        ours = detection.Detector(frames.boxes, CPU)
    untouched = detection.Detector(frames.boxes, CPU)

    @torch.inference_mode()
    @cache
    def matches(path: Path) -> list[list[Matches]]:
        picture = read_picture(path)
        # The cache behind `queries` knows a network only by its name.
        found = untouched.queries(picture), ours.detect(picture).cpu()
        boxes = frames.boxes.get(path, ())
        return [detection.match_queries(queries, boxes, picture.shape) for queries in found]

    nights, days = frames.test.night, frames.test.day[:DETR_DAYS]
    for test, paths in {"night": nights, "night, other half": nights[1::2], "day": days}.items():
        before, after = map(ours.statistics, zip(*map(matches, paths), strict=True))
        for score in before if test == "night" else ["ap"]:
            name = test + score.removeprefix("ap").replace("_", ": ")
            yield compared(name, before[score], after[score], len(paths)) | cost


def segmenter(data: Path) -> Iterator[Row]:
    untouched = open_network("segment", run_dir("segment", "day_only"), CPU)
    streets = read_with(untouched.task.datasets, "bdd10k-small", data / "bdd10k-small")
    nights = read_dataset("bdd100k", data / "bdd100k").train.night
    model, cost = adapted(untouched, MINUTES["segmenter"], [e.path for e in streets.train], nights)

    def miou(network: TaskNetwork, examples: Sequence[Example]) -> Statistic:
        found = predict(network, {"test": Condition(examples)}, Engine(silent))
        metric = network.task.score
        return metric.statistics([metric.observe([case]) for _, case in found])["miou"]

    other_half = [example for example in streets.night if example.path not in streets.tuning]
    tests = {"night": streets.night, "night, other half": other_half, "day": streets.day}
    for test, examples in tests.items():
        yield compared(test, miou(untouched, examples), miou(model, examples), len(examples)) | cost


if __name__ == "__main__":
    logging.basicConfig()
    logging.getLogger("n2d3_core").setLevel(logging.INFO)
    for measure in detr, segmenter:
        if measure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            rows = []
            for row in measure(Path(sys.argv[1])):
                print(row, flush=True)
                rows.append(row)
            pd.DataFrame(rows).round(1).to_csv(
                tables_folder() / f"adapt_{measure.__name__}.csv", index=False
            )
