"""The conventions that both face detectors follow.

Boxes are x1, y1, x2, y2 in shares of the picture's width and height. Targets are (B, N, 4), padded
with boxes of no area. A target with its two corners swapped is neither a face nor background.
An output has a row for each candidate, which starts with a logit and a box.
"""

from collections.abc import Sequence

import torch
from torch import Tensor


def ignored_boxes(targets: Tensor) -> Tensor:
    """The targets with their corners swapped, so that only those to ignore have an area."""
    return targets.roll(2, -1)


def cell_centres(maps: Tensor) -> Tensor:
    """The (x, y) of each cell of maps (B, C, H, W), row by row: (H × W, 2)."""
    axes = ((torch.arange(n, device=maps.device) + 0.5) / n for n in maps.shape[2:])
    return torch.cartesian_prod(*axes).flip(1)


def one_pixel(stages: Sequence[Tensor]) -> Tensor:
    """The width and height of one of the input's pixels."""
    height, width = stages[0].shape[2:]
    return 1 / torch.stack(
        [torch.full((), 4 * n, device=stages[0].device) for n in (width, height)]
    )
