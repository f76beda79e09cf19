"""Translation against enhancement against UniPrior, on the same nights and tasks.

python benchmarks/compare.py data   # After tasks.py, whose networks it scores.
"""

import sys
from pathlib import Path

import pandas as pd
from networks import TRIALS, run_dir, score_behind, untuned_nights

from n2d3_book.comparing import FRONT_ENDS
from n2d3_book.tables import tables_folder

TASKS = ("classify", "segment")
NETWORKS = {"day_only": "day only", "full": "UniPrior"}

if __name__ == "__main__":
    rows = []
    for task in TASKS:
        nights = untuned_nights(task, Path(sys.argv[1]) / TRIALS[task].dataset)
        for method, network in NETWORKS.items():
            for name, front in FRONT_ENDS.items():
                score, gain = score_behind(front, task, run_dir(task, method), nights)
                rows.append(
                    {"score": TRIALS[task].label, "network": network, "input": name}
                    | score._asdict()
                    | {"gain": gain.value, "gain_margin": gain.margin}
                )
                print(rows[-1], flush=True)
    pd.DataFrame(rows).round(2).to_csv(tables_folder() / "compare.csv", index=False)
