"""The restoring generator's part at full size, which tells fine detail from noise and blocks."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from n2d3_core.ops.convolutions import Convolution
from n2d3_core.ops.dct import ORTHOGONAL_COLOURS, dct_basis

BLOCK = 4
CONTEXT_CHANNELS = 16
_CHROMA_PATTERNS = [0, 1, 2, 4, 5, 6, 8, 9]  # The coarser half.


class DetailFilter(nn.Module):
    """Scales each DCT coefficient of 4 × 4 blocks, by a gate that it learns. It can paint nothing.

    A gate sees the sizes of the coefficients nearby, and what the U-Net says of the place.
    """

    patterns: Tensor

    def __init__(self) -> None:
        super().__init__()
        basis = dct_basis(BLOCK)
        luma, *chroma = F.normalize(torch.tensor(ORTHOGONAL_COLOURS))[:, None, :, None]
        patterns = [luma * basis[:, None], *(c * basis[_CHROMA_PATTERNS, None] for c in chroma)]
        self.register_buffer("patterns", torch.cat(patterns).unflatten(2, (BLOCK, BLOCK)))
        self.sizes = Convolution(len(self.patterns), CONTEXT_CHANNELS, 1)
        self.neighbours = nn.Conv2d(CONTEXT_CHANNELS, CONTEXT_CHANNELS, 3, padding=1)
        self.gates = Convolution(CONTEXT_CHANNELS, len(self.patterns), 1)
        for weight in self.gates.parameters():
            nn.init.zeros_(weight)

    def forward(self, detail: Tensor, context: Tensor, gain: Tensor) -> Tensor:
        """`context` and `gain` have a value for each block of `detail`."""
        coefficients = F.conv2d(detail, self.patterns, stride=BLOCK)
        sizes = self.sizes(coefficients.abs().add_(0.004).log_()) + context
        # The logarithms lie around -4. To centre them here spares a pass over twice the channels.
        sizes = sizes + 4 * self.sizes.weight.sum(1)
        nearby = F.leaky_relu(self.neighbours(F.leaky_relu(sizes, 0.2)), 0.2)
        kept = (self.gates(nearby).sigmoid_() * (2 * gain)).mul_(coefficients)
        # A transposed convolution, in the form that keeps to channels-last.
        blocks = kept.permute(0, 2, 3, 1) @ self.patterns.permute(0, 2, 3, 1).flatten(1)
        rows = blocks.unflatten(3, (BLOCK, -1)).transpose(2, 3)
        return rows.reshape(len(detail), *detail.shape[2:], 3).permute(0, 3, 1, 2)
