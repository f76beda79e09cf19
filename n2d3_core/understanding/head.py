"""A task's last layers, with its loss, its predictions and the anchors of the contrast loss."""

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
    def postprocess(self, output: Tensor, size: Sequence[int]) -> Tensor:
        """Turn one picture's raw output into a prediction. `size` is its height and width."""

    def infer(self, network: Callable[[Tensor], Tensor], pictures: Tensor) -> Tensor:
        """The outputs at test time. A head may run the `network` on mirrored or rescaled views."""
        return network(pictures)

    def contrast_anchors(
        self, similarity: Tensor, targets: Tensor, grid: tuple[int, int]
    ) -> Tensor:
        """For each picture, the token (B,) around which the contrast loss draws its region.

        By default, the one with the largest response in the teacher's similarity (B, T, T).
        """
        return similarity.sum(2).argmax(1)
