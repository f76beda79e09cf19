"""Many papermill runs of one notebook, which resume where they stopped, and their table."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from n2d3_core.experiments.observer import Observer
from n2d3_core.experiments.plans import Plan
from n2d3_core.experiments.translator_plan import TranslatorPlan
from n2d3_core.media import atomic
from n2d3_core.media.extras import import_extra
from n2d3_core.media.paths import project_folder
from n2d3_core.training.run_folder import RunFolder


class Variant(NamedTuple):
    """A row of a table: the notebook's parameters, run once for each seed."""

    table: str
    name: str
    parameters: Mapping[str, Any]
    seeds: int = 1


def run_sweep(
    notebook: str,
    plan: Callable[..., Plan],
    variants: Sequence[Variant],
    shared: Mapping[str, Any],
    folder: Path,
    observer: Observer | None = None,
) -> pd.DataFrame:
    """One row for each run, with the numbers in its `metrics.json`. Kept as `folder/table.csv`.

    `plan` is what the notebook makes of its parameters. Equal variants share their runs.
    """
    papermill = import_extra("papermill", "notebooks")
    runs = [(variant, seed) for variant in variants for seed in range(variant.seeds)]
    rows = []
    for variant, seed in (observer or Observer()).track(runs, "runs"):
        given = {**shared, **variant.parameters, "seed": seed}
        given = {name: value for name, value in given.items() if value is not None}
        given = json.loads(json.dumps(given, default=str))
        # By the whole recipe and the data's digest, so that a changed preset is run again.
        scoring = {name: given.get(name) for name in ("scored_pictures", "scores", "enhancer")}
        scoring |= {name: given[name] for name in ("test_dataset", "test_root") if name in given}
        planned = plan(**given)
        named = RunFolder.named_after(notebook, planned.config | scoring)
        run = RunFolder(folder / named.path.name)
        if not _is_scored(run, planned):
            run.path.mkdir(parents=True, exist_ok=True)
            papermill.execute_notebook(
                project_folder() / "notebooks" / f"{notebook}.ipynb",
                run.path / "out.ipynb",
                given | {"run_dir": str(run.path)},
                progress_bar=False,
            )
        metrics = json.loads(run.metrics.read_bytes())
        numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
        rows.append({"table": variant.table, "variant": variant.name, "seed": seed, **numbers})
        table = pd.DataFrame(rows)
        atomic.write_bytes(folder / "table.csv", table.round(3).to_csv(index=False).encode())
    return table


def _is_scored(run: RunFolder, plan: Plan) -> bool:
    """Other Inception weights name no other folder: its run is only scored again."""
    if run.metrics.exists() and isinstance(plan, TranslatorPlan):
        return bool(json.loads(run.metrics.read_bytes()).get("held_out") == plan.held_out)
    return run.metrics.exists()
