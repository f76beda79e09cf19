"""Ours: a video's tone curve moves slowly, as a camera's exposure does, and jumps only at a cut."""

import torch
from torch import Tensor
from torch.nn import functional as F

_FOLLOWING = 0.05  # Of the gap, in each frame. A lasting change is half followed in 33 frames.
_CELLS = 16
_LEAST_LIKENESS = 0.35
_FAINT = 0.02  # Edges this weak are noise, and tell of no cut.


class SteadyExposure:
    def __init__(self) -> None:
        self._before: tuple[Tensor, Tensor, Tensor] | None = None

    def __call__(self, sample: Tensor, curve: Tensor) -> Tensor:
        """The curve to use for the next frame, from its sample and the curve that it wants."""
        edges, goal = _edges(sample), curve
        if self._before:
            old_edges, old_goal, old_curve = self._before
            likeness = (2 * (edges * old_edges).mean() + _FAINT) / (
                (edges**2 + old_edges**2).mean() + _FAINT
            )
            # Two averages in a row, so that the exposure also starts to move gently.
            share = torch.where(likeness > _LEAST_LIKENESS, _FOLLOWING, 1.0)
            goal = old_goal.lerp(curve, share)
            curve = old_curve.lerp(goal, share)
        self._before = edges, goal, curve
        return curve


def _edges(sample: Tensor) -> Tensor:
    """Ratios of neighbouring cells, which more light leaves alone. No headlight counts for much."""
    cells = (F.adaptive_avg_pool2d(sample, _CELLS).mean(1) + 2 / 255).log()
    return torch.cat([(4 * cells.diff(dim=axis)).tanh().flatten() for axis in (1, 2)])
