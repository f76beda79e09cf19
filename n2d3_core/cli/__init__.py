"""The `n2d3` command. Heavy libraries are imported by the command that needs them."""

import atexit
import gc
import io
import logging
import sys
from collections.abc import Sequence

from n2d3_core.cli import compare, evaluate, predict, train  # noqa: F401  Each adds its commands.
from n2d3_core.cli.shared import app
from n2d3_core.errors import N2D3Error


def _skip_the_last_collection() -> None:
    if not sys.modules.keys() & {"triton", "onnx"}:  # They would report frozen objects as leaks.
        gc.freeze()


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # File names can be in any script, or in none.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Searching PyTorch's objects for garbage, while it loads and at the exit, takes a second.
    gc.set_threshold(10_000, 10, 100)
    atexit.register(_skip_the_last_collection)
    logging.basicConfig(format="n2d3: %(message)s")
    try:
        app(arguments)
    except (N2D3Error, OSError) as error:
        sys.exit(f"n2d3: {error}")
