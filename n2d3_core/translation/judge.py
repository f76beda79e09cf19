"""A frozen pretrained network, and the discriminator that reads its features."""

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.media.pretrained import Pretrained
from n2d3_core.translation.discriminators import FeatureCritic

_STAGES = (2, 3, 4)  # In timm's count: strides 4 to 16 of a VGG, and 8 to 32 of a ResNet.


class FrozenJudge:
    """`critic` belongs in a checkpoint; `backbone` never changes."""

    def __init__(self, name: str, width: int, device: torch.device, bfloat16: bool) -> None:
        self.backbone = Pretrained(name, features_only=True, out_indices=_STAGES)
        self.channels = [stage.shape[1] for stage in self.backbone(torch.zeros(1, 3, 64, 64))]
        self.backbone.prepare(device, bfloat16)
        self.critic = FeatureCritic(width, self.channels)


def glimpses(batches: tuple[Tensor, ...], index: int, rng: torch.Generator) -> list[Tensor]:
    """A quarter of the pixels, for a costly frozen network: by turns the scene and a close-up."""
    if index % 2 == 0:
        return [F.avg_pool2d(crops, 2) for crops in batches]
    height, width = (side // 2 for side in batches[0].shape[2:])
    top, left = (
        int(torch.randint(side + 1, (), generator=rng, device=rng.device))
        for side in (height, width)
    )
    return [crops[..., top : top + height, left : left + width] for crops in batches]
