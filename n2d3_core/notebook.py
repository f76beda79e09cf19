"""What the notebooks need beside the method: checked parameters, sample photos and displays."""

import ast
import inspect
import linecache
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from IPython.display import Image, Markdown, display, update_display
from matplotlib.figure import Figure
from torch import Tensor

from n2d3_core import plots
from n2d3_core.datasets.samples import credits
from n2d3_core.io.paths import default_data_root
from n2d3_core.io.pictures import read_picture, resize_picture
from n2d3_core.io.tensors import to_tensor
from n2d3_core.progress import ProgressBars
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import convert, refuse_unknown

_TYPES = {"bool": bool, "int": int, "float": float, "str": str}


def parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """Check and convert a notebook's parameters in its `globals()`, and return them.

    papermill only warns of a misspelt name, and guesses at types. Its cell, like the one that
    declares the parameters, starts with "# Parameters". IPython keeps both in `linecache`, even
    under nbval, which turns its history off.
    """
    sources = ["".join(entry[2]) for entry in list(linecache.cache.values()) if len(entry) > 1]
    cells = [ast.parse(source).body for source in sources if source.startswith("# Parameters")]
    declared = {
        ast.unparse(line.target): _TYPES[ast.unparse(line.annotation)]
        for cell in cells
        for line in cell
        if isinstance(line, ast.AnnAssign)
    }
    given = [ast.unparse(line.targets[0]) for line in cells[-1] if isinstance(line, ast.Assign)]
    refuse_unknown(given, declared)
    values = {name: convert(name, namespace[name], kind | None) for name, kind in declared.items()}
    namespace.update(values)
    return values


def sample_path(name: str) -> Path:
    """A photo of `data/samples`, such as `night/yokohama_posz.jpg`."""
    return default_data_root("samples") / name


def load_picture(path: str | Path, height: int = 256, width: int | None = None) -> Tensor:
    """A picture at a size that suits a figure: (1, 3, H, W). By default it keeps its shape."""
    picture = read_picture(Path(path).expanduser())
    width = width or max(1, round(height * picture.shape[1] / picture.shape[0]))
    return to_tensor(resize_picture(picture, height, width))


def show(figure: Figure, photos: Sequence[str | Path] = ()) -> None:
    """Display a figure, and credit those of its `photos` that are samples."""
    display(Image(plots.encode(figure)))
    _credit(photos)


def show_source(*functions: Callable[..., object]) -> None:
    """Display the package's own code, so that the text cannot drift from it."""
    source = "\n\n".join(inspect.getsource(function) for function in functions)
    display(Markdown(f"```python\n{source}```"))


def show_run(run: RunFolder, photos: Sequence[str | Path] = ()) -> None:
    """Display a run's newest sample sheet and its loss curves."""
    if sheet := run.newest_sheet():
        display(Image(sheet.read_bytes(), alt="Night pictures above, their translations below"))
        _credit(photos)
    show(plots.loss_curves(run.read_log()))


def show_table(rows: Mapping[str, Mapping[str, float]]) -> None:
    """Display `rows[row][column]`, to one decimal."""
    columns = list(next(iter(rows.values())))
    lines = [["", *columns], ["---", *["--:"] * len(columns)]]
    lines += [[name, *(f"{row[column]:.1f}" for column in columns)] for name, row in rows.items()]
    display(Markdown("\n".join("| " + " | ".join(line) + " |" for line in lines)))


def show_scores(metrics: Mapping[str, Any]) -> None:
    """Display a run's scores beside their control and protocol, or the reason it has none."""
    for message in metrics["unreadable"]:
        print(f"Left out: {message}")
    if "not_scored" in metrics:
        print(metrics["not_scored"])
        return
    control = metrics["untranslated"]
    show_table({"untranslated": control, "translated": {name: metrics[name] for name in control}})
    for name, value in metrics["protocol"].items():
        print(f"{name}: {value}")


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


def _credit(photos: Sequence[str | Path]) -> None:
    known = credits(default_data_root("samples").resolve())
    rows = [row for photo in photos if (row := known.get(Path(photo).resolve()))]
    if names := dict.fromkeys(f"{row['author']}, {row['licence']}" for row in rows):
        display(Markdown(f"<small>Photos: {'; '.join(names)}.</small>"))
