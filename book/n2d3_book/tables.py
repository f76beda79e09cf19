"""The measured results that the book shows."""

from pathlib import Path

from n2d3_core.media.paths import project_folder


def tables_folder() -> Path:
    return project_folder() / "book" / "tables"
