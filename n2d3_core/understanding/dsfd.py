"""The paper's face detector: DSFD, the dual shot face detector (Li et al., 2019).

The first shot reads six levels of the backbone, with anchors half as large. The second reads their
enhanced forms, and alone gives the faces.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.resizing import enlarge
from n2d3_core.understanding.detection import (
    Detector,
    cell_centres,
    has_area,
    ignored_boxes,
    mostly_within,
    one_pixel,
)

_ANCHOR_WIDTHS = (16, 32, 64, 128, 256, 512)
_ANCHOR_SHAPE = 1.0, 1.5
_VARIANCES = (0.1, 0.1, 0.2, 0.2)
_MATCHING_OVERLAP = 0.4
_NEGATIVES_FOR_A_POSITIVE = 3


def _convolution(
    inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    padding = dilation * (size // 2)
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, padding, dilation), nn.ReLU())


class FeatureEnhance(nn.Module):
    """Multiply a level by the coarser one, and read it with one, two and three dilated layers."""

    def __init__(self, channels: int, coarser: int | None, width: int) -> None:
        super().__init__()
        self.current = nn.Conv2d(channels, width, 1)
        self.upper = nn.Conv2d(coarser, width, 1) if coarser else None
        self.parts = [len(part) for part in torch.arange(width).tensor_split(3)]
        self.branches = nn.ModuleList(
            nn.Sequential(*(_convolution(part, part, 3, dilation=3) for _ in range(depth)))
            for depth, part in enumerate(self.parts, 1)
        )

    def forward(self, maps: Tensor, coarser: Tensor | None) -> Tensor:
        maps = self.current(maps)
        if self.upper:
            maps = maps * enlarge(self.upper(coarser), maps.shape[2:])
        parts = zip(self.branches, maps.split(self.parts, 1), strict=True)
        return torch.cat([branch(part) for branch, part in parts], 1)


class DualShot(Detector):
    def __init__(self, channels: Sequence[int], width: int) -> None:
        super().__init__()
        width = max(3, width)  # One channel for each branch, at least.
        self.extra = nn.ModuleList(
            nn.Sequential(
                _convolution(inputs, width // 2, 1), _convolution(width // 2, width, 3, 2)
            )
            for inputs in (channels[-1], width)
        )
        levels = [*channels, width, width]
        self.enhance = nn.ModuleList(
            FeatureEnhance(*pair, width) for pair in zip(levels, [*levels[1:], None], strict=True)
        )
        self.first = nn.ModuleList(nn.Conv2d(inputs, 5, 3, padding=1) for inputs in levels)
        self.second = nn.ModuleList(nn.Conv2d(width, 5, 3, padding=1) for _ in levels)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """Rows of logit, box, offsets and anchor. In training, the first shot's rows follow."""
        levels = list(stages)
        for extra in self.extra:
            levels.append(extra(levels[-1]))
        pairs = zip(self.enhance, levels, [*levels[1:], None], strict=True)
        enhanced = [enhance(maps, coarser) for enhance, maps, coarser in pairs]
        pixel = one_pixel(stages)
        rows = _shoot(self.second, enhanced, pixel)
        return (
            torch.cat([rows, _shoot(self.first, levels, pixel / 2)], 1) if self.training else rows
        )

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The progressive anchor loss: the sum of both shots' losses."""
        second, first = outputs.chunk(2, 1)
        return shot_loss(second, targets) + shot_loss(first, targets)


def _shoot(layers: nn.ModuleList, levels: Sequence[Tensor], unit: Tensor) -> Tensor:
    rows = []
    for layer, maps, width in zip(layers, levels, _ANCHOR_WIDTHS, strict=True):
        logits, offsets = layer(maps).flatten(2).mT.float().split((1, 4), 2)
        centres, sides = cell_centres(maps), width * unit * unit.new_tensor(_ANCHOR_SHAPE)
        shift, growth = (offsets * unit.new_tensor(_VARIANCES)).chunk(2, 2)
        middles, halves = centres + shift * sides, sides * growth.clamp(max=4).exp() / 2
        anchors = torch.cat([centres - sides / 2, centres + sides / 2], 1).expand_as(offsets)
        rows.append(torch.cat([logits, middles - halves, middles + halves, offsets, anchors], 2))
    return torch.cat(rows, 1)


def match(anchors: Tensor, faces: Tensor) -> Tensor:
    """Each anchor's face, or -1. A face gets its best anchor, however little they overlap."""
    from torchvision.ops import box_iou

    if not len(faces):
        return anchors.new_full((len(anchors),), -1, dtype=torch.long)
    # In parts: a crowd of thousands would need gigabytes of intermediate results.
    overlaps = torch.cat([box_iou(anchors, part) for part in faces.split(256)], 1)
    best, owner = overlaps.max(1)
    owner = owner.masked_fill(best < _MATCHING_OVERLAP, -1)
    owner[overlaps.argmax(0)] = torch.arange(len(faces), device=faces.device)
    return owner


def is_ignored(anchors: Tensor, targets: Tensor) -> Tensor:
    """The anchors that match a box to ignore, or lie in one."""
    boxes = ignored_boxes(targets)
    boxes = boxes[has_area(boxes)]
    return (match(anchors, boxes) >= 0) | mostly_within(anchors, boxes)


def shot_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy with the hardest negatives, and smooth L1 on the positives' offsets."""
    from torchvision.ops import box_convert

    total, positives = outputs.new_zeros(()), 0
    for rows, padded in zip(outputs, targets, strict=True):
        logits, offsets, anchors = rows[:, 0], rows[:, 5:9], rows[:, 9:].detach()
        owner = match(anchors, faces := padded[has_area(padded)])
        chosen = owner >= 0
        count = int(chosen.sum())
        anchor, face = (
            box_convert(boxes, "xyxy", "cxcywh")
            for boxes in (anchors[chosen], faces[owner[chosen]])
        )
        shift, growth = (face - anchor)[:, :2] / anchor[:, 2:], (face / anchor)[:, 2:].log()
        wanted = torch.cat([shift, growth], 1) / rows.new_tensor(_VARIANCES)
        background = logits[~chosen & ~is_ignored(anchors, padded)]
        negatives = min(_NEGATIVES_FOR_A_POSITIVE * max(count, 1), len(background))
        total = total + F.softplus(-logits[chosen]).sum()
        total = total + F.softplus(background.topk(negatives).values).sum()
        total = total + F.smooth_l1_loss(offsets[chosen], wanted, reduction="sum")
        positives += count
    return total / max(positives, 1)
