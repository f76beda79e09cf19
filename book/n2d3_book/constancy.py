"""The UniPrior supplement's Table 1: how alike a dark and a lit picture are, inside a network."""

from collections.abc import Iterable

import torch
from torch import Tensor

from n2d3_core.evaluation.similarity import structural_similarity
from n2d3_core.physics.signal_prior import as_grey_levels
from n2d3_core.understanding.network import TaskNetwork


@torch.inference_mode()
def constancy(network: TaskNetwork, pairs: Iterable[tuple[Tensor, Tensor]]) -> dict[str, float]:
    """Means over pairs of pictures (1, 3, H, W), at their own size."""
    rows = []
    for pair in pairs:
        stages, priors = network.encode(torch.cat(pair).to(network.statistics.device))
        row = {f"block {n} MSE": float(stages[n - 1].diff(dim=0).square().mean()) for n in (3, 4)}
        if priors is not None:
            row = {
                "prior SSIM": float(structural_similarity(*as_grey_levels(priors).chunk(2)))
            } | row
        rows.append(row)
    return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}
