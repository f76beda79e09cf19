"""Training runs side by side: the settings that differ, their scores, and their loss curves."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from n2d3_core.errors import SettingsError, TrainingError
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.table_formats import TableFormat, write_table
from n2d3_core.media.migrations import migrated
from n2d3_core.media.paths import AnyPath
from n2d3_core.training.run_folder import RunFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_BOOKKEEPING = ("format_version", "code", "extended")


@dataclass(frozen=True)
class Comparison:
    """Each attribute is a dictionary by the runs' names. Print it for the table and its notes.

    Attributes:
        settings: Those that differ between the runs.
        scores: Steps and seconds, and each score with the `margin` of its 95% interval.
        folders: The run folders.
        notes: A list of what a reader of the table must know.
    """

    settings: dict[str, dict[str, Any]]
    scores: dict[str, dict[str, Estimate | float]]
    folders: dict[str, RunFolder]
    notes: list[str]

    def table(self, format: TableFormat = "markdown") -> str:
        """A row for each run, as `markdown`, `csv` or `latex`."""
        rows = {
            run: {name: _shown(value) for name, value in settings.items()} | self.scores[run]
            for run, settings in self.settings.items()
        }
        return write_table(rows, format)

    def curves(self) -> "Figure":
        """A panel for each loss, with a line for each run."""
        from n2d3_core.training.curves import compared_curves

        logs = {run: f.read_log() for run, f in self.folders.items() if f.log.exists()}
        if not any(logs.values()):
            raise TrainingError("None of these runs has logged a step yet.")
        return compared_curves(logs)

    def __str__(self) -> str:
        return "\n\n".join([self.table(), "\n".join(f"- {note}" for note in self.notes)]).strip()

    def _repr_markdown_(self) -> str:
        return str(self).replace("<", "&lt;")


def compare(*runs: AnyPath) -> Comparison:
    """Compare training runs, finished or not, by their folders.

    Returns:
        A comparison with a `table()` of the settings that differ and the scores, and `curves()`.
    """
    folders = _named(runs)
    configs = {run: _config(folder) for run, folder in folders.items()}
    metrics = {run: _metrics(folder) for run, folder in folders.items()}
    differing = [
        name
        for name in dict.fromkeys(name for config in configs.values() for name in config)
        if name not in _BOOKKEEPING
        and len({json.dumps(c.get(name), sort_keys=True) for c in configs.values()}) > 1
    ]
    settings = {run: {name: c.get(name) for name in differing} for run, c in configs.items()}
    scores = {run: _scores(found) for run, found in metrics.items()}
    return Comparison(settings, scores, folders, _notes(configs, metrics, scores))


def _named(runs: Sequence[AnyPath]) -> dict[str, RunFolder]:
    """By as much of their paths as tells them apart."""
    paths = list(dict.fromkeys(Path(run).expanduser().resolve() for run in runs))
    if not paths:
        raise SettingsError("Name at least one run folder.")
    shared = os.path.commonpath([path.parent for path in paths])
    return {path.relative_to(shared).as_posix(): RunFolder(path) for path in paths}


def _config(folder: RunFolder) -> dict[str, Any]:
    if not folder.path.is_dir() or (stored := folder.stored_settings()) is None:
        raise SettingsError(f"{folder.path} is not a run folder: it has no config.json.")
    return migrated(stored)


def _metrics(folder: RunFolder) -> dict[str, Any]:
    try:
        return dict(json.loads(folder.metrics.read_bytes())) if folder.metrics.exists() else {}
    except (ValueError, TypeError) as error:
        raise TrainingError(f"{folder.metrics} is damaged: {error}") from error


def _scores(metrics: Mapping[str, Any]) -> dict[str, Estimate | float]:
    """A translator keeps its intervals in `rows`, and a task's network in `margins`."""
    effort = {f"trained {name}": metrics[name] for name in ("steps", "seconds") if name in metrics}
    if "rows" in metrics:
        return effort | reports.from_json(metrics).rows["translated"]
    margins = metrics.get("margins", {})
    return effort | {name: Estimate(metrics[name], margin) for name, margin in margins.items()}


def _notes(
    configs: Mapping[str, Mapping[str, Any]],
    metrics: Mapping[str, Mapping[str, Any]],
    scores: Mapping[str, Mapping[str, object]],
) -> list[str]:
    scored = [run for run, row in scores.items() if Estimate in map(type, row.values())]
    notes = []
    for run, found in metrics.items():
        if not found:
            notes.append(f"{run} has not finished, so it has no scores.")
        elif run not in scored:
            reason = next(iter(found.get("not_scored", {}).values()), "")
            notes.append(f"{run} has no scores. {reason}".strip())
    if len({metrics[run].get("held_out") for run in scored}) > 1:
        notes.append(
            "The runs were not all scored on the same pictures in the same way: compare `held_out` "
            "in their metrics.json."
        )
    if len({json.dumps(config.get("code"), sort_keys=True) for config in configs.values()}) > 1:
        notes.append("The runs do not all record the same code for their steps and losses.")
    protocols = (item for run in scored for item in metrics[run].get("protocol", {}).items())
    notes += dict.fromkeys(f"{name}: {text}" for name, text in protocols if name != "margins")
    if scored:
        notes.append(
            "± is a 95% bootstrap interval over pictures. It leaves out the spread between seeds."
        )
    return notes


def _shown(setting: object) -> str:
    """As text, so that a learning rate of 0.0002 is not rounded like a score."""
    return "" if setting is None else str(setting)
