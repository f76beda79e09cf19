"""What makes a kernel fit to work in: errors without tracebacks, and results within reach."""

import contextlib
import traceback
from pathlib import Path
from types import TracebackType
from typing import Any

from IPython import get_ipython

from n2d3_core.errors import N2D3Error
from n2d3_core.media.paths import project_folder, runs_folder

_STOPPED = "Stopped. Run this cell again to go on: a training or a folder resumes."


def shorten_errors() -> None:
    """A failure that the user can mend shows its message alone. `%tb` still has the traceback."""
    if shell := get_ipython():
        shell.set_custom_exc((N2D3Error, KeyboardInterrupt), _show_briefly)


def _show_briefly(shell: Any, kind: type, error: Any, trace: TracebackType, **_: object) -> None:
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
    if isinstance(error, N2D3Error) or any(name.startswith("n2d3_core") for name in modules):
        error._render_traceback_ = lambda: [str(error) or _STOPPED]
    shell.showtraceback((kind, error, trace))
    vars(error).pop("_render_traceback_", None)


def link_runs() -> None:
    """`jupyter lab notebooks/` shows nothing above that folder, so it gets a link to `runs/`."""
    runs, notebooks = project_folder() / "runs", project_folder() / "notebooks"
    if Path.cwd() == notebooks and runs_folder() == runs:
        # Without the link, as where Windows forbids it, paths are printed in full.
        with contextlib.suppress(OSError):
            runs.mkdir(exist_ok=True)
            (notebooks / "runs").symlink_to(Path("..", "runs"), target_is_directory=True)
