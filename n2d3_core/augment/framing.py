"""The same street from a camera that is not fixed behind a windscreen."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.augment.draws import either, uniform

_REFRAMED_SHARE = 0.3
_CLOSEST, _WIDEST = 0.4, 0.75


def reframed(batches: Sequence[Tensor], rng: torch.Generator) -> list[Tensor]:
    """Some crops become a tilted close-up, the same one in each batch.

    A generator that only ever sees a bonnet below and a sky above takes them for the sign of night.
    """
    chance, zoom, tilt, x, y = uniform(batches[0], 5, rng).flatten(1).unbind(1)
    zoom = _CLOSEST + (_WIDEST - _CLOSEST) * zoom
    shear, room = 0.3 * zoom * (tilt - 0.5), 1 - 1.15 * zoom
    rows = [zoom, -shear / 3, room * (2 * x - 1), shear, zoom, room * (1.5 * y - 0.9)]
    grid = F.affine_grid(torch.stack(rows, 1).view(-1, 2, 3), list(batches[0].shape), False)
    chosen = (chance < _REFRAMED_SHARE).view(-1, 1, 1, 1)

    def reframe(crops: Tensor) -> Tensor:
        return either(
            chosen, lambda: F.grid_sample(crops, grid, align_corners=False), lambda: crops
        )

    return list(map(reframe, batches))
