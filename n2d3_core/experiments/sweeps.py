"""Many runs of one notebook, which resume where they stopped, and their table."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from n2d3_core.experiments.runs import Run
from n2d3_core.experiments.training import configure_run, listed
from n2d3_core.media import atomic
from n2d3_core.media.extras import import_extra
from n2d3_core.media.paths import project_folder
from n2d3_core.progress import Progress, silent
from n2d3_core.training.run_folder import RunFolder


class Variant(NamedTuple):
    """A row of a table: the notebook's parameters, run once for each seed."""

    table: str
    name: str
    parameters: Mapping[str, Any]
    seeds: int = 1


def run_sweep(
    task: str | None,
    variants: Sequence[Variant],
    shared: Mapping[str, Any],
    folder: Path,
    progress: Progress = silent,
) -> pd.DataFrame:
    """One row for each run, with the numbers in its `metrics.json`. Kept as `folder/table.csv`.

    Without a `task`, these are translators. Equal variants share their runs.
    """
    rows = []
    for row, _ in finished_runs(task, variants, shared, folder, progress):
        rows.append(row)
        table = pd.DataFrame(rows)
        atomic.write_bytes(folder / "table.csv", table.round(3).to_csv(index=False).encode())
    return table


def finished_runs(
    task: str | None,
    variants: Sequence[Variant],
    shared: Mapping[str, Any],
    folder: Path,
    progress: Progress = silent,
) -> Iterator[tuple[dict[str, Any], Run[Any, Any]]]:
    """Each row of `run_sweep` with its run, for a caller who measures more."""
    notebook = task or "train"
    runs = [(variant, seed) for variant in variants for seed in range(variant.seeds)]
    for variant, seed in progress(runs, "runs"):
        given = {**shared, **variant.parameters, "seed": seed}
        given = {name: value for name, value in given.items() if value is not None}
        losses = listed(given.pop("losses", None))
        given = json.loads(json.dumps(given, default=str))
        run = configure_run(task, losses=losses, **given)
        # By the whole record, so that a changed preset, data set or loss is run again.
        scoring = {name: given.get(name) for name in ("scored_pictures", "scores", "enhancer")}
        scoring |= {name: given[name] for name in ("test_dataset", "test_root") if name in given}
        run.folder = RunFolder.named_after(folder, notebook, run.record | scoring, run.code)
        is_scored = run.metrics.get("held_out") == run.held_out
        if is_scored or not all(isinstance(loss, str) for loss in losses):
            run.train()  # papermill can pass on no objects.
        else:
            _execute(notebook, run, given | {"losses": losses})
        numbers = {name: x for name, x in run.metrics.items() if isinstance(x, int | float)}
        yield {"table": variant.table, "variant": variant.name, "seed": seed, **numbers}, run


def _execute(notebook: str, run: Run[Any, Any], parameters: dict[str, Any]) -> None:
    run.folder.path.mkdir(parents=True, exist_ok=True)
    import_extra("papermill", "notebooks").execute_notebook(
        project_folder() / "notebooks" / f"{notebook}.ipynb",
        run.folder.path / "out.ipynb",
        parameters | {"run_dir": str(run.folder.path)},
        progress_bar=False,
    )
