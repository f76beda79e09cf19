"""What `adapt` gains on real nights and loses by day, with paired intervals.

    python benchmarks/adapt.py DATA [detr] [segmenter]

DATA holds bdd100k and bdd10k-small. `adapt` sees only their train pictures, and no labels.
"""

import logging
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import pandas as pd
import torch

from n2d3_book.tables import tables_folder
from n2d3_core import adapt, train
from n2d3_core.datasets import read_dataset
from n2d3_core.datasets.layout import Example, spread
from n2d3_core.evaluation import detection
from n2d3_core.evaluation.engine import Engine
from n2d3_core.evaluation.estimates import Statistic, bootstrap_gain
from n2d3_core.inference.models import open_network
from n2d3_core.media.paths import runs_folder
from n2d3_core.media.pictures import read_picture
from n2d3_core.progress import silent
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.scoring import Condition, predict

CPU = torch.device("cpu")
STEPS = {"detr": 110, "segmenter": 150}
DETR_DAYS = 30
Row = dict[str, Any]


def adapted(
    model: Any, steps: int, day: Sequence[Path], night: Sequence[Path], **options: Any
) -> tuple[Any, Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in ("day", "night")]
        for folder, paths in zip(folders, (day, night), strict=True):
            folder.mkdir()
            for path in paths:
                (folder / path.name).symlink_to(path.resolve())
        began = time.process_time()
        result = adapt(model, folders[0], folders[1], steps=steps, device="cpu", **options)
    return result, {"steps": steps, "CPU minutes": (time.process_time() - began) / 60}


def compared(test: str, before: Statistic, after: Statistic, pictures: int) -> Row:
    gain, everyone = bootstrap_gain(before, after, pictures), torch.arange(pictures)
    scores = {"before": before(everyone), "after": after(everyone)}
    return {"test": test, "pictures": pictures, **scores, "gain": gain.value, "margin": gain.margin}


def detr(data: Path) -> Iterator[Row]:
    frames = read_dataset("bdd100k", data / "bdd100k")
    size = detection.HEIGHT, detection.WIDTH
    model, cost = adapted(
        detection.load_detr(), STEPS["detr"], frames.train.day, frames.train.night, size=size
    )
    model.save_pretrained(runs_folder() / "adapt" / "detr")
    with patch.object(detection, "load_detr", lambda: model):
        ours = detection.Detector(frames.boxes, CPU)
    untouched = detection.Detector(frames.boxes, CPU)

    @torch.inference_mode()
    def average_precision(detector: detection.Detector, paths: Sequence[Path]) -> Statistic:
        # Not `observe`, whose cache knows a network only by its name.
        matches = [
            detection.match_queries(
                detector.detect(picture), frames.boxes.get(path, ()), picture.shape
            )
            for path, picture in zip(paths, map(read_picture, paths), strict=True)
        ]
        return detector.statistics(matches)["ap"]

    tests = {"night": frames.test.night[::3], "day": spread(frames.test.day, DETR_DAYS)}
    for test, paths in tests.items():
        before, after = (average_precision(detector, paths) for detector in (untouched, ours))
        yield compared(test, before, after, len(paths)) | cost


def segmenter(data: Path) -> Iterator[Row]:
    run = train(
        "segment",
        dataset="bdd10k-small",
        data_root=data / "bdd10k-small",
        preset="fast",
        method="day_only",
        steps=300,
        run_dir=runs_folder() / "adapt" / "day-only",
    )
    untouched, streets = open_network("segment", run.folder.model, CPU), run.data
    nights = read_dataset("bdd100k", data / "bdd100k").train.night
    model, cost = adapted(untouched, STEPS["segmenter"], [e.path for e in streets.train], nights)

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
