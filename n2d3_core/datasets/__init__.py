"""One reader for each layout, and the table of a translator's. Each task has its own table."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path

from n2d3_core.datasets import (
    alderley,
    bdd100k,
    folder,
    gardens_point,
    pairs,
    samples,
    street_scenes,
    webcams,
)
from n2d3_core.datasets.checks import refuse_malformed
from n2d3_core.datasets.layout import Dataset, LabelledSet, MissingDataError, Reader
from n2d3_core.errors import DataError, SettingsError, suggest
from n2d3_core.media.paths import AnyPath, default_data_root
from n2d3_core.plugins import is_reference, load_reference


def _for_translation(reader: Reader[LabelledSet]) -> Reader[Dataset]:
    return Reader(
        lambda root: street_scenes.for_translation(reader.read(root)), reader.layout, reader.source
    )


TRANSLATION: dict[str, Reader[Dataset]] = {
    "samples": Reader(samples.read, samples.LAYOUT, samples.SOURCE),
    "bdd100k": Reader(bdd100k.read, bdd100k.LAYOUT, bdd100k.SOURCE),
    "alderley": Reader(alderley.read, alderley.LAYOUT, alderley.SOURCE),
    "folder": Reader(folder.read, folder.LAYOUT, folder.SOURCE),
    "gardens-point": Reader(gardens_point.read, gardens_point.LAYOUT, gardens_point.SOURCE),
    "webcams": Reader(webcams.read, webcams.LAYOUT, webcams.SOURCE),
    "lol": Reader(pairs.read_lol, pairs.LOL_LAYOUT, pairs.LOL_SOURCE),
    "pairs": Reader(pairs.read, pairs.LAYOUT, pairs.SOURCE),
    "bdd10k": _for_translation(street_scenes.BDD10K),
    "bdd10k-small": _for_translation(street_scenes.FOLDER),
}
# The splits that runs of format 1 were trained on.
TRANSLATION_OF_FORMAT_1 = ChainMap(
    {"alderley": Reader(alderley.read_by_tenths, alderley.LAYOUT, alderley.SOURCE)}, TRANSLATION
)


def read_dataset(name: str, root: AnyPath | None = None) -> Dataset:
    """List a set's night and day pictures. `root` is its own folder; by default `data/<name>`."""
    return read_with(TRANSLATION, name, root)


def read_with[Set](readers: Mapping[str, Reader[Set]], name: str, root: AnyPath | None) -> Set:
    """`name` is in `readers`, or is `file.py:NAME`, whose default folder is `data/<name>` too."""
    if is_reference(name):
        reader: Reader[Set] = load_reference(name, Reader)
        name = name.rpartition(":")[2].lower()
    elif name in readers:
        reader = readers[name]
    else:
        raise SettingsError(
            f"Unknown dataset {name!r}. {suggest(name, [*readers, 'file.py:NAME'])}"
        )
    place = Path(root).expanduser() if root else default_data_root(name)
    try:
        data = reader.read(place)
    except MissingDataError as error:
        if root and name == "samples":  # The default, so it was probably never chosen.
            others = ", ".join(other for other in readers if other not in (name, "folder"))
            raise DataError(
                f"dataset is 'samples', but {place} does not hold them. Set dataset to 'folder' "
                f"for your own pictures, or to one of: {others}."
            ) from None
        raise DataError(
            f"Cannot read the {name} data set: {error}.\n"
            f"Expected in {place}: {reader.layout}\n"
            f"Source: {reader.source}\n"
            "Put it there, or name its folder with data_root. See data/README.md."
        ) from None
    kind = Dataset if readers in (TRANSLATION, TRANSLATION_OF_FORMAT_1) else LabelledSet
    if not isinstance(data, kind):
        found = type(data).__name__
        raise DataError(f"The reader of {name} must give a {kind.__name__} here, not a {found}.")
    refuse_malformed(data, name)
    return data
