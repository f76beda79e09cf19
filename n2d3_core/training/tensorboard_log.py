"""A run's losses and sample sheets, for TensorBoard."""

import json
from typing import Any

from n2d3_core.media.extras import import_extra
from n2d3_core.media.pictures import read_picture
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder, losses_in


class TensorBoardLog:
    """A callback that copies a run's log, as it grows, into `tensorboard/` in its folder."""

    def __init__(self) -> None:
        import_extra("tensorboard", "tensorboard")
        self._writer: Any = None
        self._copied_bytes = 0

    def __call__(self, folder: RunFolder, status: Status) -> None:
        self.copy(folder, sheet=status.milestone, last=status.spent == 1)

    def copy(self, folder: RunFolder, sheet: bool = True, last: bool = True) -> None:
        """What is new in the log and, if asked, the newest sheet."""
        if self._writer is None:
            from torch.utils.tensorboard import SummaryWriter

            # From the start, and in the place of earlier events: a resumed run repeats some steps.
            self._writer = SummaryWriter(folder.tensorboard, purge_step=0)
            self._copied_bytes = 0
        with folder.log.open("rb") as log:
            log.seek(self._copied_bytes)
            lines = [line for line in log if line.endswith(b"\n")]
        self._copied_bytes += sum(map(len, lines))
        for line in map(json.loads, lines):
            for name in losses_in([line]):
                self._writer.add_scalar(f"loss/{name}", line[name], line["step"])
        if sheet and (file := folder.newest_sheet()):
            step = int(file.stem.removeprefix("step-"))
            self._writer.add_image("sheet", read_picture(file), step, dataformats="HWC")
        if last:
            self._writer.close()
            self._writer = None
        elif lines:
            self._writer.flush()
