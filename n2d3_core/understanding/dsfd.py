"""The paper's face detector: DSFD, the dual shot face detector (Li et al., 2019).

The first shot reads six levels of the backbone, with anchors half as large. The second reads their
enhanced forms, and alone gives the faces.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.boxes import AT_ONCE, box_iou, centres_and_sides, has_area, mostly_within
from n2d3_core.ops.resizing import enlarge
from n2d3_core.understanding.detection import cell_centres, ignored_boxes, one_pixel

_ANCHOR_WIDTHS = (16, 32, 64, 128, 256, 512)
_ANCHOR_TALLNESS = 1.5
_SHIFT_UNIT, _GROWTH_UNIT = 0.1, 0.2  # SSD's "variances".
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


class DualShot(nn.Module):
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
        across, down = width * unit
        centres, sides = cell_centres(maps), torch.stack([across, down * _ANCHOR_TALLNESS])
        shift, growth = offsets[..., :2] * _SHIFT_UNIT, offsets[..., 2:] * _GROWTH_UNIT
        middles, halves = centres + shift * sides, sides * growth.clamp(max=4).exp() / 2
        anchors = torch.cat([centres - sides / 2, centres + sides / 2], 1).expand_as(offsets)
        rows.append(torch.cat([logits, middles - halves, middles + halves, offsets, anchors], 2))
    return torch.cat(rows, 1)


def match(anchors: Tensor, targets: Tensor) -> Tensor:
    """Each anchor's face, or -1. A face gets its best anchor, however little they overlap."""
    best, owner = anchors.new_zeros(len(anchors)), torch.full_like(anchors[:, 0], -1).long()
    favourites = []
    for start in range(0, len(targets), AT_ONCE):
        overlaps = box_iou(anchors, targets[start : start + AT_ONCE])
        overlap, face = overlaps.max(1)
        owner = torch.where((overlap > best) & (overlap >= _MATCHING_OVERLAP), start + face, owner)
        best = best.maximum(overlap)
        favourites.append(overlaps.argmax(0))
    faces = torch.arange(len(targets), device=targets.device).masked_fill(~has_area(targets), -1)
    claimed = torch.full_like(owner, -1).scatter_reduce(0, torch.cat(favourites), faces, "amax")
    return torch.where(claimed >= 0, claimed, owner)


def is_ignored(anchors: Tensor, targets: Tensor) -> Tensor:
    """The anchors that match a box to ignore, or lie in one."""
    boxes = ignored_boxes(targets)
    return (match(anchors, boxes) >= 0) | mostly_within(anchors, boxes)


def shot_loss(outputs: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy with the hardest negatives, and smooth L1 on the positives' offsets.

    Anchors are masked and never picked out, which would make each picture wait for the GPU.
    """
    logits, offsets, anchors = outputs[..., 0], outputs[..., 5:9], outputs[0, :, 9:].detach()
    owner = torch.stack([match(anchors, boxes) for boxes in targets])
    ignored = torch.stack([is_ignored(anchors, boxes) for boxes in targets])
    positive = owner >= 0
    count = positive.sum(1, keepdim=True)

    faces = targets.gather(1, owner.clamp(min=0)[..., None].expand(-1, -1, 4))
    middles, sides = centres_and_sides(torch.where(positive[..., None], faces, anchors))
    centres, units = centres_and_sides(anchors)
    shift, growth = (middles - centres) / units, (sides / units).log()
    wanted = torch.cat([shift / _SHIFT_UNIT, growth / _GROWTH_UNIT], 2)
    misfit = F.smooth_l1_loss(offsets, wanted, reduction="none").sum(2)
    of_faces = (F.softplus(-logits) + misfit) * positive

    hardest = logits.masked_fill(positive | ignored, -torch.inf).sort(descending=True).values
    ranks = torch.arange(len(anchors), device=anchors.device)
    of_background = F.softplus(hardest) * (ranks < _NEGATIVES_FOR_A_POSITIVE * count.clamp(min=1))
    return (of_faces.sum() + of_background.sum()) / count.sum().clamp(min=1)
