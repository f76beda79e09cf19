"""One table of text, numbers and estimates, as Markdown, CSV or LaTeX."""

import csv
import io
from collections.abc import Mapping
from typing import Literal, get_args

from n2d3_core.errors import SettingsError, suggest
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.reports import cells_of, markdown_table

TableFormat = Literal["markdown", "csv", "latex"]
Rows = Mapping[str, Mapping[str, object]]
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {"[": "{[}", "*": "{*}"}  # At the start of a row, the line break before would take these.
)


def write_table(rows: Rows, format: TableFormat) -> str:
    if format not in (known := get_args(TableFormat)):
        raise SettingsError(f"format cannot be {format!r}. {suggest(format, known)}")
    return {"markdown": markdown_table, "csv": _csv, "latex": _latex}[format](rows)


def _csv(rows: Rows) -> str:
    """Unrounded, with each margin in a column of its own."""
    records = []
    for name, row in rows.items():
        records.append(record := dict[str, object](run=name))
        for column, cell in row.items():
            if isinstance(cell, Estimate):
                record |= {column: cell.value, f"{column}_margin": cell.margin}
            else:
                record[column] = cell
    columns = dict.fromkeys(column for record in records for column in record)
    lines = [columns, *([record.get(column) for column in columns] for record in records)]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [no_formula(cell) if isinstance(cell, str) else cell for cell in line] for line in lines
    )
    return text.getvalue().rstrip("\n")


def _latex(rows: Rows) -> str:
    """For the booktabs package."""
    cells = cells_of(rows)
    head, *body = (" & ".join(cell.translate(_LATEX) for cell in line) + r" \\" for line in cells)
    begin = rf"\begin{{tabular}}{{l{'r' * (len(cells[0]) - 1)}}}"
    return "\n".join(
        [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    )


def no_formula(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
