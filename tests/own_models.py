"""Small labelled sets, and toy models whose answers on them can be worked out by hand."""

import json

import numpy as np
import torch
from PIL import Image

HEIGHT, WIDTH = 40, 64
NAMES = ["red", "green"]
BRIGHTER = {"brighter": lambda night: (4 * night).clamp(max=1)}


def save(path, array):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path)


def scenes(count):
    """A red or green block on black, its class and its corners. The second half is dim."""
    for index in range(count):
        picture, label = np.zeros((HEIGHT, WIDTH, 3), np.uint8), index % 2
        x, y = 8 + 8 * (index % 3), 8
        picture[y : y + 16, x : x + 32, label] = 200 if index < count // 2 else 50
        yield f"{index:02d}.png", picture, label, (x, y, x + 32, y + 16)


def write_set(root, layout, count=4):
    """The same scenes as `coco`, `yolo`, `bdd`, `classes` or `masks`."""
    images, annotations, frames = [], [], []
    for index, (name, picture, label, (x1, y1, x2, y2)) in enumerate(scenes(count)):
        save(root / (NAMES[label] if layout == "classes" else "images") / name, picture)
        images.append({"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT})
        annotations.append({"image_id": index, "category_id": label, "bbox": [x1, y1, 32, 16]})
        box = {"category": NAMES[label], "box2d": {"x1": x1, "y1": y1, "x2": x2, "y2": y2}}
        frames.append({"name": name, "attributes": {"timeofday": "night"}, "labels": [box]})
        if layout == "masks":
            save(root / "masks" / name, (picture.any(2) * (label + 1)).astype(np.uint8))
        if layout == "yolo":
            (root / "labels").mkdir(exist_ok=True)
            line = f"{label} {(x1 + 16) / WIDTH} {(y1 + 8) / HEIGHT} {32 / WIDTH} {16 / HEIGHT}\n"
            (root / "labels" / name).with_suffix(".txt").write_text(line)
    categories = [{"id": number, "name": name} for number, name in enumerate(NAMES)]
    day = {"name": "absent.jpg", "attributes": {"timeofday": "daytime"}, "labels": None}
    coco = {"images": images, "annotations": annotations, "categories": categories}
    files = {
        "coco": ("labels.json", json.dumps(coco)),
        "bdd": ("labels.json", json.dumps([*frames, day])),
        "yolo": ("data.yaml", "names:\n  0: red\n  1: green\n"),
        "masks": ("classes.txt", "ground\nred\ngreen\n"),
    }
    if layout in files:
        (root / files[layout][0]).write_text(files[layout][1])
    return root


def detector(pictures):
    """Rows of a box, a score and a class, for a block that is brighter than one half."""
    rows = []
    for label, lit in enumerate(pictures[0, :2] > 0.5):
        if lit.any():
            ys, xs = lit.nonzero().T
            rows.append([xs.min(), ys.min(), xs.max() + 1, ys.max() + 1, 0.9, label])
    return torch.tensor(rows).view(-1, 6)


def segmenter(pictures):
    return torch.cat([torch.full_like(pictures[:, :1], 0.5), pictures[:, :2]], 1)


def classifier(pictures):
    """Green, which is the first folder, unless it sees bright red."""
    return torch.tensor([[0.5, pictures[0, 0].max()]])
