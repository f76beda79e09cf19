"""What training and inference ask of a generator."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor, nn


class Decoded(NamedTuple):
    """Translated crops, not yet clamped, and the logits of the sky if the generator marks it."""

    pictures: Tensor
    sky: Tensor | None = None


class Generator(nn.Module, ABC):
    """Maps night pictures (B, 3, H, W) in [0, 1] to day pictures."""

    # DegNCE compares the last layers of `encode`, which have this many channels.
    contrasted_channels: tuple[int, ...]

    @abstractmethod
    def encode(self, crops: Tensor) -> list[Tensor]:
        """The encoder's layers for training crops, from fine to coarse."""

    @abstractmethod
    def decode(self, crops: Tensor, features: list[Tensor], early: bool = False) -> Decoded:
        """The translation of training crops, from their own `encode`, perhaps `early` in a run."""

    def hidden_weights(self) -> list[Tensor]:
        """The kernels and matrices that Muon can train: none of a head, or of the pixels."""
        layers = [(n, w) for n, w in self.named_parameters() if w.ndim > 1 and min(w.shape[:2]) > 3]
        return [weight for name, weight in layers if "head" not in name and "gates" not in name]

    @abstractmethod
    def forward(self, pictures: Tensor) -> Tensor:
        """The translation of whole pictures of any size, at that size and in [0, 1]."""
