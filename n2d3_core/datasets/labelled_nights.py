"""Find out how a user's pictures are labelled, and read the labels."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from n2d3_core.datasets import bdd100k, coco, yolo
from n2d3_core.datasets.annotations import (
    Annotations,
    Boxes,
    LabelledBox,
    Names,
    check_pictures_exist,
    of_boxes,
    read_names,
)
from n2d3_core.datasets.class_folders import by_class
from n2d3_core.datasets.layout import find_child, read_labels
from n2d3_core.datasets.street_scenes import CITYSCAPES_CLASSES
from n2d3_core.errors import DataError
from n2d3_core.media.masks import IGNORED, read_mask
from n2d3_core.media.pictures import is_hidden, list_pictures

_LAYOUTS = (
    "a COCO or BDD100K .json file, YOLO .txt files beside the pictures or in labels/, "
    "PNG masks in masks/, or a folder for each class"
)
_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "data.yml", "dataset.yaml")
_SPLITS = {"train", "val", "valid", "validation", "test"}
# What Cityscapes, ACDC, Dark Zurich and BDD100K add to the names of pictures and their masks.
_STREET_MASK = r"(_gt(fine|coarse)?_label(train)?ids|_train_id)$"
_ENDINGS = rf"{_STREET_MASK}|(_leftimg8bit|_rgb_anon|_mask)$"
_log = logging.getLogger(__name__)


def read_annotations(
    folder: Path, labels: Path | None = None, partial: bool = False
) -> Annotations:
    """`labels` is a file or a folder. By default, it is looked for where tools put it."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder of pictures.")
    if labels and not labels.exists():
        raise DataError(f"There are no labels at {labels}.")
    root = bdd100k.unpacked(folder)
    if not labels and (frames := bdd100k.pictures_folder(root, "100k") / "val").is_dir():
        folder, labels = frames, bdd100k.find_labels(root, "val")
    folder = (find_child(folder, "images") or folder).absolute()
    if not (pictures := list_pictures(folder)):
        raise DataError(f"{folder} holds no pictures.")
    labels = labels.absolute() if labels else _find_labels(folder, pictures)
    if labels.is_file():
        if labels.suffix.lower() != ".json":
            raise DataError(f"{labels} cannot be the labels. They are {_LAYOUTS}.")
        read = _read_bdd100k if _holds_a_list(labels) else coco.read
    elif labels != folder or _has_beside(pictures, ".txt", ".json"):
        read = _read_bdd100k if _json_files(labels) else _read_masks
        read = _read_yolo if yolo.label_files(labels, pictures) else read
    else:
        return _read_class_folders(folder, pictures)
    return read(labels, folder, pictures, partial)


def _find_labels(folder: Path, pictures: Sequence[Path]) -> Path:
    """Files beside the pictures, a tree that mirrors `images`, or one JSON file near them."""
    if _has_beside(pictures, ".txt", ".json"):
        return folder
    above = [path for path in (folder, *folder.parents[:2]) if path.name.lower() == "images"][:1]
    homes = [(folder, Path()), *((path.parent, folder.relative_to(path)) for path in above)]
    found = []
    for home, below in homes:
        trees = filter(None, (find_child(home, name) for name in ("labels", "masks")))
        found += [tree / below for tree in trees if (tree / below).is_dir()]
        found += _json_files(home) + _json_files(home / "annotations")
    if len(found) > 1:
        raise DataError(f"Both {found[0]} and {found[1]} could be the labels. Choose with labels.")
    return found[0] if found else folder


def _has_beside(pictures: Sequence[Path], *suffixes: str) -> bool:
    return any(path.with_suffix(suffix).exists() for path in pictures for suffix in suffixes)


def _json_files(folder: Path) -> list[Path]:
    files = folder.glob("[!.]*.json", case_sensitive=False)
    return sorted(file for file in files if file.name != "notes.json")  # Label Studio's.


def _holds_a_list(file: Path) -> bool:
    """As BDD100K's files do. COCO's hold a table."""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(4096).lstrip().startswith("[")


def _name_files(labels: Path) -> list[Path]:
    files = (find_child(at, name) for at in (labels, *labels.parents[:2]) for name in _NAME_FILES)
    return list(filter(None, files))


def _find_names(labels: Path) -> Names | None:
    return next(map(read_names, _name_files(labels)), None)


def _refuse_several_splits(folder: Path, pictures: Sequence[Path]) -> None:
    """A model has seen `train`, and `test` often has no labels."""
    tops = {path.relative_to(folder).parts[0] for path in pictures}
    if len(splits := sorted(top for top in tops if top.lower() in _SPLITS)) > 1:
        raise DataError(
            f"{folder} holds the splits {', '.join(splits)}. Give the one to score, such as "
            f"{folder / splits[-1]}."
        )


