"""How a long job reports, without printing anything itself."""

from collections.abc import Iterable, Sequence

from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder


class Observer:
    """Shows nothing. `n2d3_core.experiments.progress` has one that does."""

    def track[Item](self, items: Sequence[Item], label: str) -> Iterable[Item]:
        """Yield `items`, as they are worked through."""
        return items

    def count[Item](self, items: Iterable[Item], label: str) -> Iterable[Item]:
        """As `track`, where their number is not known."""
        return items

    def after_step(self, run: RunFolder, status: Status) -> None:
        """At a milestone, the run's model and sample sheet are already up to date."""
