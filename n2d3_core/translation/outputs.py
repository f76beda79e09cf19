"""What a translation step has computed, for its losses to read."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class GeneratorPass(NamedTuple):
    """Crops on their way through the generator: its input, its encoder's layers, and its output."""

    source: Tensor
    features: list[Tensor]
    result: Tensor
    sky_logits: Tensor | None


@dataclass(frozen=True)
class TranslationOutputs:
    """Pictures are (B, 3, H, W). A loss of your own might be::

    Loss("l1", 0.5, lambda outputs: (outputs.translated - outputs.night).abs().mean())
    """

    night: Tensor
    """The night crops, in [0, 1] and after augmentation."""
    day: Tensor
    """Unrelated day crops."""
    translated: Tensor
    """The generator's result for `night`. It is not clamped."""
    scores: list[Tensor]
    """The discriminator's maps for `translated`: 1 where it sees a real day, and 0 where not."""
    passes: dict[str, GeneratorPass]
    """Of "night"; of "day" with an `identity_weight`; and of the day's "twin" with its weight."""
    twin_sky: Tensor | None
    """The sky (B, 1, H, W) that was put out in the twins."""
    late_features: list[tuple[Tensor, Tensor]]
    """Once the late discriminator has taken over: its stages, for `day` and for `translated`."""
    rng: torch.Generator
    """Draw random numbers from this alone, and a resumed run will repeat them."""
