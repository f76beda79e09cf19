"""What a verbose run does after each step. At a milestone, its model and sheet are up to date."""

from typing import Never

from tqdm import tqdm

from n2d3_core.media import atomic
from n2d3_core.progress import bar_options
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder

_LAYOUT = "training {percentage:3.0f}%|{bar:20}| {desc}"


class ProgressBar:
    """The share of the budget that is spent, the time that is left, and the losses."""

    def __init__(self) -> None:
        self._bar: tqdm[Never] | None = None

    def __call__(self, folder: RunFolder, status: Status) -> None:
        losses = ", ".join(f"{name} {value:.2f}" for name, value in status.losses.items())
        text = f"step {status.step}, {tqdm.format_interval(status.seconds_left)} left, {losses}"
        if self._bar is None:
            options = {"miniters": 0, "bar_format": _LAYOUT, **bar_options()}
            self._bar = tqdm(desc=text, initial=status.spent, total=1.0, **options)
        self._bar.set_description_str(text, refresh=False)
        self._bar.n = status.spent
        self._bar.update(0)
        if status.spent == 1:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def draw_curves(folder: RunFolder, status: Status) -> None:
    if not status.milestone:
        return
    curves_file = folder.loss_curves
    current = curves_file.exists() and curves_file.stat().st_mtime > folder.log.stat().st_mtime
    if not current and (log := folder.read_log()):
        from n2d3_core.training import curves

        atomic.write_bytes(curves_file, curves.encode(curves.loss_curves(log)))
