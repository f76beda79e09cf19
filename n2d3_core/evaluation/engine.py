"""The scoring engine. Each picture is decoded once, and only its metrics' tallies are kept.

It scores translators in `evaluation.scoring`, and tasks' networks in `understanding.scoring`.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from n2d3_core.datasets.layout import Example
from n2d3_core.errors import PictureError
from n2d3_core.evaluation.estimates import Estimate, Statistic, bootstrap, mean_of_draws
from n2d3_core.media.left_out import LeftOut
from n2d3_core.media.pictures import read_picture
from n2d3_core.progress import Progress, silent

# tallies[row][picture][metric]. A row is a method, or a condition such as "night".
Tallies = dict[str, dict[Path, dict[str, Any]]]


class Translated(NamedTuple):
    """What a translator's metrics observe: a night picture and its result, in 8 bits."""

    path: Path
    night: np.ndarray
    result: np.ndarray


class Prediction(NamedTuple):
    """A task's metric observes a list of these: one for each example in a picture.

    `seen` is the network's input (3, h, w), and `size` the example's own height and width. `truth`
    and `predicted` are classes (), masks (H, W), or boxes (N, 4) and scored boxes (M, 5).
    """

    example: Example
    seen: Tensor
    size: tuple[int, ...]
    classes: int
    truth: Tensor
    predicted: Tensor


class Metric[Seen](ABC):
    detail = ""
    """The name under which a task's `metrics.json` keeps `details`."""

    @abstractmethod
    def observe(self, seen: Seen) -> Any:
        """One picture's tally, which should be small, or None if the metric does not apply."""

    @abstractmethod
    def statistics(self, tallies: Sequence[Any]) -> dict[str, Statistic]:
        """Each of its scores, as a function of the indices that the bootstrap draws."""

    def estimate(self, tallies: Sequence[Any]) -> dict[str, Estimate]:
        statistics = self.statistics(tallies)
        return {name: bootstrap(score, len(tallies)) for name, score in statistics.items()}

    def protocol(self, tallies: Sequence[Any]) -> str:
        """How it was measured."""
        return f"{len(tallies)} pictures"

    def details(self, tallies: Sequence[Any]) -> Any:
        """What the scores follow from, such as a confusion matrix."""
        return None


@dataclass
class Mean[Seen](Metric[Seen]):
    """The mean of one number for each picture."""

    name: str
    measure: Callable[[Seen], float | None]
    description: str = "mean of {count} pictures"

    def observe(self, seen: Seen) -> float | None:
        return self.measure(seen)

    def statistics(self, tallies: Sequence[float]) -> dict[str, Statistic]:
        return {self.name: mean_of_draws(tallies)}

    def protocol(self, tallies: Sequence[float]) -> str:
        return self.description.format(count=len(tallies))


class Engine:
    """Goes on without a picture that cannot be used, and names it in `left_out`."""

    def __init__(self, progress: Progress = silent) -> None:
        self._progress, self.left_out = progress, LeftOut("Scoring")

    def decode(
        self, paths: Iterable[Path], label: str, as_stored: Container[Path] = ()
    ) -> Iterator[tuple[Path, np.ndarray]]:
        for path in self._progress(list(dict.fromkeys(paths)), label):
            with self.leaving_out():
                yield path, read_picture(path, path in as_stored)

    def tally[Seen](
        self, cases: Iterable[tuple[str, Path, Seen]], metrics: Mapping[str, Metric[Seen]]
    ) -> Tallies:
        """Show each case to every metric. A case is a row, a picture, and what was made of it."""
        tallies: Tallies = defaultdict(dict)
        for row, path, seen in cases:
            with self.leaving_out():
                tallies[row][path] = {name: each.observe(seen) for name, each in metrics.items()}
        return tallies

    @contextmanager
    def leaving_out(self) -> Iterator[None]:
        try:
            yield
        except PictureError as error:
            self.left_out.note(error)


def tallies_of(metric: str, row: Mapping[Path, dict[str, Any]], paths: Iterable[Path]) -> list[Any]:
    """Those of `paths`, in order, that could be read and that the metric applies to."""
    return [row[path][metric] for path in paths if path in row and row[path][metric] is not None]
