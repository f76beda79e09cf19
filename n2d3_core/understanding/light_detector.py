"""Ours: a face detector without anchor boxes, whose levels share one small head.

Cells near a face's centre give the distances to its four sides (Tian et al., 2019), and their
score learns how well that box fits. With the head shared, a few faces teach every size.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.understanding.detection import (
    Detector,
    cell_centres,
    has_area,
    ignored_boxes,
    one_pixel,
)
from n2d3_core.understanding.fpn import Pyramid

_STRIDES = (8, 16, 32)
_CELLS_ON_A_FACE = 2.5, 7  # A level takes the faces whose side spans this many of its cells.
_CENTRE = 0.6  # The share of a face's side in which cells answer for it.


class LightDetector(Detector):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        self.pyramid = Pyramid(channels[1:], width)
        last = nn.Conv2d(width, 5, 3, padding=1)
        nn.init.normal_(last.weight, std=0.005)
        last.bias = nn.Parameter(torch.tensor([-4.0, 0.7, 0.7, 0.7, 0.7]))
        # No batch norm, whose statistics would be those of no one level.
        self.shared = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), last)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """Rows of logit, box, the cell's centre and size, and its level."""
        rows = []
        for level, maps in enumerate(self.pyramid(stages[1:])):
            logits, logs = self.shared(maps).flatten(2).mT.float().split((1, 4), 2)
            centres, cell = cell_centres(maps), _STRIDES[level] * one_pixel(stages)
            sides = logs.clamp(max=4).exp() * torch.cat([-cell, cell])
            about = F.pad(torch.cat([centres, cell.expand_as(centres)], 1), (0, 1), value=level)
            boxes = centres.repeat(1, 2) + sides
            rows.append(torch.cat([logits, boxes, about.expand(len(maps), -1, -1)], 2))
        return torch.cat(rows, 1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        from torchvision.ops import generalized_box_iou_loss

        cells = outputs[0, :, 5:].detach()
        owner, shares = _assign(cells, targets)
        wanted = targets.gather(1, owner[..., None].expand(-1, -1, 4))
        misfit = generalized_box_iou_loss(outputs[..., 1:5], wanted)
        quality = (1 - misfit.detach()).clamp(min=0.1) * (shares > 0)
        logits = outputs[..., 0]
        errors = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")
        errors = errors.masked_fill(_is_ignored(cells, targets) & (shares == 0), 0)
        focal = (errors * (logits.sigmoid() - quality) ** 2).sum() / (shares > 0).sum().clamp(min=8)
        return 2 * focal + 2 * (shares * misfit).sum() / shares.sum().clamp(min=1)


def _is_ignored(cells: Tensor, targets: Tensor) -> Tensor:
    """The cells (B, A) that lie in a box to ignore, or are the nearest to a smaller one."""
    centres, cell, boxes = cells[:, None, :2], cells[:, None, 2:4], ignored_boxes(targets)[:, None]
    middles, sides = (boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]
    return (((centres - middles).abs() <= sides.maximum(cell) / 2).all(3) & has_area(boxes)).any(2)


def _assign(cells: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """For each cell (B, A): the face that it answers for, and its share of that face, or 0."""
    centres, cell, level = cells.split((2, 2, 1), 1)
    middles, sides = (targets[..., :2] + targets[..., 2:]) / 2, targets[..., 2:] - targets[..., :2]
    spans = (sides[:, None] / cell[:, None]).prod(3).sqrt()
    suits = (spans >= _CELLS_ON_A_FACE[0]) | (level == 0)
    suits &= (spans <= _CELLS_ON_A_FACE[1]) | (level == len(_STRIDES) - 1)
    reach = (_CENTRE * sides[:, None]).maximum(cell[:, None]) / 2
    near = ((centres[:, None] - middles[:, None]).abs() <= reach).all(3)
    claims = suits & near & has_area(targets)[:, None]
    owner = spans.masked_fill(~claims, torch.inf).argmin(2)  # The smallest face wins.
    shares = (claims / claims.sum(1, keepdim=True).clamp(min=1)).gather(2, owner[..., None])
    return owner, shares[..., 0]
