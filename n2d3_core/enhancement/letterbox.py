"""Black bars around a picture, which are no part of its scene."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

_BLACK = 4.5 / 255
_UNEVEN = 0.1


class Letterbox(NamedTuple):
    """Whether each row (H,) and each column (W,) is the scene's. No size depends on the pixels."""

    rows: Tensor
    columns: Tensor

    @classmethod
    def of(cls, picture: Tensor) -> Self:
        """For one picture (1, 3, H, W)."""
        values = picture[0].detach().contiguous()
        return cls(_scene(values.amax(2).amax(0)), _scene(values.amax((0, 1))))

    def sample(self, picture: Tensor, side: int) -> Tensor:
        """A square of evenly spread single pixels of the scene."""
        shares = (torch.arange(side, device=picture.device) + 0.5) / side
        for axis, scene in enumerate(self, 2):
            first = (scene.cumsum(0) == 0).sum()
            picture = picture.index_select(axis, first + (shares * scene.sum()).long())
        return picture

    def restore(self, result: Tensor, picture: Tensor) -> Tensor:
        """The result, with the picture's own bars."""
        if result.is_cpu and not torch.compiler.is_exporting() and all(map(torch.all, self)):
            return result
        return result.where(self.rows[:, None] & self.columns, picture)


def _scene(brightest: Tensor) -> Tensor:
    """Bars come in equal pairs. A black sky has no partner."""
    lit = (brightest > _BLACK).int()
    before, after = lit.cumsum(0) == 0, lit.flip(0).cumsum(0).flip(0) == 0
    first, last = before.sum(), after.sum()
    paired = ((first - last).abs() <= _UNEVEN * first + 1) & (first > 1) & (lit.sum() > 0)
    return ~((before | after) & paired)
