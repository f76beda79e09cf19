"""Which input suits a model that was trained by day? Writes the table behind "which to use when".

    python benchmarks/front_ends.py DATA [--translator MODEL] [--segmenter MODEL]... [--limit N]

DATA holds bdd100k and bdd10k-small. The detector is the one of `n2d3 evaluate --scores detector`,
whose cache it shares. The segmenter is by default the day-only one of tasks.py.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cyclopts
import numpy as np
import pandas as pd
import torch
from networks import run_dir

from n2d3_book.tables import tables_folder
from n2d3_core import evaluate_model
from n2d3_core.datasets.bdd100k import find_labels
from n2d3_core.datasets.labelled_nights import read_annotations
from n2d3_core.evaluation import detection
from n2d3_core.evaluation.advice import ModelScores
from n2d3_core.inference import pictures
from n2d3_core.ops.boxes import sides_of
from n2d3_core.ops.devices import pick_device
from n2d3_core.progress import bars


def detr_options(bdd100k: Path) -> dict[str, Any]:
    """Each of DETR's queries is a detection of each of three classes."""
    network = detection.Detector({}, pick_device())

    def detr(picture: np.ndarray) -> tuple[torch.Tensor, ...]:
        corners, scores = network.queries(picture).split([4, len(detection.CLASSES)], 1)
        boxes = corners * sides_of(picture.shape)
        labels = torch.arange(scores.shape[1]).repeat_interleave(len(boxes))
        return boxes.repeat(scores.shape[1], 1), scores.T.flatten(), labels

    labelled = set((read_annotations(bdd100k, partial=True).names or {}).values())
    merged = {old: new for new, (olds, _) in detection.CLASSES.items() for old in olds}
    return {
        "model": detr,
        "takes": "array",
        "labels": find_labels(bdd100k, "val"),
        "classes": list(detection.CLASSES),
        "rename": {old: new for old, new in merged.items() if old in labelled},
        "ignore": labelled - merged.keys(),
        "smallest_side": detection.SMALLEST_SIDE,
        "decide_by": "ap50",
    }


def by_part(score: Callable[..., ModelScores], root: Path) -> Iterator[tuple[str, ModelScores]]:
    """Settings were chosen on every second night, from the first."""
    nights = list(read_annotations(root, partial=True).truth)
    for part, paths in {"all": nights, "other half": nights[1::2]}.items():
        with tempfile.TemporaryDirectory() as folder:
            for path in paths:
                (Path(folder) / path.name).symlink_to(path)
            yield part, score(nights=folder, partial=True)


def main(
    data: Path,
    *,
    translator: Path | None = None,
    segmenter: Sequence[Path] = (run_dir("segment", "day_only"),),
    limit: int | None = None,
    output: Path | None = None,
) -> None:
    front_ends: dict[str, Any] = {
        "gamma 0.45": lambda night: night**0.45,
        "enhanced": pictures.enhancer(),
        "translated": pictures.translator(translator),
    }
    streets = data / "bdd10k-small" / "test_night"
    models: dict[str, tuple[Path, dict[str, Any]]] = {
        p.name: (streets, {"model": p, "labels": streets / "masks"}) for p in segmenter
    }
    models[detection.DETR] = data / "bdd100k", detr_options(data / "bdd100k")
    rows = []
    for name, (root, options) in models.items():
        score = partial(
            evaluate_model, **options, front_ends=front_ends, limit=limit, progress=bars
        )
        for part, scores in by_part(score, root):
            print(f"\n{name}, {part}\n\n{scores}", flush=True)
            for label, row in scores.rows.items():
                gain, margin = scores.gains.get(label, {}).get(scores.score, (None, None))
                rows.append(
                    {"model": name, "nights": part, "score": scores.score, "input": label}
                    | row[scores.score]._asdict()
                    | {"gain": gain, "gain_margin": margin, "advised": label == scores.best}
                )
    pd.DataFrame(rows).round(2).to_csv(output or tables_folder() / "front_ends.csv", index=False)


if __name__ == "__main__":
    cyclopts.run(main)
