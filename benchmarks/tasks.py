"""UniPrior's three tasks on real data: `full` for some minutes, and its controls.

    python benchmarks/tasks.py DATA [TASK...]

DATA holds bdd100k, bdd10k-small and fddb-small. The runs stay in runs/tasks/.
"""

import sys
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from networks import TRIALS, run_dir

from n2d3_book.tables import tables_folder
from n2d3_core import train
from n2d3_core.evaluation.confusion import class_iou

PARTS = ("day", "night", "night_other_half", "night_enhanced")


def measure(task: str, data: Path) -> None:
    trial, rows, details = TRIALS[task], [], list[dict[str, Any]]()
    given: dict[str, Any] = {"dataset": trial.dataset, "data_root": data / trial.dataset}
    budget: dict[str, Any] = {"minutes": trial.minutes}
    # The classifier's four methods are compared in ablations.ipynb, over seeds.
    for method in ("full", "day_only") if task == "classify" else ("full", "twins", "day_only"):
        run = train(
            task,
            **given,
            **budget,
            preset="fast",
            method=method,
            enhancer="fast",
            run_dir=run_dir(task, method),
        )
        metrics = run.metrics
        if task != "classify":
            budget = {"steps": metrics["steps"]}
        for part in PARTS:
            if (name := f"{part}_{trial.score}") in metrics:
                rows.append(
                    {"method": method, "steps": metrics["steps"], "test": part.replace("_", " ")}
                    | {"value": metrics[name], "margin": metrics["margins"][name]}
                )
                print(rows[-1], flush=True)
        if task == "segment":
            by_class = class_iou(torch.tensor(metrics["confusion"]["night"])).tolist()
            details.append({"method": method} | dict(zip(run.data.classes, by_class, strict=True)))
        by_light = metrics.get("ap50_by_light", {}).items()
        details += [{"method": method, "light": light, "ap50": ap} for light, ap in by_light]
    for name, table in ((task, rows), (f"{task}_details", details)):
        if table:
            pd.DataFrame(table).round(2).to_csv(tables_folder() / f"{name}.csv", index=False)


if __name__ == "__main__":
    for known in TRIALS:
        if known in sys.argv[2:] or not sys.argv[2:]:
            measure(known, Path(sys.argv[1]))
