"""The networks that benchmarks/tasks.py trained, on a part of their held-out nights."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from n2d3_core.datasets import read_with
from n2d3_core.datasets.layout import LabelledSet, spread
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.inference.models import open_network
from n2d3_core.media.paths import runs_folder
from n2d3_core.ops.devices import has_fast_bfloat16, pick_device
from n2d3_core.understanding.scoring import score_network
from n2d3_core.understanding.tasks import find_task


class Trial(NamedTuple):
    dataset: str
    score: str
    label: str
    minutes: int


TRIALS: dict[str, Trial] = {
    "classify": Trial("bdd100k", "balanced_accuracy", "balanced accuracy", 10),
    "segment": Trial("bdd10k-small", "miou", "mIoU", 5),
    "detect_faces": Trial("fddb-small", "ap50", "face AP", 5),
}


def run_dir(task: str, method: str) -> Path:
    return runs_folder() / "tasks" / f"{task}-{method}"


def untuned_nights(task: str, root: Path, most: int = 10_000) -> LabelledSet:
    """At most that many night pictures, none tuned on, of the data set that `root` is named for."""
    whole = read_with(find_task(task).datasets, root.name, root)
    chosen = set(spread(sorted({e.path for e in whole.night} - set(whole.tuning)), most))
    return replace(whole, day=[], night=[e for e in whole.night if e.path in chosen], tuning=())


def score_behind(
    front: Callable[[Tensor], Tensor], task: str, model: Path, nights: LabelledSet
) -> tuple[Estimate, Estimate]:
    """The score with `front` before the network, and its paired gain over the night as it is."""
    device, name = pick_device(), TRIALS[task].score
    network = open_network(task, model, device)
    found = score_network(network, nights, front, bfloat16=has_fast_bfloat16(device), lights=())
    score, gain = (
        Estimate(found[key], found["margins"][key])
        for key in (f"night_enhanced_{name}", f"enhancer_gain_{name}")
    )
    return score, gain
