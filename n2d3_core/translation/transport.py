"""Weights for DegNCE's negatives, by optimal transport within each region (Eq. 14).

Each function takes cosines (B, K, K) between anchors and keys, and a symmetric block mask
`negatives` with an empty diagonal. It returns log-weights, -inf outside the mask.
"""

import torch
from torch import Tensor


def uniform_log_weights(cosines: Tensor, negatives: Tensor) -> Tensor:
    """No reweighting: every negative counts once."""
    return torch.zeros_like(cosines).masked_fill(~negatives, -torch.inf)


def transport_log_weights(
    cosines: Tensor, negatives: Tensor, epsilon: float = 1.0, iterations: int = 10
) -> Tensor:
    """The entropic plan with kernel exp(cos / ε), scaled so that each anchor's weights average 1.

    Similar (hard) negatives get more weight, and no key can be every anchor's favourite.
    """
    count = negatives.sum(-1, keepdim=True)
    # A patch alone in its region sends its mass to itself; an empty row would give NaN.
    alone = torch.diag_embed(count[..., 0] == 0)
    log_plan = (cosines / epsilon).masked_fill(~(negatives | alone), -torch.inf)
    for _ in range(iterations):  # Sinkhorn in the log domain: columns, then rows, sum to 1.
        log_plan = log_plan.log_softmax(-2).log_softmax(-1)
    return log_plan + count.log()


def literal_log_weights(cosines: Tensor, negatives: Tensor, temperature: float) -> Tensor:
    """Eq. 14 as printed: the cheapest plan under the cost exp(cos / τ), with no entropy.

    Its optimum is a permutation, which leaves each anchor one easy negative.
    """
    from scipy.optimize import linear_sum_assignment

    alone = torch.diag_embed(~negatives.any(-1))
    costs = (cosines.cpu().double().nan_to_num() / temperature).exp()  # The loss will show a NaN.
    costs.masked_fill_(~(negatives | alone).cpu(), torch.inf)
    chosen = torch.zeros(costs.shape, dtype=torch.bool)
    for plan, cost in zip(chosen, costs, strict=True):
        plan[linear_sum_assignment(cost.numpy())] = True
    return uniform_log_weights(cosines, chosen.to(negatives.device) & negatives)
