"""How long a run lasts, and learning-rate schedules over the share of it that is spent."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """Steps, minutes or both. The first to run out ends the run."""

    steps: int | None = None
    minutes: float | None = None

    def spent(self, step: int, seconds: float) -> float:
        """The share of the budget that is gone, from 0 to 1."""
        by_steps = step / self.steps if self.steps else 0.0
        by_time = seconds / (60 * self.minutes) if self.minutes else 0.0
        return min(1.0, max(by_steps, by_time))

    def __str__(self) -> str:
        limits = [f"{self.steps} steps"] if self.steps else []
        return " or ".join(limits + ([f"{self.minutes:g} minutes"] if self.minutes else []))


def hold_then_decay(spent: float) -> float:
    """N2D3's Appendix D: constant for half of the run, then polynomial decay with power 0.9."""
    return float(min(1.0, 2 * (1 - spent)) ** 0.9)


def cosine(spent: float) -> float:
    return (1 + math.cos(math.pi * spent)) / 2
