"""What a translation step has computed, for its losses to read."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from n2d3_core.translation.sources import Sources
from n2d3_core.translation.views import RandomViews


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
    sources: Sources
    """The crops, with each twin's right answer."""
    shrink: float
    """How many times smaller than the crops their `views` are."""
    late_features: list[tuple[Tensor, Tensor]]
    """Once the late discriminator has taken over: its stages, for `day` and for `translated`."""
    rng: torch.Generator
    """Draw random numbers from this alone, and a resumed run will repeat them."""

    @cached_property
    def views(self) -> RandomViews:
        """Call it on pictures before a costly network. A step's losses share these views."""
        return RandomViews(self.night, self.shrink, self.rng)
