"""Makes a bare `pytest --nbval` work from any folder, and keeps tests out of users' runs."""

import os
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent
collect_ignore = ["book", "data", "runs", "notebooks/book", "notebooks/runs"]


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    """papermill's outputs are no tests."""
    return collection_path.match("out*.ipynb") or None


def pytest_configure(config: pytest.Config) -> None:
    config.option.nbval_sanitize_with = str(ROOT / "tests" / "nbval_sanitize.cfg")
    # Kernels inherit these, so a notebook under test trains afresh and on the committed samples.
    scratch = tempfile.TemporaryDirectory(prefix="n2d3-tests-")
    config.add_cleanup(scratch.cleanup)
    os.environ["N2D3_RUNS"] = str(Path(scratch.name) / "runs")
    os.environ["N2D3_CACHE"] = str(Path(scratch.name) / "cache")
    os.environ["N2D3_DATA"] = str(Path(scratch.name) / "data")
