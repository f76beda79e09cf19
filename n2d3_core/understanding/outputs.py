"""What a UniPrior step has computed, for its losses to read."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor


class View(NamedTuple):
    """A batch on its way through the network."""

    pictures: Tensor
    """(B, 3, H, W) in [0, 1]."""
    prior: Tensor | None
    """The signal prior (B, 6, H, W), if the method has one."""
    stages: list[Tensor]
    """The backbone's features, from stride 4 on. Under autocast they are bfloat16."""
    logits: Tensor
    """The head's raw outputs."""


class TeacherTargets(NamedTuple):
    """For the N pictures of the batch that the teacher saw, each as T tokens."""

    similarity: Tensor
    """The teacher's cosines (N, T, T) between the day picture's tokens."""
    tiles: Tensor
    """The backbone's first stage under each token (2N, T, C): by day, and then in the twins."""
    anchors: Tensor
    """The token (N,) around which the contrast loss draws its region."""


@dataclass(frozen=True)
class UniPriorOutputs:
    """A loss of your own might be::

    Loss("agree", 0.1, lambda outputs: F.mse_loss(outputs.twin.logits, outputs.day.logits))
    """

    day: View
    twin: View
    """The day pictures' dark twins. The method `day_only` makes none, and this is `day`."""
    targets: Tensor
    """The labels of both, as the task's head takes them."""
    teacher: TeacherTargets | None
    """With a `contrast_weight` or an `alignment_weight`, in the method `full`."""
    rng: torch.Generator
    """Draw random numbers from this alone, and a resumed run will repeat them."""
