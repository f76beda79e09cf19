"""The prior's constancy on LOL's pairs (Table 1), and what it adds to ResNet-18's time.

python benchmarks/prior.py data/lol "after training=runs/full" "day only=runs/day_only"
"""

import statistics
import sys
import time
from pathlib import Path

import pandas as pd
import torch

from n2d3_core.datasets.lol import read_pairs
from n2d3_core.evaluation.constancy import constancy
from n2d3_core.evaluation.cost import resnets
from n2d3_core.io.devices import move_to
from n2d3_core.io.paths import tables_folder
from n2d3_core.understanding.network import TaskNetwork
from n2d3_core.understanding.recipe import PriorRecipe
from n2d3_core.workflows.models import open_network

CPU = torch.device("cpu")


@torch.inference_mode()
def time_stems() -> pd.DataFrame:
    """Medians of 20 passes in float32, taken in turns so that a busy moment hits all alike."""
    networks, rows = {name: move_to(network, CPU) for name, network in resnets().items()}, {}
    for batch, side in ((1, 224), (8, 224), (32, 96)):
        pictures = torch.rand(batch, 3, side, side).contiguous(memory_format=torch.channels_last)
        times: dict[str, list[float]] = {name: [] for name in networks}
        for _ in range(20):
            for name, network in networks.items():
                began = time.perf_counter()
                network(pictures)
                times[name].append(time.perf_counter() - began)
        plain, *others = (statistics.median(seconds) for seconds in times.values())
        rows[f"{batch} at {side} px"] = {"ResNet-18, ms": 1000 * plain} | {
            f"{name}, % more": 100 * (seconds / plain - 1)
            for name, seconds in zip(list(times)[1:], others, strict=True)
        }
    return pd.DataFrame(rows).T.round(1)


def measure_constancy(lol: Path, named_models: list[str]) -> pd.DataFrame:
    networks = {"before training": TaskNetwork("classify", PriorRecipe(), "ab").eval()}
    for named in named_models:
        name, path = named.split("=", 1)
        networks[name] = open_network("classify", path, CPU)
    rows = {name: constancy(net, read_pairs(lol / "eval15")) for name, net in networks.items()}
    return pd.DataFrame(rows).T.round(4)


if __name__ == "__main__":
    tables = {
        "prior_time": time_stems(),
        "constancy": measure_constancy(Path(sys.argv[1]), sys.argv[2:]),
    }
    for label, table in tables.items():
        print(table.to_string())
        table.to_csv(tables_folder() / f"{label}.csv")