def _pair(
    pictures: Sequence[Path],
    folder: Path,
    files: Sequence[Path],
    labels: Path,
    partial: bool,
    endings: str = "$",
) -> dict[Path, Path]:
    """Each picture's label file: the one of its name, but for `endings`, in the same subfolder."""

    def by_name(paths: Sequence[Path], root: Path) -> dict[str, Path]:
        named: dict[str, Path] = {}
        for path in paths:
            name = re.sub(endings, "", str(path.relative_to(root).with_suffix("")).casefold())
            if named.setdefault(name, path) != path:
                raise DataError(f"{named[name]} and {path} have one name. Keep one of them.")
        return named

    photos, labelled = by_name(pictures, folder), by_name(files, labels)
    absent = [file for name, file in labelled.items() if name not in photos]
    check_pictures_exist(absent, len(files), folder, partial)
    return {path: labelled[name] for name, path in photos.items() if name in labelled}


def _read_yolo(labels: Path, folder: Path, pictures: Sequence[Path], partial: bool) -> Annotations:
    _refuse_several_splits(folder, pictures)
    names = _find_names(labels)
    poses = any("kpt_shape" in read_labels(file) for file in _name_files(labels))
    files = _pair(pictures, folder, yolo.label_files(labels, pictures), labels, partial)
    truth = {path: yolo.read_boxes(files.get(path), names, poses) for path in pictures}
    return of_boxes(f"{len(files)} YOLO files", truth, names)


def _read_bdd100k(
    labels: Path, folder: Path, pictures: Sequence[Path], partial: bool
) -> Annotations:
    """The frames that are labelled as night or, if none has a time of day, all."""
    index = bdd100k.cached_index(labels, with_boxes=True)
    timed = any(time != "undefined" for time, _ in index.values())
    nights = {name: boxes for name, (time, boxes) in index.items() if time == "night" or not timed}
    if not nights:
        raise DataError(f"None of the {len(index)} frames in {labels} is labelled as night.")
    paths = {path.name.casefold(): path for path in pictures}
    check_pictures_exist(sorted(nights.keys() - paths.keys()), len(nights), folder, partial)
    names = sorted({box.category for boxes in nights.values() for box in boxes})
    truth = {
        path: Boxes([LabelledBox(names.index(box.category), box[1:]) for box in nights[name]])
        for name, path in paths.items()
        if name in nights
    }
    return of_boxes(f"BDD100K, {labels.name}", truth, dict(enumerate(names)), numbered=False)


def _read_masks(labels: Path, folder: Path, pictures: Sequence[Path], partial: bool) -> Annotations:
    masks = [path for path in list_pictures(labels) if path.suffix.lower() == ".png"]
    names = _find_names(labels)
    if streets := [path for path in masks if re.search(_STREET_MASK, path.stem.lower())]:
        # These sets keep several kinds of mask for a picture.
        masks = [path for path in streets if "train" in path.stem[-13:].lower()] or streets
        names = dict(enumerate(CITYSCAPES_CLASSES))
    if not masks or labels == folder:
        raise DataError(f"{labels} holds no labels. They are {_LAYOUTS}.")
    pictures = [path for path in pictures if not path.is_relative_to(labels)]
    _refuse_several_splits(folder, pictures)
    truth = _pair(pictures, folder, masks, labels, partial, _ENDINGS)
    if unmasked := len(pictures) - len(truth):
        _log.warning("%d of the %d pictures have no mask and are left out", unmasked, len(pictures))
    classes = max(names) + 1 if names else IGNORED
    each = (np.unique(read_mask(mask, None, classes)).tolist() for mask in truth.values())
    if len(used := set().union(*each) - {IGNORED}) < 2:
        raise DataError(
            f"The masks in {labels} hold fewer than two classes. {IGNORED} marks pixels to "
            "ignore, so give an object the id 1."
        )
    return Annotations("segmenter", "masks", truth, used, names)


def _read_class_folders(folder: Path, pictures: Sequence[Path]) -> Annotations:
    _refuse_several_splits(folder, pictures)
    children = [child for child in folder.iterdir() if child.is_dir() and not is_hidden(child)]
    if len(children) < 2 or any(path.parent == folder for path in pictures):
        raise DataError(f"Found no labels for {folder}. They are {_LAYOUTS}; or give labels.")
    classes = by_class(folder)
    truth = {path: label for label, paths in enumerate(classes.values()) for path in paths}
    names = dict(enumerate(classes))
    return Annotations("classifier", "class folders", truth, names.keys(), names)
