"""Boxes around faces: what both detectors share.

Boxes are x1, y1, x2, y2 in shares of the picture's width and height. Targets are (B, N, 4), padded
with boxes of no area. A target with its two corners swapped is neither a face nor background.
An output has a row for each candidate, which starts with a logit and a box.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from n2d3_core.media.tensors import without_autocast
from n2d3_core.ops.resizing import resize
from n2d3_core.understanding.head import Head

_CELL = 32
_LEAST_SCORE = 0.01
_MOST_CANDIDATES, _MOST_FACES = 5000, 750
_OVERLAP, _AGREEMENT = 0.3, 0.5


class Detector(Head):
    def look(self, read: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        """Candidates from three sizes, one of them mirrored: a face may suit only one."""
        smaller, half = (shrunk(pictures, round(x * max(pictures.shape[2:]))) for x in (0.7, 0.5))
        logit, left, top, right, bottom = read(smaller.flip(3))[..., :5].unbind(-1)
        mirrored = torch.stack([logit, 1 - right, top, 1 - left, bottom], -1)
        return torch.cat([read(pictures)[..., :5], mirrored, read(half)[..., :5]], 1)

    @without_autocast()
    def answer(self, output: Tensor, size: Sequence[int]) -> Tensor:
        """Faces (N, 5), the surest first: x1, y1, x2, y2 in pixels, and a score."""
        from torchvision.ops import box_iou, nms

        scores, order = output[:, 0].sigmoid().topk(min(len(output), _MOST_CANDIDATES))
        boxes = output[order, 1:5].clamp(0, 1) * output.new_tensor([*size[::-1], *size[::-1]])
        likely = (scores >= _LEAST_SCORE) & has_area(boxes)
        boxes, scores = boxes[likely], scores[likely]
        kept = nms(boxes, scores, _OVERLAP)[:_MOST_FACES]
        # Box voting: each face is the mean of the candidates that agree with it.
        votes = (box_iou(boxes[kept], boxes) >= _AGREEMENT) * scores**2
        return torch.cat([votes @ boxes / votes.sum(1, keepdim=True), scores[kept, None]], 1)

    def anchors(self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]) -> Tensor:
        """The token at the centre of the largest face."""
        areas = (targets[..., 2:] - targets[..., :2]).clamp(min=0).prod(2)
        x, y = targets[torch.arange(len(targets)), areas.argmax(1)].view(-1, 2, 2).mean(1).T
        row, column = ((at * n).long().clamp(0, n - 1) for at, n in ((y, grid[0]), (x, grid[1])))
        fallback = super().anchors(similarity, targets, grid)
        return torch.where(areas.amax(1) > 0, row * grid[1] + column, fallback)


def has_area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2:] > boxes[..., :2]).all(-1)


def ignored_boxes(targets: Tensor) -> Tensor:
    """The targets with their corners swapped, so that only those to ignore have an area."""
    return targets.roll(2, -1)


def mostly_within(boxes: Tensor, regions: Tensor) -> Tensor:
    """Whether at least half of each box (N, 4) lies in one of the regions (M, 4)."""
    areas = (boxes[:, 2:] - boxes[:, :2]).prod(1, keepdim=True)
    within = torch.zeros(len(boxes), dtype=torch.bool, device=boxes.device)
    for part in regions.split(256):  # Against a whole crowd at once, it would take gigabytes.
        sides = boxes[:, None, 2:].minimum(part[:, 2:]) - boxes[:, None, :2].maximum(part[:, :2])
        within |= (sides.clamp(min=0).prod(2) / areas >= 0.5).any(1)
    return within


def shrunk(pictures: Tensor, longest_side: float) -> Tensor:
    """To at most about that side, in whole cells of the coarsest stage."""
    scale = min(1, longest_side / max(pictures.shape[2:])) / _CELL
    return resize(pictures, [max(1, round(side * scale)) * _CELL for side in pictures.shape[2:]])


def cell_centres(maps: Tensor) -> Tensor:
    """The (x, y) of each cell of maps (B, C, H, W), row by row: (H × W, 2)."""
    axes = ((torch.arange(n, device=maps.device) + 0.5) / n for n in maps.shape[2:])
    return torch.cartesian_prod(*axes).flip(1)


def one_pixel(stages: Sequence[Tensor]) -> Tensor:
    """The width and height of one of the input's pixels."""
    return 1 / (4 * torch.tensor(stages[0].shape[:1:-1], device=stages[0].device))
