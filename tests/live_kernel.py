"""A kernel whose cells are edited, run, stopped and run again, as in JupyterLab."""

import re
import time
from pathlib import Path
from typing import NamedTuple

import nbformat

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
_PATIENCE_SECONDS = 300


def code_cells(chapter, **given):
    """The chapter's code, with these parameters typed in without annotations."""
    cells = nbformat.read(NOTEBOOKS / f"{chapter}.ipynb", 4).cells
    code = [cell.source for cell in cells if cell.cell_type == "code"]
    for name, value in given.items():
        code[0], count = re.subn(rf"(?m)^{name}: .*", f"{name} = {value!r}", code[0])
        assert count == 1, name
    return code


def cell_with(words, cells):
    (cell,) = (cell for cell in cells if words in cell)
    return cell


class Shown(NamedTuple):
    text: str
    error: list[str]
    kinds: list[str]


class LiveKernel:
    def __init__(self, manager, client, folder):
        self.manager, self.client, self.folder = manager, client, folder

    def attempt(self, *cells, stop_when=None):
        """Run the cells as far as the first error. `stop_when()` says when to press stop."""
        messages = []
        for cell in cells:
            request = self.client.execute(cell, allow_stdin=True, stop_on_error=False)
            if stop_when:
                self._interrupt(stop_when)
            messages += self._outputs(request)
            if errors := [m["traceback"] for kind, m in messages if kind == "error"]:
                break
        texts = (m.get("text") or m.get("data", {}).get("text/markdown", "") for _, m in messages)
        return Shown("".join(texts), errors[0] if errors else [], [kind for kind, _ in messages])

    def run(self, *cells):
        shown = self.attempt(*cells)
        assert not shown.error, "\n".join(shown.error)
        return shown

    def _interrupt(self, ready):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not ready():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        self.manager.interrupt_kernel()

    def _outputs(self, request):
        while True:
            message = self.client.get_iopub_msg(timeout=_PATIENCE_SECONDS)
            if message["parent_header"].get("msg_id") == request:
                if message["content"].get("execution_state") == "idle":
                    return
                yield message["msg_type"], message["content"]
