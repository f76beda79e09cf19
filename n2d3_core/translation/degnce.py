"""Degradation-aware contrastive learning (Eq. 12-15)."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.translation import transport


def sample_patches(
    regions: Tensor, grid: Sequence[int], count: int, rng: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Draw distinct positions on a layer's `grid`, from each region in proportion to its area.

    Regions (B, H, W) -> flat positions (B, K) and their regions (B, K), sorted by region.
    """
    on_grid = F.interpolate(regions[:, None].float(), tuple(grid), mode="nearest-exact").flatten(1)
    batch, cells = on_grid.shape
    count = min(count, cells)
    # Shuffle within each region and lay the regions end to end; then walk in even strides.
    shuffled = (2 * on_grid + torch.rand(batch, cells, generator=rng, device=rng.device)).argsort(1)
    start = torch.randint(cells, (batch, 1), generator=rng, device=rng.device)
    positions = shuffled.gather(
        1, (start + cells * torch.arange(count, device=rng.device)) // count
    )
    return positions, on_grid.gather(1, positions).long()


def negative_mask(patch_regions: Tensor) -> Tensor:
    """An anchor's negatives are the other patches of its own region: (B, K) -> (B, K, K)."""
    same_region = patch_regions[:, :, None] == patch_regions[:, None, :]
    return same_region & ~torch.diag_embed(torch.ones_like(patch_regions, dtype=torch.bool))


def weighted_nce(
    anchors: Tensor,
    keys: Tensor,
    patch_regions: Tensor,
    reweighting: Literal["transport", "none", "literal"] = "transport",
    temperature: float = 0.07,
) -> Tensor:
    """Eq. 13, averaged over anchors. Anchors and keys are unit vectors (B, K, D).

    Key i is anchor i's positive. One region and no reweighting give Eq. 12.
    """
    cosines = anchors @ keys.detach().mT
    fixed, negatives = cosines.detach(), negative_mask(patch_regions)
    match reweighting:
        case "transport":
            log_weights = transport.transport_log_weights(fixed, negatives)
        case "literal":
            log_weights = transport.literal_log_weights(fixed, negatives, temperature)
        case "none":
            log_weights = transport.uniform_log_weights(fixed, negatives)
    log_weights.diagonal(dim1=1, dim2=2).zero_()  # The positive has weight 1.
    log_probabilities = (cosines / temperature + log_weights).log_softmax(-1)
    return -log_probabilities.diagonal(dim1=1, dim2=2).mean()


class ProjectionHead(nn.Sequential):
    """Appendix D: a two-layer MLP from one layer's features to the space of the loss."""

    def __init__(self, channels: int, width: int = 256) -> None:
        super().__init__(nn.Linear(channels, width), nn.ReLU(), nn.Linear(width, width))

    def embed(self, features: Tensor, positions: Tensor) -> Tensor:
        """Features (B, C, H, W) at flat positions (B, K) -> unit vectors (B, K, width)."""
        cells = features.permute(0, 2, 3, 1).flatten(1, 2)
        patches = cells.gather(1, positions[..., None].expand(-1, -1, cells.shape[2]))
        return F.normalize(self(patches.float()), dim=-1)


def degnce_loss(
    result_features: Sequence[Tensor],
    source_features: Sequence[Tensor],
    heads: Sequence[ProjectionHead],
    regions: Tensor,
    rng: torch.Generator,
    patches: int = 256,
    reweighting: Literal["transport", "none", "literal"] = "transport",
    temperature: float = 0.07,
) -> Tensor:
    """Eq. 15: the sum over layers of Eq. 13, with anchors in the result and keys in the source."""
    losses = []
    for result, source, head in zip(result_features, source_features, heads, strict=True):
        positions, patch_regions = sample_patches(regions, source.shape[2:], patches, rng)
        with torch.no_grad():
            keys = head.embed(source, positions)
        anchors = head.embed(result, positions)
        losses.append(weighted_nce(anchors, keys, patch_regions, reweighting, temperature))
    return torch.stack(losses).sum()
