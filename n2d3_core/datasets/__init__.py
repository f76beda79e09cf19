"""One reader for each layout, and the tables of them."""

from collections.abc import Mapping
from pathlib import Path

from n2d3_core.datasets import (
    alderley,
    bdd100k,
    class_folders,
    composites,
    faces,
    folder,
    gardens_point,
    samples,
    street_scenes,
)
from n2d3_core.datasets.layout import Dataset, LabelledSet, MissingDataError, Reader
from n2d3_core.errors import DataError, SettingsError, suggest
from n2d3_core.media.paths import AnyPath, default_data_root

CLASSIFICATION = {
    "samples": Reader(samples.read_scenes, samples.LAYOUT, samples.SOURCE),
    "bdd100k": Reader(bdd100k.read_objects, bdd100k.LAYOUT, bdd100k.SOURCE),
    "codan": class_folders.CODAN,
    "folder": class_folders.FOLDER,
}
SEGMENTATION = {
    "samples": composites.STREETS,
    "cityscapes": street_scenes.CITYSCAPES,
    **street_scenes.NIGHT_TESTS,
    "bdd10k": street_scenes.BDD10K,
    "bdd10k-small": street_scenes.FOLDER,
    "folder": street_scenes.FOLDER,
}
FACE_DETECTION = {
    "samples": composites.FACES,
    "wider-face": faces.WIDER_FACE,
    "dark-face": faces.DARK_FACE,
    "fddb": faces.FDDB,
    "fddb-small": faces.FDDB,
    "folder": faces.FDDB,
}
BY_TASK = {"classify": CLASSIFICATION, "segment": SEGMENTATION, "detect_faces": FACE_DETECTION}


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
    "bdd10k": _for_translation(street_scenes.BDD10K),
    "bdd10k-small": _for_translation(street_scenes.FOLDER),
}
# The splits that runs of format 1 were trained on.
TRANSLATION_OF_FORMAT_1 = TRANSLATION | {
    "alderley": Reader(alderley.read_by_tenths, alderley.LAYOUT, alderley.SOURCE)
}


def read_dataset(name: str, root: AnyPath | None = None) -> Dataset:
    """List a set's night and day pictures. `root` is its own folder; by default `data/<name>`."""
    return read_with(TRANSLATION, name, root)


def read_with[Set](readers: Mapping[str, Reader[Set]], name: str, root: AnyPath | None) -> Set:
    if name not in readers:
        raise SettingsError(f"Unknown dataset {name!r}. {suggest(name, readers)}")
    reader = readers[name]
    place = Path(root).expanduser() if root else default_data_root(name)
    try:
        return reader.read(place)
    except MissingDataError as error:
        raise DataError(
            f"Cannot read the {name} data set: {error}.\n"
            f"Expected in {place}: {reader.layout}\n"
            f"Source: {reader.source}\n"
            "Put it there, or name its folder with data_root. See data/README.md."
        ) from None
