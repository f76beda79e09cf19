"""Measure a translator on every set that the model card reports, and write the card's tables.

    python benchmarks/scores.py DATA SEGMENTER [MODEL]

DATA holds bdd100k, bdd10k-small, gardens-point and webcams and, for pictures from other cameras,
any of lol, darkface-unlabelled and alderley-pair. MODEL is by default the shipped `long`.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from n2d3_book.tables import tables_folder
from n2d3_core import translate
from n2d3_core.datasets import read_dataset
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.scoring import CONTROLS, Scorer, applying
from n2d3_core.experiments.evaluating import open_segmenter
from n2d3_core.inference.pictures import enhancer, open_translator
from n2d3_core.media import atomic
from n2d3_core.media.paths import default_data_root
from n2d3_core.media.pictures import list_pictures, read_picture, resize_picture
from n2d3_core.ops.devices import pick_device
from n2d3_core.progress import bars

METRICS = {
    "bdd100k": ["inception", "dinov2", "clip", "objects", "detector", "ssim"],
    "bdd10k-small": ["miou"],
    "gardens-point": ["sift"],
    "webcams": ["webcam"],
}
OTHER_CAMERAS = (
    "darkface-unlabelled",
    "lol/eval15/low",
    "alderley-pair/FRAMESA",
    "gardens-point/night_right",
)


def score_sets(data: Path, segmenter: Path, model: str | None) -> None:
    device, tables = pick_device(), {}
    models = {"fast": "fast", model or "long": model}
    translated = {name: applying(open_translator(m, device), device) for name, m in models.items()}
    enhanced = {"enhance": applying(enhancer(), device)}
    for name, metrics in METRICS.items():
        dataset = read_dataset(name, data / name)
        scorer = Scorer(dataset, metrics, device, bars, open_segmenter(segmenter, device))
        seen = scorer.observe(CONTROLS | (enhanced if name == "webcams" else {}) | translated)
        parts = {name: dataset.test.night}
        if name == "bdd100k":  # Settings were chosen on every second frame, from the first.
            parts["bdd100k, tuning half"] = dataset.test.night[::2]
            parts["bdd100k, other half"] = dataset.test.night[1::2]
        for part, paths in parts.items():
            scores = scorer.score({label: {p: seen[label][p] for p in paths} for label in seen})
            print(part, reports.describe(scores), sep="\n")
            tables[part] = reports.to_json(scores)
    atomic.write_json(tables_folder() / "translator.json", tables)


def measure_cameras(data: Path, model: str | None) -> None:
    folders = {f"samples/{side}": default_data_root("samples") / side for side in ("day", "night")}
    folders |= {name: data / name for name in OTHER_CAMERAS if (data / name).is_dir()}
    rows = []
    for name, folder in folders.items():
        for index, path in enumerate(list_pictures(folder)):
            picture = read_picture(path)
            result = np.asarray(translate(picture, model))
            rows.append(
                {
                    "set": name,
                    "change": np.abs(result.astype(float) - picture).mean(),
                    "mean": result.mean(),
                    "burnt": 100 * (result.min(2) >= 250).mean(),
                    "sizes": size_difference(picture, model) if index % 4 == 0 else None,
                }
            )
    table = (
        pd.DataFrame(rows)
        .groupby("set", sort=False)
        .agg(
            **{
                "pictures": ("mean", "size"),
                "mean change": ("change", "mean"),
                "mean level": ("mean", "mean"),
                "darkest": ("mean", "min"),
                "most burnt, %": ("burnt", "max"),
                "256 px against 4,000": ("sizes", "mean"),
            }
        )
    )
    print(table.round(1).to_string())
    table.round(2).to_csv(tables_folder() / "cameras.csv")


def size_difference(picture: np.ndarray, model: str | None) -> float:
    """Between the results at 256 and at 4,000 pixels across, in levels of 255."""
    aspect = picture.shape[0] / picture.shape[1]
    small, large = (
        np.asarray(translate(resize_picture(picture, round(aspect * width), width), model))
        for width in (256, 4000)
    )
    return float(np.abs(resize_picture(large, *small.shape[:2]).astype(float) - small).mean())


if __name__ == "__main__":
    chosen = sys.argv[3] if len(sys.argv) > 3 else None
    measure_cameras(Path(sys.argv[1]), chosen)
    score_sets(Path(sys.argv[1]), Path(sys.argv[2]), chosen)
