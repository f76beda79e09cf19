"""One Cityscapes class for each pixel."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.datasets import composites, street_scenes
from n2d3_core.evaluation.confusion import PredictedClasses, best_classes, mean_iou
from n2d3_core.media.masks import IGNORED
from n2d3_core.ops.resizing import average_to, enlarge
from n2d3_core.understanding.config import UniPriorConfig
from n2d3_core.understanding.fpn import FPN
from n2d3_core.understanding.head import Head
from n2d3_core.understanding.refinenet import RefineNet
from n2d3_core.understanding.tasks import FAST, Task

_HARD_CLASSES = (3, 4, 5, 6, 7, 11, 12, 14, 15, 16, 17, 18)  # Cityscapes' small or rare ones.
_PLACE_WEIGHT = 8  # Two channels among hundreds would take long to be heard.
_RARITY = 0.35


class Segmenter(Head):
    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        logits, masks = _at_half_size(logits, targets)
        total = F.cross_entropy(logits, masks, ignore_index=IGNORED, reduction="sum")
        return total / (masks != IGNORED).sum().clamp(min=1)

    def postprocess(self, output: Tensor, size: Sequence[int]) -> Tensor:
        return best_classes(output, size)

    def contrast_anchors(
        self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]
    ) -> Tensor:
        """The token nearest the centroid of the largest hard class, among those that hold it."""
        hard = torch.stack([targets == id_ for id_ in _HARD_CLASSES], 1)
        shares = average_to(hard.float(), grid).flatten(2)
        largest = shares[torch.arange(len(shares), device=shares.device), shares.sum(2).argmax(1)]
        axes = (torch.arange(side, device=shares.device) for side in grid)
        places = torch.cartesian_prod(*axes).float()
        centroid = largest @ places / largest.sum(1, keepdim=True).clamp(min=1e-9)
        distances = (
            (places - centroid[:, None]).square().sum(2).masked_fill(largest == 0, torch.inf)
        )
        fallback = super().contrast_anchors(similarity, targets, grid)
        return torch.where(largest.any(1), distances.argmin(1), fallback)


class RefineNetSegmenter(RefineNet, Segmenter):
    """The paper's."""


class LightSegmenter(Segmenter):
    """Ours. Its loss favours a batch's rare classes and adds their Dice loss, as mIoU would."""

    def __init__(self, channels: Sequence[int], classes: int, width: int) -> None:
        super().__init__()
        self.pyramid = FPN([*channels[:-1], channels[-1] + 2], width)  # As model files name it.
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

    def infer(self, network: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        return network(pictures).lerp(network(pictures.flip(3)).flip(3), 0.5)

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


def _head(channels: Sequence[int], classes: int, config: UniPriorConfig) -> Head:
    kind = LightSegmenter if config.head == "light" else RefineNetSegmenter
    return kind(channels, classes, config.head_width)


_WEIGHTS = {"decoding_weight": 0.01, "alignment_weight": 0.01}
TASK = Task(
    name="segment",
    kind="segmenter",
    head=_head,
    datasets={
        "samples": composites.STREETS,
        "cityscapes": street_scenes.CITYSCAPES,
        **street_scenes.NIGHT_TESTS,
        "bdd10k": street_scenes.BDD10K,
        "bdd10k-small": street_scenes.FOLDER,
        "folder": street_scenes.FOLDER,
    },
    score=PredictedClasses({"miou": mean_iou}),
    presets={
        "paper": {
            **_WEIGHTS,
            "backbone": "resnet101.tv_in1k",
            "height": 384,
            "width": 768,
            "zoom": 1.5,
            "batch_size": 16,
            "consistency_weight": 5.0,
            "contrast_weight": 1.0,
            "teacher_tokens": 1152,
            "learning_rate": 5e-4,
            "schedule": "constant",
        },
        "fast": {
            **_WEIGHTS,
            **FAST,
            "head": "light",
            "head_width": 64,
            "stages": 3,
            "height": 64,
            "width": 128,
            "zoom": 1.2,
            "batch_size": 8,
            "labelled_light": True,
            "brightened_share": 0.2,
            "consistency_weight": 1.0,
            "contrast_weight": 0.1,
            "teacher_tokens": 32,
            "taught_pictures": 1,
            "learning_rate": 2.5e-4,
            "head_rate": 16.0,
        },
    },
    paper_datasets=["cityscapes"],
    steps_on_samples=60,
    own_settings=["labelled_light", "stages", "head"],
)
