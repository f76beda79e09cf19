"""L_iip-consis: the prior should not change with the light."""

import math

from torch import Tensor


def consistency_loss(prior: Tensor, reference: Tensor, alpha: float = 0.9) -> Tensor:
    """L1 between priors (B, 6, H, W), without the errors above each picture's α quantile.

    Where a pixel is black or burnt out, no prior can be recovered, and trying would spoil the rest.
    """
    errors = (prior - reference.detach()).abs().flatten(1)
    rank = math.ceil(round(alpha * errors.shape[1], 6))
    kept = errors.detach() <= errors.detach().kthvalue(rank, 1, keepdim=True).values
    return ((errors * kept).sum(1) / kept.sum(1)).mean()
