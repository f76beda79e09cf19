"""`n2d3 compare`."""

import hashlib
import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from n2d3_core.cli.shared import app
from n2d3_core.errors import SettingsError

if TYPE_CHECKING:
    from n2d3_core.experiments.comparing import Comparison

_CHARTS = (".png", ".pdf", ".svg")


@app.command
def compare(
    runs: list[Path],
    /,
    *,
    format: Literal["markdown", "csv", "latex"] = "markdown",
    curves: Path | None = None,
    overwrite: bool = False,
    tensorboard: bool = False,
) -> None:
    """Print one table of training runs, with the settings that differ, and draw their losses.

    Args:
        runs: Run folders, finished or not.
        format: Of the table. Its notes go to standard error.
        curves: The .png, .pdf or .svg file for the loss curves. Default: in runs/comparisons.
        overwrite: Replace a file that N2D3 did not write.
        tensorboard: Also write each run's losses for TensorBoard, into its folder.
    """
    if curves and curves.suffix.lower() not in _CHARTS:
        raise SettingsError(f"--curves must end in one of {', '.join(_CHARTS)}, not {curves.name}.")
    from n2d3_core.experiments import comparing
    from n2d3_core.training.tensorboard_log import TensorBoardLog

    comparison = comparing.compare(*runs)
    logged = [f for f in comparison.folders.values() if f.log.exists() and f.log.stat().st_size]
    for folder in logged if tensorboard else []:
        TensorBoardLog().copy(folder)
    drawn = [f"Loss curves: {_save_curves(comparison, curves, overwrite)}"] if logged else []
    print(comparison.table(format), flush=True)
    print("", *comparison.notes, *drawn, sep="\n", file=sys.stderr)


def _save_curves(comparison: "Comparison", file: Path | None, overwrite: bool) -> Path:
    from n2d3_core.inference.ledger import Ledger
    from n2d3_core.media.paths import runs_folder, shortened

    digest = hashlib.sha256(repr(comparison.folders).encode()).hexdigest()[:8]
    file = file.expanduser() if file else runs_folder() / "comparisons" / f"{digest}.png"
    comparison.curves().savefig(chart := io.BytesIO(), dpi=150, format=file.suffix[1:].lower())
    Ledger(file.parent, overwrite).write(file, chart.getvalue())
    return shortened(file)
