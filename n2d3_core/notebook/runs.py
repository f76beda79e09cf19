"""A training run's sample sheets and loss curves, while it goes."""

from IPython import get_ipython
from IPython.display import Image, Markdown, display, update_display

from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder


class LiveFigures:
    """A callback that shows a verbose run's newest sample sheet and curves in the cell's output."""

    def __init__(self) -> None:
        # Their places are taken now: later, they would cut the progress bar in two.
        places = range(2 if get_ipython() else 0)
        self._displays = [display(Markdown(""), display_id=True).display_id for _ in places]

    def __call__(self, folder: RunFolder, status: Status) -> None:
        if not status.milestone or get_ipython() is None:  # As in the processes that a cell starts.
            return
        files = folder.newest_sheet(), folder.loss_curves
        for identifier, file in zip(self._displays, files, strict=True):
            # Cleared at the end, where `show_run` takes over: it also serves finished runs.
            live = file is not None and file.exists() and status.spent < 1
            update_display(Image(filename=file) if live else Markdown(""), display_id=identifier)
