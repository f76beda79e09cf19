"""Boxes (..., 4) as x1, y1, x2, y2. torchvision's take a second to import, and wait for the GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor

AT_ONCE = 256  # Against a whole crowd, the intermediate results would take gigabytes.


def has_area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] > boxes[..., :2]).all(-1)


def area(boxes: Tensor) -> Tensor:
    # Not `prod`, whose gradient waits for the GPU to count zeros.
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def sides_of(size: Sequence[int]) -> Tensor:
    """What takes a box from shares of a picture's sides to its pixels. `size` is height first."""
    return torch.tensor([size[1], size[0]] * 2)


def centres_and_sides(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]


def intersection(first: Tensor, second: Tensor) -> Tensor:
    sides = first[..., 2:].minimum(second[..., 2:]) - first[..., :2].maximum(second[..., :2])
    width, height = sides.clamp(min=0).unbind(-1)
    return width * height


def box_iou(first: Tensor, second: Tensor) -> Tensor:
    """Intersection over union (N, M), of boxes (N, 4) and (M, 4)."""
    shared = intersection(first[:, None], second)
    return shared / (area(first)[:, None] + area(second) - shared)


def giou_loss(first: Tensor, second: Tensor) -> Tensor:
    """1 - IoU + the share of the enclosing box that is in neither (Rezatofighi et al., 2019)."""
    shared = intersection(first, second)
    union = area(first) + area(second) - shared
    corners = first[..., :2].minimum(second[..., :2]), first[..., 2:].maximum(second[..., 2:])
    enclosing = area(torch.cat(corners, -1))
    return 1 - (shared / (union + 1e-7) - (enclosing - union) / (enclosing + 1e-7))


def mostly_within(boxes: Tensor, regions: Tensor) -> Tensor:
    """Whether at least half of each box (N, 4) lies in one of the regions (M, 4)."""
    within = torch.zeros(len(boxes), dtype=torch.bool, device=boxes.device)
    for part in regions.split(AT_ONCE):
        within |= (intersection(boxes[:, None], part) / area(boxes)[:, None] >= 0.5).any(1)
    return within
