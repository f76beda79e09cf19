"""What the notebooks need beside the method: checked parameters, sample photos and displays."""

import ast
import inspect
import json
import linecache
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import Image, Markdown, display, update_display
from matplotlib.figure import Figure
from torch import Tensor

from n2d3_core import plots
from n2d3_core.datasets.layout import spread
from n2d3_core.datasets.samples import credits
from n2d3_core.evaluation import reports, seeds
from n2d3_core.evaluation.estimates import Estimate
from n2d3_core.evaluation.predictions import Tester
from n2d3_core.evaluation.scoring import Scores
from n2d3_core.io.paths import default_data_root, tables_folder
from n2d3_core.io.pictures import read_picture, resize_picture
from n2d3_core.io.tensors import to_tensor
from n2d3_core.progress import ProgressBars
from n2d3_core.training.loop import Status
from n2d3_core.training.run_folder import RunFolder
from n2d3_core.training.settings import convert, refuse_unknown
from n2d3_core.workflows.models import open_network
from n2d3_core.workflows.prior_plan import PriorPlan

# The model hub looks for widgets that our text bars do not need.
warnings.filterwarnings("ignore", "IProgress not found")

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
        display(Image(sheet.read_bytes(), alt="The newest sample sheet of the run"))
        _credit(photos)
    show(plots.loss_curves(run.read_log()))


def show_table(rows: Mapping[str, Mapping[str, object]]) -> None:
    """Display `rows[row][column]`."""
    display(Markdown(reports.markdown_table(rows)))


def show_scores(scores: Scores | Mapping[str, Any]) -> None:
    """Display scores, or a translator's `metrics`, with their controls and protocol."""
    scores = scores if isinstance(scores, Scores) else reports.from_json(scores)
    for message in scores.unreadable:
        print(f"Left out: {message}")
    display(Markdown(reports.describe(scores)))


def stored_table(name: str) -> pd.DataFrame:
    """Measured results that are committed with the book."""
    return pd.read_csv(tables_folder() / f"{name}.csv", dtype={"variant": str})


def show_stored(name: str) -> None:
    """Display a stored table whose first column names its rows."""
    table = stored_table(name)
    show_table(table.set_index(table.columns[0]).to_dict("index"))


def show_stored_scores(name: str, part: str) -> None:
    show_scores(json.loads((tables_folder() / f"{name}.json").read_bytes())[part])


def show_seeds(runs: pd.DataFrame, scores: Sequence[str], baseline: str) -> None:
    """Display a sweep's runs, their means and spreads, and what differs from `baseline`."""
    show(plots.seed_spread(runs, scores))
    show_table(seeds.summarise(runs, scores))
    display(Markdown(seeds.verdicts(runs, scores, baseline)))


def show_enhancers(runs: pd.DataFrame, plot: bool = True) -> None:
    """Display rows of the enhancer's stored table."""
    if plot:
        show(plots.seed_spread(runs, ["psnr", "ssim", "night_balanced_accuracy"]))
    show_table(
        {
            row["variant"]: {
                "PSNR": row["psnr"],
                "SSIM": row["ssim"],
                f"accuracy on {row['boxes']} boxes": row["night_balanced_accuracy"],
                "gain": Estimate(row["gain"], row["gain_margin"]),
            }
            for row in runs.to_dict("records")
        }
    )


def show_accuracies(runs: Mapping[str, Mapping[str, Any]]) -> None:
    """Display the `metrics` of classifiers, a row for each, and the first one's protocol."""
    first = next(iter(runs.values()))
    for message in first["unreadable"]:
        print(f"Left out: {message}")
    rows: dict[str, dict[str, Estimate]] = {}
    for label, metrics in runs.items():
        for name, margin in metrics["margins"].items():
            rows.setdefault(name.replace("_", " "), {})[label] = Estimate(metrics[name], margin)
    show_table(rows)
    display(Markdown("\n".join(f"- {name}: {text}" for name, text in first["protocol"].items())))


def show_mistakes(plan: PriorPlan, count: int = 6) -> None:
    """Display night examples that a finished classifier gets wrong, from a spread of them."""
    data, tester = plan.data, Tester(open_network("classify", plan.run.model, plan.device))
    predictions = tester.predict_night(replace(data, night=spread(data.night, 120)))
    if wrong := spread([found for found in predictions if found.predicted != found.truth], count):
        titles = [
            f"{data.classes[int(w.truth)]}\nseen as {data.classes[int(w.predicted)]}" for w in wrong
        ]
        rows = {"night": [w.seen for w in wrong], "brightened": [w.seen**0.45 for w in wrong]}
        show(plots.picture_grid(rows, titles), [w.example.path for w in wrong])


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
