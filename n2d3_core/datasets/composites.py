"""Demonstration sets with known truth, pasted together from the sample photos."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from n2d3_core.datasets import faces, samples, street_scenes
from n2d3_core.datasets.layout import Corners, LabelledSet, MissingDataError, Reader, fingerprint
from n2d3_core.media import atomic
from n2d3_core.media.masks import write_mask
from n2d3_core.media.paths import cache_folder, project_folder
from n2d3_core.media.pictures import cut_box, read_picture, resize_picture, write_picture

# Parts that show one class alone, as x1, y1, x2, y2 in shares of the photo. Model-labelled.
_PIECES: dict[str, dict[str, Corners]] = {
    "sky": {"es_city15-sfiera.jpg": (0, 0, 1, 0.35), "es_mfield4.jpg": (0, 0, 1, 0.45)},
    "building": {
        "gc_colosseum.jpg": (0.15, 0.25, 0.8, 0.8),
        "gc_palaisdesPapes.jpg": (0.05, 0.45, 0.85, 0.85),
    },
    "vegetation": {
        "gc_wormsCathedral.jpg": (0.78, 0.25, 1, 0.6),
        "gc_chateaudeChambord.jpg": (0, 0.82, 1, 1),
    },
    "road": {"street_e3.jpg": (0.1, 0.7, 0.8, 1), "street_b2.jpg": (0.55, 0.75, 1, 1)},
}
_BACKGROUNDS = ("street_b1.jpg", "gc_colosseum.jpg", "es_mfield4.jpg", "gc_mysorePalace.jpg")
_PORTRAITS = ("collins.jpg", "hopper.jpg")
_FACE_SHARE = 0.75  # Of each side of a portrait, around its centre.
# Two such large faces stay so plain that a day detector may find most of them at a thousandth.
# Much below this, twins no longer help with every seed.
_LIGHT_ON_FACES = 0.0007
STREET_PHOTOS = [f"day/{name}" for pieces in _PIECES.values() for name in pieces]
FACE_PHOTOS = [f"day/{name}" for name in _BACKGROUNDS]


def read_streets(root: Path) -> LabelledSet:
    """Sky, buildings, bushes and a road. Held-out ones are new cuts of the same pieces."""
    folder = _made_once("streets", [root / name for name in STREET_PHOTOS], _write_streets)
    return street_scenes.read_folder(folder)


def read_faces(root: Path) -> LabelledSet:
    """Two portraits, at random sizes and places on parts of four photos."""
    portraits = [project_folder() / "data" / "portraits" / name for name in _PORTRAITS]
    sources = [*(root / name for name in FACE_PHOTOS), *portraits]
    data = faces.read_fddb(_made_once("faces", sources, _write_faces))
    return replace(data, light=_LIGHT_ON_FACES)


def _made_once(
    name: str, sources: list[Path], write: Callable[[Path, list[np.ndarray]], None]
) -> Path:
    if missing := [path for path in sources if not path.is_file()]:
        raise MissingDataError(f"{missing[0]} is not there")
    folder = (
        cache_folder() / "composites" / f"{name}-{fingerprint([*sources, Path(__file__)])[-12:]}"
    )
    if not (done := folder / "done").exists():
        write(folder, [read_picture(path) for path in sources])
        done.touch()
    return folder


def _cut(photo: np.ndarray, size: tuple[int, int], rng: np.random.Generator) -> np.ndarray:
    """A random part of a photo, at `size`."""
    scale = rng.uniform(0.5, 1) * min(np.divide(photo.shape[:2], size))
    height, width = (max(1, int(side * scale)) for side in size)
    top, left = rng.integers(np.subtract(photo.shape[:2], (height, width)) + 1)
    return resize_picture(photo[top : top + height, left : left + width], *size)


def _write_streets(folder: Path, photos: list[np.ndarray]) -> None:
    rng, photo = np.random.default_rng(0), iter(photos)
    pieces = {
        street_scenes.CITYSCAPES_CLASSES.index(name): [
            cut_box(whole, np.multiply(shares, whole.shape[1::-1] * 2).tolist())
            for shares, whole in zip(boxes.values(), photo, strict=False)
        ]
        for name, boxes in _PIECES.items()
    }
    sky, building, vegetation, road = pieces
    for index in range(80):
        mask, horizon = np.full((96, 192), sky, np.uint8), int(rng.integers(48, 70))
        for left, width, top in rng.integers((-20, 25, 5), (180, 60, 40), (3, 3)).tolist():
            cv2.rectangle(mask, (left, top), (left + width, horizon), building, -1)
        for x, width, height in rng.integers((0, 14, 12), (192, 30, 30), (2, 3)).tolist():
            cv2.ellipse(mask, (x, horizon - 6), (width, height), 0, 0, 360, vegetation, -1)
        mask[horizon:] = road
        picture = np.zeros((*mask.shape, 3), np.uint8)
        for id_, choices in pieces.items():
            texture = _cut(choices[rng.integers(len(choices))], (96, 192), rng)
            picture[mask == id_] = texture[mask == id_]
        split = folder / ("train" if index < 60 else "test_day")
        write_picture(split / "images" / f"{index:02d}.png", picture)
        write_mask(split / "masks" / f"{index:02d}.png", mask)


def _write_faces(folder: Path, photos: list[np.ndarray]) -> None:
    rng, boxes = np.random.default_rng(0), []
    backgrounds, portraits = photos[: len(_BACKGROUNDS)], photos[len(_BACKGROUNDS) :]
    for index in range(48):
        picture = _cut(backgrounds[rng.integers(len(backgrounds))], (192, 256), rng)
        for half in rng.permutation(2)[: rng.choice(3, p=(0.1, 0.4, 0.5))].tolist():
            width = int(rng.integers(50, 120))
            height = width * 5 // 4
            top, left = rng.integers((0, 128 * half), (193 - height, 128 * half + 129 - width))
            face = resize_picture(portraits[rng.integers(len(portraits))], height, width)
            y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
            cover = (8 * (1 - np.hypot(x, y))).clip(0, 1)[..., None]
            place = picture[top : top + height, left : left + width]
            place[:] = cover * face + (1 - cover) * place
            sides = np.array([width, height])
            box = [*((left, top) + sides * (1 - _FACE_SHARE) / 2), *(sides * _FACE_SHARE)]
            boxes.append({"iname": f"{index:02d}.png", "bbox": [float(edge) for edge in box]})
        write_picture(folder / "images" / f"{index:02d}.png", picture)
    atomic.write_bytes(folder / "ground-truth.json", json.dumps(boxes).encode())


STREETS = Reader(read_streets, samples.LAYOUT, samples.SOURCE)
FACES = Reader(read_faces, samples.LAYOUT, samples.SOURCE)
