"""The objects score: does a classifier fitted by day still recognise what is in the boxes?"""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.datasets.layout import Box

CLASSES = {"car": 0, "truck": 1, "bus": 1, "pedestrian": 2, "traffic light": 3, "traffic sign": 4}
SMALLEST_BOX = 24
CROP_SIZE = 96


def cut_boxes(picture: np.ndarray, boxes: Sequence[Box]) -> tuple[list[np.ndarray], list[int]]:
    """A square crop and a class for each box of a scored class and size."""
    crops, classes = [], []
    for box in boxes:
        if box.category in CLASSES and min(box.x2 - box.x1, box.y2 - box.y1) >= SMALLEST_BOX:
            left, top, right, bottom = (max(0, round(edge)) for edge in box[1:])
            if (inside := picture[top:bottom, left:right]).size:
                crop = Image.fromarray(inside).resize(
                    (CROP_SIZE, CROP_SIZE), Image.Resampling.BICUBIC
                )
                crops.append(np.asarray(crop))
                classes.append(CLASSES[box.category])
    return crops, classes


def fit_ridge(features: Tensor, classes: Tensor, penalty: float = 10.0) -> Tensor:
    """Weights (D, classes) for unit-length features, with every class weighted alike."""
    x = F.normalize(features.double())
    targets = F.one_hot(classes, max(CLASSES.values()) + 1).double()
    weighted = x.T * (len(classes) / classes.bincount()[classes])
    gram = weighted @ x + penalty * torch.eye(x.shape[1])
    weights: Tensor = torch.linalg.solve(gram, weighted @ targets)
    return weights


def balanced_accuracy(weights: Tensor, features: Tensor, classes: Tensor) -> float:
    """The mean recall, in percent, over the classes that are present."""
    correct = ((features.double() @ weights).argmax(1) == classes).double()
    return 100 * float(torch.stack([correct[classes == c].mean() for c in classes.unique()]).mean())
