"""LOL (Wei et al., 2018): each scene in a short exposure and in a normal one."""

from collections.abc import Iterator
from pathlib import Path

from torch import Tensor

from n2d3_core.datasets import pairs
from n2d3_core.media.pictures import read_picture
from n2d3_core.media.tensors import to_tensor


def read_pairs(split: Path) -> Iterator[tuple[Tensor, Tensor]]:
    """The pictures (1, 3, H, W) of `split/low` and `split/high`, where `split` is `eval15`, say."""
    for low, high in pairs.read(split).references.items():
        yield to_tensor(read_picture(low)), to_tensor(read_picture(high))
