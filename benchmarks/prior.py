"""The prior's constancy on LOL's pairs (Table 1).

python benchmarks/prior.py data/lol "after training=runs/full" "day only=runs/day_only"
"""

import sys
from pathlib import Path

import pandas as pd
import torch

from n2d3_book.constancy import constancy
from n2d3_book.lol import read_pairs
from n2d3_book.tables import tables_folder
from n2d3_core.inference.models import open_network
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.network import TaskNetwork

CPU = torch.device("cpu")


def measure_constancy(lol: Path, named_models: list[str]) -> pd.DataFrame:
    networks = {"before training": TaskNetwork("classify", UniPriorConfig(), "ab").eval()}
    for named in named_models:
        name, path = named.split("=", 1)
        networks[name] = open_network("classify", path, CPU)
    rows = {name: constancy(net, read_pairs(lol / "eval15")) for name, net in networks.items()}
    return pd.DataFrame(rows).T.round(4)


if __name__ == "__main__":
    table = measure_constancy(Path(sys.argv[1]), sys.argv[2:])
    print(table.to_string())
    table.to_csv(tables_folder() / "constancy.csv")
