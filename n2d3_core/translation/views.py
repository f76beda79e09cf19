"""The parts of a crop that a costly frozen network gets to see."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.draws import uniform
from n2d3_core.ops.resizing import size_of_area

_CLOSEST = 0.45
_OVERHANG = 0.06
_GREY = 0.4


class RandomViews:
    """For each crop, its whole scene or a close-up, `shrink` times smaller than the crop.

    A view may hang over the border, so that a stripe there is seen. No two share a pixel grid,
    so the generator cannot learn patterns that fool a network only on its own grid.
    """

    def __init__(self, crops: Tensor, shrink: float, rng: torch.Generator) -> None:
        height, width = size_of_area(crops, crops.shape[2:].numel() / shrink**2)
        zoom, x, y = uniform(crops, 3, rng).unbind(1)
        zoom = (_CLOSEST + 2 * (1 - _CLOSEST) * zoom).clamp(max=1)
        columns, rows = (
            zoom * ((2 * torch.arange(side, device=crops.device) + 1) / side - 1)
            + (2 * place - 1) * (1 - zoom + _OVERHANG)
            for side, place in ((width, x), (height, y))
        )
        self._grid = torch.stack(torch.broadcast_tensors(columns, rows.mT), 3)

    def __call__(self, pictures: Tensor) -> Tensor:
        """Of any pictures that are aligned with the crops. What overhangs is grey."""
        rows = pictures[:, :, 1:] + pictures[:, :, :-1]  # Against aliasing.
        smooth = rows[..., 1:] + rows[..., :-1] - 4 * _GREY
        seen = F.grid_sample(smooth, self._grid, align_corners=False) / 4 + _GREY
        return seen.contiguous(memory_format=torch.channels_last)

    def of_maps(self, maps: Tensor, side: int) -> Tensor:
        """Coarse maps of the crops, at the centre of each square of this `side` in the views."""
        centres = self._grid[:, side // 2 :: side, side // 2 :: side]
        return F.grid_sample(maps.float(), centres, align_corners=False)


def glimpses(batches: Sequence[Tensor], index: int, rng: torch.Generator) -> list[Tensor]:
    """A quarter of the pixels, for a costly frozen network: by turns the scene and a close-up."""
    if index % 2 == 0:
        return [F.avg_pool2d(crops, 2) for crops in batches]
    rows, columns = (_random_half(side, rng) for side in batches[0].shape[2:])
    return [crops.index_select(2, rows).index_select(3, columns) for crops in batches]


def _random_half(length: int, rng: torch.Generator) -> Tensor:
    """Indices and not a slice, whose start a GPU would have to stop and report."""
    start = torch.randint(length // 2 + 1, (), generator=rng, device=rng.device)
    return start + torch.arange(length // 2, device=rng.device)
