"""Rerun the named notebooks, or all, and store their outputs."""

import os
import shutil
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parents[1]


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    NotebookClient(notebook, record_timing=False, coalesce_streams=True).execute()
    nbformat.write(notebook, path)


if __name__ == "__main__":
    paths = [Path(name) for name in sys.argv[1:]]
    # Emptied, so that training starts afresh; inside the project, so that its path is shown short.
    runs = ROOT / "runs" / "book-scratch"
    shutil.rmtree(runs, ignore_errors=True)
    os.environ["N2D3_RUNS"] = str(runs)
    for path in paths or sorted((ROOT / "notebooks").glob("*.ipynb")):
        if not path.name.startswith("out"):
            print(path.name, flush=True)
            refresh(path)
