"""A task's last layers, with its loss, its answer and its anchors."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from torch import Tensor, nn


class Head(nn.Module, ABC):
    @abstractmethod
    def forward(self, stages: Sequence[Tensor]) -> Tensor:
        """Raw outputs (B, ...), from the backbone's stages."""

    @abstractmethod
    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor: ...

    @abstractmethod
    def answer(self, output: Tensor, size: Sequence[int]) -> Tensor:
        """What one picture's output says of it, at that picture's height and width."""

    def look(self, read: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        """The outputs at test time, when a head may `read` more than one view of the pictures."""
        return read(pictures)

    def anchors(self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]) -> Tensor:
        """For each picture, the token (B,) around which the contrast loss draws its region.

        By default, the one with the largest response in the teacher's similarity (B, T, T).
        """
        return similarity.sum(2).argmax(1)
