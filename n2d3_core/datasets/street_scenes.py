"""Street scenes with a Cityscapes class for each pixel."""

import logging
import re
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
_log = logging.getLogger(__name__)


def read_folder(root: Path) -> LabelledSet:
    """Without `test_night`, the held-out day pictures are darkened."""

    def split(name: str) -> list[Example]:
        folder = find_child(root, name) or root / name
        return _paired(pictures_in(folder, "images"), pictures_in(folder, "masks"))

    train, day = split("train"), split("test_day")
    if not find_child(root, "test_night"):
        return LabelledSet(CITYSCAPES_CLASSES, train, day, day, synthetic_night=True)
    night = split("test_night")
    return LabelledSet(CITYSCAPES_CLASSES, train, day, night, tuning={e.path for e in night[::2]})


def read_cityscapes(root: Path) -> LabelledSet:
    train, val = (
        _official(root, f"leftImg8bit/{split}", f"gtFine/{split}", "_gtFine_labelIds")
        for split in ("train", "val")
    )
    return LabelledSet(CITYSCAPES_CLASSES, train, val, val, synthetic_night=True)


def _official(root: Path, pictures: str, masks: str, ending: str) -> list[Example]:
    """Sets named like Cityscapes keep several kinds of mask; ours has this `ending`."""
    kept = [path for path in pictures_in(root, masks) if path.stem.lower().endswith(ending.lower())]
    return _paired(pictures_in(root, pictures), kept, f"({ending}|_leftImg8bit|_rgb_anon)$")


def _night_test(pictures: str, masks: str, ending: str, source: str) -> Reader[LabelledSet]:
    return Reader(
        lambda root: LabelledSet(
            CITYSCAPES_CLASSES, [], [], _official(root, pictures, masks, ending)
        ),
        f"{pictures}/**/*.png and {masks}/**/*{ending}.png",
        source,
    )


def read_bdd10k(root: Path) -> LabelledSet:
    """Masks carry no time of day, so only frames that the detection labels also have are used.

    No night frame is trained on, so those of both splits are held out.
    """
    root = bdd100k.unpacked(root)
    train, val = (
        _paired(
            pictures_in(bdd100k.pictures_folder(root, "10k"), split),
            pictures_in(bdd100k.masks_folder(root), split),
            f"{bdd100k.MASK_ENDING}$",
        )
        for split in ("train", "val")
    )
    times = bdd100k.times_of_day(root)

    def at(time: str, examples: Sequence[Example]) -> list[Example]:
        return [example for example in examples if times.get(example.path.name.casefold()) == time]

    if not (night := at("night", train + val)):
        raise MissingDataError("the detection labels call none of the frames with masks night")
    return LabelledSet(CITYSCAPES_CLASSES, at("daytime", train), at("daytime", val), night)


def for_translation(labelled: LabelledSet) -> Dataset:
    """The held-out pictures and their masks, to score a translator on."""
    test = NightAndDay(*([path for path, *_ in side] for side in (labelled.night, labelled.day)))
    masks = {path: mask for path, mask, *_ in labelled.night if isinstance(mask, Path)}
    return Dataset(NightAndDay([], []), test, masks=masks)


def _paired(pictures: Sequence[Path], masks: Sequence[Path], endings: str = "$") -> list[Example]:
    def name(path: Path) -> str:
        return re.sub(endings, "", path.stem, flags=re.IGNORECASE).casefold()

    by_name: dict[str, Path] = {}
    for mask in masks:
        if by_name.setdefault(name(mask), mask) != mask:
            raise DataError(f"{by_name[name(mask)]} and {mask} are masks for the same name")
    if unmasked := [path for path in pictures if name(path) not in by_name]:
        count = f"{len(unmasked)} of {len(pictures)} pictures have no mask"
        if len(unmasked) == len(pictures):
            raise MissingDataError(f"{count}, such as {unmasked[0]}")
        _log.warning("%s and are left out, such as %s", count, unmasked[0])
    return [Example(path, by_name[name(path)]) for path in pictures if name(path) in by_name]


FOLDER = Reader(
    read_folder,
    "{train,test_day,test_night}/images/NAME.jpg, each with masks/NAME.png of Cityscapes train ids",
    "your own pictures, or a small copy of BDD100K's 10K set",
)
BDD10K = Reader(
    read_bdd10k,
    "10k/{train,val}/ID.jpg, labels/{train,val}/ID_train_id.png and 100k/{train,val}/ID.json; or "
    "images/10k/{train,val}/*.jpg, labels/sem_seg/masks/{train,val}/*.png and labels/det_20/*.json",
    "'10K Images', 'Segmentation' and 'Labels' at https://bdd-data.berkeley.edu",
)
CITYSCAPES = Reader(
    read_cityscapes,
    "leftImg8bit/{train,val}/CITY/*.png and gtFine/{train,val}/CITY/*_gtFine_labelIds.png",
    "leftImg8bit_trainvaltest.zip and gtFine_trainvaltest.zip at https://www.cityscapes-dataset.com",
)
NIGHT_TESTS = {
    "acdc": _night_test(
        "rgb_anon/night/val", "gt/night/val", "_gt_labelTrainIds", "https://acdc.vision.ee.ethz.ch"
    ),
    "dark-zurich": _night_test(
        "rgb_anon/val/night",
        "gt/val/night",
        "_gt_labelTrainIds",
        "Dark_Zurich_val_anon.zip (Sakaridis et al., 2019)",
    ),
    "nighttime-driving": _night_test(
        "leftImg8bit/test/night",
        "gtCoarse_daytime_trainvaltest/test/night",
        "_gtCoarse_labelTrainIds",
        "NighttimeDrivingTest.zip (Dai and Van Gool, 2018)",
    ),
}
