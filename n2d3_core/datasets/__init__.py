"""One reader for each layout, and the table of them."""

from pathlib import Path

from n2d3_core.datasets import alderley, bdd100k, folder, samples
from n2d3_core.datasets.layout import Dataset, MissingDataError
from n2d3_core.errors import DataError, SettingsError, suggest
from n2d3_core.io.paths import default_data_root

READERS = {"samples": samples, "bdd100k": bdd100k, "alderley": alderley, "folder": folder}


def read_dataset(name: str, root: str | Path | None = None) -> Dataset:
    """List a data set's pictures. `root` is its own folder; by default `data/<name>`."""
    if name not in READERS:
        raise SettingsError(f"Unknown dataset {name!r}. {suggest(name, READERS)}")
    reader = READERS[name]
    root = Path(root).expanduser() if root else default_data_root(name)
    try:
        dataset: Dataset = reader.read(root)
    except MissingDataError as error:
        raise DataError(
            f"Cannot read the {name} data set: {error}.\n"
            f"Expected in {root}: {reader.LAYOUT}\n"
            f"Source: {reader.SOURCE}\n"
            "Put it there, or name its folder with data_root. See data/README.md."
        ) from None
    return dataset
