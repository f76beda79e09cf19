"""Ours: a video's tone curve moves slowly, as a camera's exposure does, and jumps only at a cut."""

import torch
from torch import Tensor
from torch.nn import functional as F

_FOLLOWING = 0.05  # Of the gap, in each frame. A lasting change is half followed in 33 frames.
_CELLS = 16
_LEAST_LIKENESS = 0.35
_FAINT = 0.02  # Edges this weak are noise, and tell of no cut.
_HASTE = 15


class SteadyExposure:
    def __init__(self) -> None:
        self._before: tuple[Tensor, Tensor, Tensor] | None = None

    def __call__(self, sample: Tensor, curve: Tensor) -> Tensor:
        """The curve to use for the next frame, from its sample and the curve that it wants."""
        cells, goal = (F.adaptive_avg_pool2d(sample, _CELLS).mean(1) + 2 / 255).log(), curve
        if self._before:
            old_cells, old_goal, old_curve = self._before
            # Where all of the scene brightens, as in a fade, a late exposure would burn it out.
            rise = (cells - old_cells).quantile(0.2).clamp(min=0)
            share = (_FOLLOWING + _HASTE * rise).clamp(max=1)
            share = share.where(_likeness(cells, old_cells) > _LEAST_LIKENESS, 1)
            # Two averages in a row, so that the exposure also starts to move gently.
            goal = old_goal.lerp(curve, share)
            curve = old_curve.lerp(goal, share)
        self._before = cells, goal, curve
        return curve


def _likeness(*frames: Tensor) -> Tensor:
    """Of the steps between cells, which more light leaves alone. No one step counts for much."""
    new, old = (
        torch.cat([(4 * cells.diff(dim=axis)).tanh().flatten() for axis in (1, 2)])
        for cells in frames
    )
    return (2 * (new * old).mean() + _FAINT) / ((new**2 + old**2).mean() + _FAINT)
