"""The feature maps of frozen pretrained networks, as discriminators and losses read them."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from n2d3_core.media.pretrained import Pretrained
from n2d3_core.translation.layers import ChannelNorm

_STAGES = 2, 3, 4  # In timm's count: strides 4 to 16 of a VGG, and 8 to 32 of a ResNet.
_DINOV2_BLOCKS = 3, 7, 11
_DINOV2_PATCH, _TOKEN_SIDE = 14, 16


class FrozenStages:
    """Three stages of a timm network. No module, so that its weights stay out of checkpoints.

    DINOv2 gives a token for each 16 × 16 pixels, as a map.
    """

    def __init__(
        self, name: str, device: torch.device, bfloat16: bool, stages: Sequence[int] = ()
    ) -> None:
        self._tokens = "dinov2" in name
        options = {"dynamic_img_size": True} if self._tokens else {}
        stages = stages or (_DINOV2_BLOCKS if self._tokens else _STAGES)
        self._network = Pretrained(name, features_only=True, out_indices=stages, **options)
        self.channels = [stage.shape[1] for stage in self(torch.zeros(1, 3, 64, 64))]
        self._network.prepare(device, bfloat16)

    def __call__(self, pictures: Tensor) -> list[Tensor]:
        if not self._tokens:
            return list(self._network(pictures))
        size = [side // _TOKEN_SIDE * _DINOV2_PATCH for side in pictures.shape[2:]]
        blocks = self._network(F.interpolate(pictures, size, mode="bilinear"))
        return [ChannelNorm()(tokens) for tokens in blocks]
