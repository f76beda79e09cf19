"""UniPrior's ablation over six seeds, for the classifier and the segmenter.

    python benchmarks/ablations.py DATA

DATA holds bdd100k and bdd10k-small. That is 108 runs, which stay in runs/ablations/ and resume.
"""

import sys
from pathlib import Path

from networks import TRIALS

from n2d3_book.tables import tables_folder
from n2d3_core.experiments.ablations import UNIPRIOR
from n2d3_core.experiments.sweeps import run_sweep
from n2d3_core.media.paths import runs_folder
from n2d3_core.progress import bars

STUDIES = {"uniprior": ("classify", 800), "segmentation": ("segment", 1000)}
VARIANTS = [variant._replace(seeds=6) for variant in UNIPRIOR if variant.table != "alpha"]

if __name__ == "__main__":
    for name, (task, steps) in STUDIES.items():
        dataset = TRIALS[task].dataset
        shared: dict[str, object] = {
            "dataset": dataset,
            "data_root": Path(sys.argv[1], dataset).resolve(),
        }
        shared |= {"preset": "fast", "steps": steps}
        table = run_sweep(task, VARIANTS, shared, runs_folder() / "ablations" / name, bars)
        table.round(3).to_csv(tables_folder() / f"{name}.csv", index=False)
