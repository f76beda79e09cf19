"""A button that brings a file of any size from the browser to the kernel."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anywidget import AnyWidget


class Upload(AnyWidget):
    """ipywidgets' own sends a file as one message, and Jupyter's server drops those over 10 MiB."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")

    def __init__(self, on_arrival: Callable[[Path], None]) -> None:
        super().__init__()
        self._on_arrival, self._folder = on_arrival, tempfile.TemporaryDirectory()
        self.on_msg(self._receive)

    def _receive(self, _: object, piece: dict[str, Any], buffers: list[memoryview]) -> None:
        if piece["start"] == 0:  # In a folder of its own: the picture on show may have its name.
            self._file = Path(tempfile.mkdtemp(dir=self._folder.name), Path(piece["name"]).name)
        with self._file.open("ab") as file:
            file.writelines(buffers)
        if piece["last"]:
            self._on_arrival(self._file)
