"""Scores as text: a Markdown table, with the protocol of each column below it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.scoring import Scores

_DECIMALS = {
    "lpips": 3,
    "ssim": 3,
    "mse": 3,
    "psnr": 2,
    "psnr_matched": 2,
    "fd_dinov2": 0,
    "clip": 0,
    "webcam_lpips": 3,
}


def cells_of(rows: Mapping[str, Mapping[str, object]]) -> list[list[str]]:
    """The heading, then each row. `rows[row][column]`: text, a number, or an `Estimate`."""
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    lines = [[name, *(_cell(row.get(c, ""), c) for c in columns)] for name, row in rows.items()]
    return [["", *columns], *lines]


def markdown_table(rows: Mapping[str, Mapping[str, object]]) -> str:
    lines = [[c.replace("|", "\\|").replace("<", "&lt;") for c in line] for line in cells_of(rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    return "\n".join(_line(line, widths) for line in lines)


def describe(scores: Scores) -> str:
    notes = [f"- {score}: {protocol}" for score, protocol in scores.protocol.items()]
    notes += [f"- No {name} score. {reason}" for name, reason in scores.not_scored.items()]
    table = [markdown_table(scores.rows), "± is a 95% bootstrap interval over pictures."]
    return "\n\n".join([*(table if scores.protocol else []), "\n".join(notes)])


def to_json(scores: Scores) -> dict[str, Any]:
    return asdict(scores) | {"rows": estimates_to_json(scores.rows)}


def estimates_to_json(rows: Mapping[str, Mapping[str, Estimate]]) -> dict[str, Any]:
    return {
        label: {score: estimate._asdict() for score, estimate in row.items()}
        for label, row in rows.items()
    }


def from_json(stored: Mapping[str, Any]) -> Scores:
    rows = {
        label: {score: Estimate(**estimate) for score, estimate in row.items()}
        for label, row in stored["rows"].items()
    }
    return Scores(rows, stored["protocol"], stored["not_scored"], stored["unreadable"])


def _cell(value: object, column: str) -> str:
    decimals = _DECIMALS.get(column.lower().rpartition(" ")[2], 1)
    if isinstance(value, Estimate):
        return f"{value.value:.{decimals}f} ± {value.margin:.{decimals}f}"
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.{decimals}f}"
    return str(value)


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = [cell.rjust(width) for cell, width in zip(cells[1:], widths[1:], strict=True)]
    return "| " + " | ".join([cells[0].ljust(widths[0]), *padded]) + " |"
