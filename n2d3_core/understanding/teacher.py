"""A frozen DINOv2, which says which parts of a day picture belong together."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.errors import SettingsError
from n2d3_core.media.pretrained import Pretrained
from n2d3_core.ops.resizing import average_to, resize

_PATCH = 14


class Teacher(nn.Module):
    """Sees pictures of this shape on a `grid` of about `tokens` patches."""

    def __init__(self, name: str, height: int, width: int, tokens: int) -> None:
        super().__init__()
        if f"patch{_PATCH}" not in name:
            raise SettingsError(f"teacher must be a ViT with patches of {_PATCH}, not {name}.")
        scale = math.sqrt(tokens / (height * width))
        self.grid = max(1, round(height * scale)), max(1, round(width * scale))
        self.size = tuple(_PATCH * side for side in self.grid)
        self.vit = Pretrained(name, num_classes=0, global_pool="", img_size=self.size)

    @torch.no_grad()
    def forward(self, day: Tensor) -> Tensor:
        """The cosines (B, T, T) between patch tokens."""
        tokens = self.vit(resize(day, self.size))[:, -math.prod(self.grid) :]
        with torch.autocast(day.device.type, enabled=False):
            tokens = F.normalize(tokens.float(), dim=2)
            return tokens @ tokens.mT

    def tiles(self, maps: Tensor) -> Tensor:
        """A student's features (B, C, H, W), averaged under each token: (B, T, C)."""
        return average_to(maps.float(), self.grid).flatten(2).mT
