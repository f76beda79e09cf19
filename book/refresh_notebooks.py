"""Rerun the named notebooks, or all, through papermill, and store their outputs.

The README's table of results is written afresh too.
"""

import os
import shutil
import sys
from pathlib import Path

import nbformat
import papermill

from n2d3_book.headlines import with_headlines

ROOT = Path(__file__).resolve().parents[1]
_WIDGET = "application/vnd.jupyter.widget-view+json"


def refresh(path: Path) -> None:
    """Only the outputs are taken over: no timings, and no widgets, which die with their kernel."""
    notebook = nbformat.read(path, as_version=4)
    run = papermill.execute_notebook(path, None, progress_bar=False, cwd=ROOT)
    for cell, done in zip(notebook.cells, run.cells, strict=True):
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = done.execution_count, done.outputs
            for output in cell.outputs:
                output.get("data", {}).pop(_WIDGET, None)
            if "remove-output" in cell.metadata.get("tags", ()):  # Progress bars.
                cell.outputs = [output for output in cell.outputs if output.get("name") == "stderr"]
    nbformat.write(notebook, path)


if __name__ == "__main__":
    readme = ROOT / "README.md"
    readme.write_text(with_headlines(readme.read_text(encoding="utf-8")), encoding="utf-8")
    paths = [Path(name).resolve() for name in sys.argv[1:]]
    # Emptied, so that training starts afresh; inside the project, so that its path is shown short.
    runs = ROOT / "runs" / "book-scratch"
    shutil.rmtree(runs, ignore_errors=True)
    os.environ["N2D3_RUNS"] = str(runs)
    for path in paths or sorted((ROOT / "notebooks").glob("*.ipynb")):
        if not path.name.startswith("out"):
            print(path.name, flush=True)
            refresh(path)
