"""The discrete cosine transform of blocks, and the colours that codecs apply it to."""

import torch
from torch import Tensor

# Rows give JPEG's Y, Cb and Cr from R, G and B.
LUMA_AND_CHROMA = ((0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312))
ORTHOGONAL_COLOURS = (1.0, 1.0, 1.0), (1.0, 0.0, -1.0), (1.0, -2.0, 1.0)


def dct_basis(side: int) -> Tensor:
    """The orthonormal patterns (side², side²) of a block: one in each row, flattened row by row."""
    steps = torch.arange(side)
    waves = torch.cos(torch.pi * steps[:, None] * (steps + 0.5) / side)
    waves = waves / waves.norm(dim=1, keepdim=True)
    return torch.kron(waves, waves)
