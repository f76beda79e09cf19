"""Default folders. In a clone, none depends on the working folder."""

import os
from pathlib import Path

from platformdirs import user_cache_path

AnyPath = str | os.PathLike[str]

PACKAGE = Path(__file__).resolve().parents[1]
SHIPPED_TRANSLATORS = {  # Each by the preset that trained it.
    "long": PACKAGE / "models" / "night_to_day_long.safetensors",
    "fast": PACKAGE / "models" / "night_to_day.safetensors",
}
SHIPPED_MODEL = SHIPPED_TRANSLATORS["long"]
SHIPPED_ENHANCER = PACKAGE / "models" / "enhancer.safetensors"
BDD100K_NOTICE = PACKAGE / "models" / "BDD100K_NOTICE.txt"


def model_path(model: AnyPath) -> Path:
    """A shipped translator's short name stands for its file, unless a path has that name."""
    path = Path(model).expanduser()
    return path if path.exists() else SHIPPED_TRANSLATORS.get(str(path), path)


def project_folder() -> Path:
    """The clone that holds this package or, for an installed copy, the working folder."""
    return PACKAGE.parent if (PACKAGE.parent / "notebooks" / "train.ipynb").exists() else Path.cwd()


def default_data_root(dataset: str) -> Path:
    """`$N2D3_DATA/<dataset>`, else `data/<dataset>`. The samples need no copy in `$N2D3_DATA`."""
    local = project_folder() / "data" / dataset
    chosen = _from_environment("N2D3_DATA", local.parent) / dataset
    return local if dataset == "samples" and not chosen.exists() else chosen


def runs_folder() -> Path:
    return _from_environment("N2D3_RUNS", project_folder() / "runs")


def cache_folder() -> Path:
    return _from_environment("N2D3_CACHE", user_cache_path("n2d3"))


def shortened(path: str | Path) -> Path:
    """`path` for display: from the working folder, if it can be reached without leaving that."""
    path = Path(path).expanduser().absolute()
    runs = Path("runs")  # In `notebooks/`, it is a link to the clone's.
    if path.resolve().is_relative_to(runs.resolve()):
        return runs / path.resolve().relative_to(runs.resolve())
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _from_environment(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()
