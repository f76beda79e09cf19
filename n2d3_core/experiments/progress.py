"""Progress bars, and the loss curves that are redrawn as a run goes."""

import sys
from collections.abc import Iterable, Sequence
from typing import Never, TextIO

from tqdm import tqdm

from n2d3_core.experiments.observer import Observer
from n2d3_core.media import atomic
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder


class ProgressBars(Observer):
    """Writes to `stream`, by default standard error, and keeps the run's `losses.png` current."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream or sys.stderr
        self._training: tqdm[Never] | None = None

    def track[Item](self, items: Sequence[Item], label: str) -> Iterable[Item]:
        return tqdm(items, label, file=self._stream, mininterval=0.5)

    def count[Item](self, items: Iterable[Item], label: str) -> Iterable[Item]:
        return tqdm(items, label, file=self._stream, mininterval=0.5, unit="")

    def after_step(self, run: RunFolder, status: Status) -> None:
        if self._training is None:
            layout = "training {percentage:3.0f}%|{bar:20}| {desc}"
            self._training = tqdm(
                total=1.0, file=self._stream, mininterval=1, miniters=0, bar_format=layout
            )
        losses = ", ".join(f"{name} {value:.2f}" for name, value in status.losses.items())
        left = tqdm.format_interval(status.seconds_left)
        self._training.set_description_str(f"step {status.step}, {left} left, {losses}", False)
        self._training.n = status.spent
        self._training.update(0)
        if status.spent == 1:
            self._training.close()
            self._training = None
        if status.milestone and (log := run.read_log()):
            from n2d3_core import plots

            atomic.write_bytes(run.loss_curves, plots.encode(plots.loss_curves(log)))
