"""Boxes in COCO's JSON format (Lin et al., 2014)."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import msgspec

from n2d3_core.datasets.annotations import (
    Annotations,
    Boxes,
    LabelledBox,
    check_pictures_exist,
    of_boxes,
)
from n2d3_core.datasets.layout import read_labels, shared_folders
from n2d3_core.errors import DataError


class _Image(msgspec.Struct):
    id: int | str
    file_name: str
    width: int | None = None
    height: int | None = None


class _Annotation(msgspec.Struct):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: int | bool | None = None


class _Category(msgspec.Struct):
    id: int
    name: str


class _File(msgspec.Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read(labels: Path, folder: Path, pictures: Sequence[Path], partial: bool) -> Annotations:
    """Those of the `pictures` in `folder` that the file lists."""
    try:
        content = msgspec.json.decode(read_labels(labels), type=_File, strict=False)
    except msgspec.DecodeError as error:
        raise DataError(f"{labels} is not a whole COCO file of boxes: {error}") from error
    names = {category.id: category.name for category in content.categories}
    boxes: dict[str, list[LabelledBox]] = {str(image.id): [] for image in content.images}
    if len(boxes) < len(content.images):
        [(twice, _)] = Counter(str(image.id) for image in content.images).most_common(1)
        raise DataError(f"{labels} gives several pictures the id {twice}.")
    for index, each in enumerate(content.annotations):
        x, y, width, height = each.bbox
        where = f"{labels}: annotation {index}"
        if str(each.image_id) not in boxes:
            raise DataError(f"{where} is for picture {each.image_id}, which `images` lacks.")
        if each.category_id not in names:
            raise DataError(f"{where} has class {each.category_id}, which `categories` lacks.")
        if not (width >= 0 and height >= 0):
            raise DataError(f"{where} has the box {each.bbox}, not x, y, width and height.")
        box = LabelledBox(each.category_id, (x, y, x + width, y + height), bool(each.iscrowd))
        boxes[str(each.image_id)].append(box)

    by_name = defaultdict(list)
    for path in pictures:
        by_name[path.name.casefold()].append(path)
    truth, absent = {}, []
    # In the order of their ids, by which pycocotools breaks ties between scores.
    for image in sorted(content.images, key=lambda image: (isinstance(image.id, str), image.id)):
        stated = Path(PureWindowsPath(image.file_name).as_posix())
        if not (candidates := by_name[stated.name.casefold()]):
            absent.append(image.file_name)
            continue
        path = folder / stated if folder / stated in candidates else _likeliest(stated, candidates)
        if path in truth:
            raise DataError(f"{labels} lists two pictures that could both be {path}.")
        size = (image.height, image.width) if image.height and image.width else None
        truth[path] = Boxes(boxes[str(image.id)], size)
    check_pictures_exist(absent, len(content.images), folder, partial)
    return of_boxes(f"COCO JSON, {labels.name}", truth, names)


def _likeliest(stated: Path, candidates: Sequence[Path]) -> Path:
    """Labelling tools state folders of their own, so only the last ones can be trusted."""
    likeness = [shared_folders(stated, path) for path in candidates]
    best = [path for path, n in zip(candidates, likeness, strict=True) if n == max(likeness)]
    if len(best) > 1:
        raise DataError(f"Both {best[0]} and {best[1]} could be the labels' {stated}.")
    return best[0]
