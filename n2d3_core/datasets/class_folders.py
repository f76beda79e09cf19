"""Pictures in a folder for each class: the user's own, or CODaN (Lengyel et al., 2021)."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from n2d3_core.datasets.layout import Example, LabelledSet, MissingDataError, Reader, find_child
from n2d3_core.errors import DataError
from n2d3_core.media.pictures import list_pictures

_CODAN_CLASSES = (
    *("Bicycle", "Car", "Motorbike", "Bus", "Boat"),
    *("Cat", "Dog", "Bottle", "Cup", "Chair"),
)
_ByClass = Mapping[str, Sequence[Path]]


def read_folder(root: Path) -> LabelledSet:
    """Without `test_day`, the last fifth of each class is held out.

    Without `test_night`, the held-out day pictures are darkened.
    """
    training = find_child(root, "train")
    if training and any(path.parent == training for path in list_pictures(training)):
        training = None  # A class of trains.
    tests = [find_child(root, name) for name in ("test_day", "test_night")]
    train = by_class(training or root, leave_out=tests)
    day, night = (by_class(folder) if folder else None for folder in tests)
    if day is None:
        if few := [name for name, paths in train.items() if len(paths) < 2]:
            raise DataError(f"One picture is too few to train and test on: {', '.join(few)}")
        cuts = {name: len(paths) - max(1, len(paths) // 5) for name, paths in train.items()}
        day = {name: paths[cuts[name] :] for name, paths in train.items()}
        train = {name: paths[: cuts[name]] for name, paths in train.items()}
    return _labelled(list(train), train, day, night)


def read_codan(root: Path) -> LabelledSet:
    data = find_child(root, "data") or root
    splits = (by_class(data / name) for name in ("train", "test_day", "test_night"))
    return _labelled(_CODAN_CLASSES, *splits)


def by_class(folder: Path, leave_out: Sequence[Path | None] = ()) -> _ByClass:
    if not folder.is_dir():
        raise MissingDataError(f"{folder} is not there")
    classes = {
        child.name: list_pictures(child)
        for child in sorted(folder.iterdir())
        if child.is_dir()
        and not child.name.startswith((".", "__MACOSX"))
        and child not in leave_out
    }
    if not classes:
        raise MissingDataError(f"{folder} holds no class folders")
    if empty := [name for name, pictures in classes.items() if not pictures]:
        raise DataError(f"These class folders in {folder} hold no pictures: {', '.join(empty)}")
    return classes


def _labelled(
    classes: Sequence[str], train: _ByClass, day: _ByClass, night: _ByClass | None
) -> LabelledSet:
    if len(classes) < 2:
        raise DataError(f"A classifier needs two classes or more; there is only {classes[0]}")
    labels = {name.casefold(): label for label, name in enumerate(classes)}
    if len(labels) < len(classes):
        raise DataError(f"Some class folders differ only in letter case: {', '.join(classes)}")
    taught = {name.casefold() for name in train} & labels.keys()
    named = {*classes, *train, *day, *(night or ())}
    if untaught := sorted(name for name in named if name.casefold() not in taught):
        raise DataError(
            f"Training lacks the classes {', '.join(untaught)}. "
            f"It has {', '.join(name for name in classes if name.casefold() in taught)}."
        )

    def examples(split: _ByClass) -> list[Example]:
        return [Example(path, labels[name.casefold()]) for name in split for path in split[name]]

    return LabelledSet(classes, examples(train), examples(day), examples(night or day), not night)


FOLDER = Reader(
    read_folder,
    "CLASS/*.jpg, or train/CLASS/*.jpg with optional test_day/CLASS/ and test_night/CLASS/",
    "your own pictures; those for training by day",
)
CODAN = Reader(
    read_codan,
    "data/{train,test_day,test_night}/CLASS/*.jpg",
    "Common Objects Day and Night, https://github.com/Attila94/CODaN",
)
