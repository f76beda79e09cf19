"""Black around a picture, which is no part of its scene."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from n2d3_core.ops.resizing import sampled_along

_BLACK_IN_BARS, _BLACK = 4.5 / 255, 1.5 / 255  # Compression stirs up a bar's edge.
_UNEVEN = 0.1
_MOSTLY_EMPTY = 0.35


class Letterbox(NamedTuple):
    """Whether each row (H,) and column (W,) lies between bars. No size depends on the pixels."""

    rows: Tensor
    columns: Tensor

    @classmethod
    def of(cls, picture: Tensor) -> Self:
        """For one picture (1, 3, H, W)."""
        values = picture[0].detach().contiguous()
        return cls(_between_bars(values.amax(2).amax(0)), _between_bars(values.amax((0, 1))))

    def sample(self, picture: Tensor, side: int) -> Tensor:
        """A square of evenly spread single pixels of the scene.

        It also leaves out margins that are black but for a caption, or have no partner.
        """
        shares = (torch.arange(side, device=picture.device) + 0.5) / side
        sample = picture = picture.detach()
        for axis, between_bars in enumerate(self):
            across = sampled_along(picture[0], 2 - axis, side)
            filled = (across.amax(0) > _BLACK).float().mean(1 - axis) * between_bars
            before, after = _ends(filled >= _MOSTLY_EMPTY * filled.amax(0))
            places = before.sum() + (shares * (~before & ~after).sum()).long()
            sample = sample.index_select(2 + axis, places)
        return sample

    def restore(self, result: Tensor, picture: Tensor) -> Tensor:
        """The result, with the picture's own bars."""
        if result.is_cpu and not torch.compiler.is_exporting() and all(map(torch.all, self)):
            return result
        return result.where(self.rows[:, None] & self.columns, picture)


def _between_bars(brightest: Tensor) -> Tensor:
    """Bars come in equal pairs. A black sky has no partner."""
    before, after = _ends(brightest > _BLACK_IN_BARS)
    first, last = before.sum(), after.sum()
    paired = ((first - last).abs() <= _UNEVEN * first + 1) & (first > 1) & ~before[-1]
    return ~((before | after) & paired)


def _ends(marked: Tensor) -> tuple[Tensor, Tensor]:
    """What comes before the first mark, and what after the last."""
    return marked.int().cumsum(0) == 0, marked.int().flip(0).cumsum(0).flip(0) == 0
