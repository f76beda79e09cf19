"""One Cityscapes class for each pixel: what both segmenters share, and our light one."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.media.masks import IGNORED
from n2d3_core.ops.resizing import average_to, enlarge, resize
from n2d3_core.understanding.fpn import Pyramid
from n2d3_core.understanding.head import Head

_HARD_CLASSES = (3, 4, 5, 6, 7, 11, 12, 14, 15, 16, 17, 18)  # Cityscapes' small or rare ones.
_PLACE_WEIGHT = 8  # Two channels among hundreds would take long to be heard.
_RARITY = 0.35


def best_classes(output: Tensor, size: Sequence[int]) -> Tensor:
    """Class ids (H, W). A class at a time, as all would take a gigabyte at 12 megapixels."""
    best = output.new_full(tuple(size), -torch.inf)
    ids = torch.zeros_like(best, dtype=torch.uint8)
    for index, logits in enumerate(output):
        enlarged = resize(logits[None, None], size)[0, 0]
        ids.masked_fill_(enlarged > best, index)
        torch.maximum(best, enlarged, out=best)
    return ids


class Segmenter(Head):
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        logits, masks = _at_half_size(logits, targets)
        total = F.cross_entropy(logits, masks, ignore_index=IGNORED, reduction="sum")
        return total / (masks != IGNORED).sum().clamp(min=1)

    def answer(self, output: Tensor, size: Sequence[int]) -> Tensor:
        return best_classes(output, size)

    def anchors(self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]) -> Tensor:
        """The token nearest the centroid of the largest hard class, among those that hold it."""
        hard = targets[:, None] == targets.new_tensor(_HARD_CLASSES).view(-1, 1, 1)
        shares = average_to(hard.float(), grid).flatten(2)
        largest = shares[torch.arange(len(shares)), shares.sum(2).argmax(1)]
        places = torch.cartesian_prod(*map(torch.arange, grid)).to(largest)
        centroid = largest @ places / largest.sum(1, keepdim=True).clamp(min=1e-9)
        distances = (
            (places - centroid[:, None]).square().sum(2).masked_fill(largest == 0, torch.inf)
        )
        fallback = super().anchors(similarity, targets, grid)
        return torch.where(largest.any(1), distances.argmin(1), fallback)


class LightSegmenter(Segmenter):
    """Ours. Its loss favours a batch's rare classes and adds their Dice loss, as mIoU would."""

    def __init__(self, channels: Sequence[int], classes: int, width: int) -> None:
        super().__init__()
        self.pyramid = Pyramid([*channels[:-1], channels[-1] + 2], width)
        self.classify = nn.Conv2d(width, classes, 1)

    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        # Where a night shows nothing, the place in the picture still says road or sky.
        *fine, coarse = stages
        axes = (torch.linspace(-1, 1, side, device=coarse.device) for side in coarse.shape[2:])
        down, across = torch.meshgrid(*axes, indexing="ij")
        places = _PLACE_WEIGHT * torch.stack([down, across.abs()]).expand(len(coarse), -1, -1, -1)
        coarse = torch.cat([coarse, places.to(coarse.dtype)], 1)
        logits: Tensor = self.classify(self.pyramid([*fine, coarse])[0])
        return logits

    def look(self, read: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        return read(pictures).lerp(read(pictures.flip(3)).flip(3), 0.5)

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        logits, masks = _at_half_size(logits, targets)
        known, classes = (masks != IGNORED).flatten(), logits.shape[1]
        truth = masks.flatten().clamp(max=classes - 1)
        log_shares = logits.movedim(1, 3).flatten(0, 2).log_softmax(1)
        of_truth, weights = log_shares.gather(1, truth[:, None])[:, 0], known.float()
        hits = weights.new_zeros(classes).index_add(0, truth, of_truth.exp() * weights)
        present = weights.new_zeros(classes).index_add(0, truth, weights)
        overlaps = 2 * hits / (weights @ log_shares.exp() + present + 1)
        dice = ((1 - overlaps) * (present > 0)).sum() / (present > 0).sum().clamp(min=1)
        weights = weights * (present + 20)[truth] ** -_RARITY
        return 2 * dice - of_truth @ weights / weights.sum().clamp(min=1e-6)


def _at_half_size(logits: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Twice the logits' size: the full size costs four times as much, and teaches no more."""
    masks = targets[:, ::2, ::2]
    return enlarge(logits, masks.shape[1:]), masks
