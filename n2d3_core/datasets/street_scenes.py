"""Street scenes with a Cityscapes class for each pixel."""

from collections.abc import Sequence
from pathlib import Path

from n2d3_core.datasets import bdd100k
from n2d3_core.datasets.layout import (
    Dataset,
    Example,
    LabelledSet,
    MissingDataError,
    NightAndDay,
    Reader,
    find_child,
    pictures_in,
)
from n2d3_core.errors import DataError

# In the order of the train ids.
CITYSCAPES_CLASSES = (
    *("road", "sidewalk", "building", "wall", "fence", "pole", "traffic light", "traffic sign"),
    *("vegetation", "terrain", "sky", "person", "rider", "car", "truck", "bus", "train"),
    *("motorcycle", "bicycle"),
)


def read_folder(root: Path) -> LabelledSet:
    def split(name: str) -> list[Example]:
        folder = find_child(root, name) or root / name
        return _paired(pictures_in(folder, "images"), pictures_in(folder, "masks"))

    return LabelledSet(CITYSCAPES_CLASSES, split("train"), split("test_day"), split("test_night"))


def read_bdd10k(root: Path) -> LabelledSet:
    """Masks carry no time of day, so only frames that the detection labels also have are used.

    No night frame is trained on, so those of both splits are held out.
    """
    root = bdd100k.unpacked(root)
    train, val = (
        _paired(
            pictures_in(root / "images" / "10k", split),
            pictures_in(root / "labels" / "sem_seg" / "masks", split),
        )
        for split in ("train", "val")
    )
    times = bdd100k.times_of_day(root)

    def at(time: str, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if times.get(example.path.name) == time]

    if not (night := at("night", train + val)):
        raise MissingDataError("the detection labels call none of the frames with masks night")
    return LabelledSet(CITYSCAPES_CLASSES, at("daytime", train), at("daytime", val), night)


def for_translation(labelled: LabelledSet) -> Dataset:
    """The held-out pictures and their masks, to score a translator on."""
    test = NightAndDay(*([path for path, *_ in side] for side in (labelled.night, labelled.day)))
    masks = {path: mask for path, mask, _ in labelled.night if isinstance(mask, Path)}
    return Dataset(NightAndDay([], []), test, masks=masks)


def _paired(pictures: Sequence[Path], masks: Sequence[Path]) -> list[Example]:
    by_name: dict[str, Path] = {}
    for mask in masks:
        if by_name.setdefault(mask.stem, mask) != mask:
            raise DataError(f"{by_name[mask.stem]} and {mask} are masks for the same name")
    if unmasked := [path for path in pictures if path.stem not in by_name]:
        raise MissingDataError(f"{len(unmasked)} pictures have no mask, such as {unmasked[0]}")
    return [Example(path, by_name[path.stem]) for path in pictures]


FOLDER = Reader(
    read_folder,
    "{train,test_day,test_night}/images/NAME.jpg, each with masks/NAME.png of Cityscapes train ids",
    "your own pictures, or a small copy of BDD100K's 10K set",
)
BDD10K = Reader(
    read_bdd10k,
    "images/10k/{train,val}/*.jpg, labels/sem_seg/masks/{train,val}/*.png and labels/det_20/*.json",
    "'10K Images', 'Segmentation' and 'Detection 2020 Labels' at https://bdd-data.berkeley.edu",
)
