"""Scores, and the measured tables that are committed with the book."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from IPython.display import Markdown, display

from n2d3_book import plots, seeds
from n2d3_book.page.displays import show, show_table
from n2d3_book.tables import tables_folder
from n2d3_core.evaluation import reports
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.scoring import Scores


def show_scores(scores: Scores | Mapping[str, Any]) -> None:
    """Display scores, or a translator's `metrics`, with their controls and protocol."""
    scores = scores if isinstance(scores, Scores) else reports.from_json(scores)
    for message in scores.unreadable:
        print(f"Left out: {message}")
    display(Markdown(reports.describe(scores)))


def stored_table(name: str) -> pd.DataFrame:
    """Measured results that are committed with the book."""
    return pd.read_csv(tables_folder() / f"{name}.csv", dtype={"variant": str})


def show_stored(name: str) -> None:
    """Display a stored table whose first column names its rows."""
    table = stored_table(name)
    show_table(table.set_index(table.columns[0]).to_dict("index"))


def show_stored_scores(name: str, part: str, *chosen: str) -> None:
    """Display the `chosen` scores of a stored table, or all of them."""
    scores = reports.from_json(json.loads((tables_folder() / f"{name}.json").read_bytes())[part])
    names = chosen or tuple(scores.protocol)
    rows = {method: {n: row[n] for n in names} for method, row in scores.rows.items()}
    show_scores(replace(scores, rows=rows, protocol={n: scores.protocol[n] for n in names}))


def show_seeds(runs: pd.DataFrame, scores: Sequence[str], baseline: str, caption: str) -> None:
    """Display a sweep's runs, their means and spreads, and what differs from `baseline`."""
    show(plots.seed_spread(runs, scores), f"{caption} A dot is one run, and a bar is the mean.")
    show_table(seeds.summarise(runs, scores))
    if (runs["variant"].value_counts() > 1).sum() < 2:
        display(Markdown("Paired intervals need two variants with several seeds each."))
        return
    display(Markdown(f"Paired differences from *{baseline}*, with 95% intervals:"))
    show_table(seeds.differences(runs, scores, baseline))


def show_estimates(table: pd.DataFrame, rows: str, columns: str) -> None:
    """Display a stored table's `value` ± `margin`, laid out by two of its other columns."""
    cells: dict[str, dict[str, object]] = {}
    for record in table.to_dict("records"):
        estimate = Estimate(record["value"], record["margin"])
        cells.setdefault(record[rows], {})[record[columns]] = estimate
    show_table(cells)
