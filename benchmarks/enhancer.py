"""The enhancer's scores, the supplement's Tables 2 to 4, and its speed beside CoLIE's.

    python benchmarks/enhancer.py scores DATA CLASSIFIER [SIDE [FRAMES [FAST_FRAMES]]]
    python benchmarks/enhancer.py speed

DATA holds lol and bdd100k. The supplement's variants are fitted at SIDE (the paper's is 256), and
put in front of the classifier on FRAMES night frames; `fast` on FAST_FRAMES.
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from speed import best_seconds
from torch import Tensor

from n2d3_core import enhance
from n2d3_core.datasets import CLASSIFICATION, read_with
from n2d3_core.datasets.layout import LabelledSet, spread
from n2d3_core.datasets.lol import read_pairs
from n2d3_core.enhancement.enhancer import Adaptation, enhance_pictures
from n2d3_core.enhancement.recipe import choose_recipe
from n2d3_core.enhancement.reference import PlainNetwork
from n2d3_core.evaluation.predictions import Tester
from n2d3_core.evaluation.restoration import plain_control, score_pairs
from n2d3_core.io.devices import has_fast_bfloat16, pick_device
from n2d3_core.io.paths import default_data_root, tables_folder
from n2d3_core.io.pictures import read_picture, resize_picture
from n2d3_core.io.tensors import to_tensor
from n2d3_core.workflows.ablations import ENHANCER
from n2d3_core.workflows.labelling import open_classifier

DEVICE = pick_device()
Method = Callable[[Tensor], Tensor]


def method(preset: str, **changes: object) -> Method:
    return partial(enhance_pictures, recipe=choose_recipe(preset, changes))


def scores(
    data_root: str,
    classifier: str,
    side: str = "256",
    frames: str = "10000",
    fast_frames: str = "10000",
) -> None:
    root, tester = (
        Path(data_root),
        Tester(open_classifier(classifier, DEVICE), bfloat16=has_fast_bfloat16(DEVICE)),
    )
    data = replace(read_with(CLASSIFICATION, "bdd100k", root / "bdd100k"), day=[], tuning=())

    def on_frames(count: str) -> LabelledSet:
        chosen = set(spread(sorted({example.path for example in data.night}), int(count)))
        return replace(data, night=[example for example in data.night if example.path in chosen])

    whole, part = on_frames(fast_frames), on_frames(frames)

    controls: dict[str, Method] = {"no enhancer": torch.clone, "plain control": plain_control}
    ours = controls | {"fast, zero steps": method("fast", steps=0), "fast": method("fast")}
    runs = [("fast", name, work, whole) for name, work in ours.items()]
    zero_steps = {"paper, zero steps": method("paper", side=side, steps=0)}
    runs += [("controls", name, work, part) for name, work in (controls | zero_steps).items()]
    runs += [
        (v.table, v.name, method(**{"preset": "paper", "side": side, **v.parameters}), part)
        for v in ENHANCER
    ]
    rows = []
    for table, name, work, boxes in runs:
        restored, found = (
            score_pairs(work, read_pairs(root / "lol" / "eval15")),
            tester.score(boxes, work),
        )
        rows.append(
            {"table": table, "variant": name, "boxes": len(boxes.night)}
            | {score: estimate.value for score, estimate in restored.items()}
            | {
                "night_balanced_accuracy": found["night_enhanced_balanced_accuracy"],
                "gain": found["enhancer_gain_balanced_accuracy"],
                "gain_margin": found["margins"]["enhancer_gain_balanced_accuracy"],
            }
        )
        print(rows[-1], flush=True)
        pd.DataFrame(rows).round(3).to_csv(tables_folder() / "enhancer.csv", index=False)


def speed() -> None:
    photo = read_picture(default_data_root("samples") / "night" / "yokohama_negx.jpg") // 3
    small, large = (to_tensor(resize_picture(photo, *size)) for size in ((400, 600), (3000, 4000)))

    plain = Adaptation(small, choose_recipe("colie", {}), PlainNetwork)
    baseline = best_seconds(lambda: plain.fit().result(), 1)
    rows = {"CoLIE, 100 steps, plain form": baseline} | {
        preset: best_seconds(partial(enhance, small, preset, "cpu"), 4)
        for preset in ("paper", "fast")
    }
    table = pd.DataFrame({"ms": rows}) * 1000
    table["times CoLIE's speed"] = 1000 * baseline / table["ms"]
    table.loc["fast, 4000 × 3000", "ms"] = 1000 * best_seconds(
        partial(enhance, large, "fast", "cpu"), 2
    )
    print(table.round(1).to_string())


if __name__ == "__main__":
    if sys.argv[1] == "speed":
        speed()
    else:
        scores(*sys.argv[2:])
