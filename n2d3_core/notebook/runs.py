"""A training run's sample sheets and loss curves, while it goes and afterwards."""

import sys

from IPython.display import Image, Markdown, display, update_display

from n2d3_core import plots
from n2d3_core.experiments.progress import ProgressBars
from n2d3_core.notebook.displays import Photos, show
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder


def show_run(run: RunFolder, caption: str, photos: Photos = ()) -> None:
    """Display a run's newest sample sheet and its loss curves."""
    if sheet := run.newest_sheet():
        show(sheet.read_bytes(), caption, photos)
    show(plots.loss_curves(run.read_log()), "Each loss before weighting, as the run goes.")


class LiveProgress(ProgressBars):
    """Bars in the cell's output. During training, also the newest sample sheet and curves."""

    def __init__(self) -> None:
        super().__init__(sys.stdout)
        self._displays: list[str] = []

    def after_step(self, run: RunFolder, status: Status) -> None:
        if not self._displays:
            self._displays = [display(Markdown(""), display_id=True).display_id for _ in range(2)]
        super().after_step(run, status)
        if status.milestone:
            for identifier, file in zip(
                self._displays, (run.newest_sheet(), run.loss_curves), strict=True
            ):
                # Cleared at the end, where `show_run` takes over: it also serves finished runs.
                live = file is not None and file.exists() and status.spent < 1
                update_display(
                    Image(filename=file) if live else Markdown(""), display_id=identifier
                )
