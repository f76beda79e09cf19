"""Which files of a data set are its labels, to be copied as they are."""

import re
from pathlib import Path

_TEXT_SUFFIXES = {".txt", ".json", ".jsonl", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".names"}
_MASK_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".pgm"}
_MASK_FOLDER = re.compile(
    r"masks?|labels?|annotations?|gt(fine|coarse)?|segmentation(class|object)", re.IGNORECASE
)
_MASK_ENDING = re.compile(
    r"[._-](mask|label|label(train)?ids|instanceids|train_id)$", re.IGNORECASE
)


def is_label(path: Path) -> bool:
    """For a path within the input folder. A mask is a picture, so only its name gives it away."""
    suffix = path.suffix.lower()
    if suffix not in _MASK_SUFFIXES:
        return suffix in _TEXT_SUFFIXES
    in_mask_folder = any(map(_MASK_FOLDER.fullmatch, path.parent.parts))
    return in_mask_folder or bool(_MASK_ENDING.search(path.stem))


def labels_beside(picture: Path) -> list[Path]:
    """For a.jpg, such files as a.txt, a.jpg.json and a_mask.png."""
    endings = [*_TEXT_SUFFIXES, ".mask.png", "_mask.png"]
    names = (start + ending for start in (picture.stem, picture.name) for ending in endings)
    return sorted(path for name in names if (path := picture.with_name(name)).is_file())
