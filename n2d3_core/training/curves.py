"""Loss curves, in a seaborn theme that the colour-blind can read. pyplot's state is untouched."""

import io
import math
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
import seaborn as sns
from cycler import cycler
from matplotlib.figure import Figure

from n2d3_core.training.run_folder import losses_in

Log = Sequence[Mapping[str, float]]
WIDTH = 10.0
_COLOURS = sns.color_palette("colorblind")
_STYLES = cycler(linestyle=["-", "--", ":"]) * cycler(color=_COLOURS)
_THEME = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.9),
    "axes.prop_cycle": cycler(color=_COLOURS),
    "figure.constrained_layout.use": True,
}
themed = matplotlib.rc_context(_THEME)


def loss_curves(log: Log) -> Figure:
    """One panel for each loss in the lines of a `log.jsonl`."""
    return compared_curves({"": log})


@themed
def compared_curves(logs: Mapping[str, Log]) -> Figure:
    """The same with a line for each of several runs, which a legend names."""
    names = losses_in(line for log in logs.values() for line in log)
    rows, columns = math.ceil(len(names) / 4), min(4, len(names))
    legend_rows = math.ceil(len(logs) / 2) if any(logs) else 0
    figure, drawn = Figure((WIDTH, 2.2 * rows + 0.25 * legend_rows)), {}
    for place, name in enumerate(names, 1):
        axis = figure.add_subplot(rows, columns, place)
        axis.set(title=name, xlabel="step", ylabel="loss")
        for (run, log), style in zip(logs.items(), _STYLES(), strict=False):
            if not (lines := [line for line in log if name in line]):
                continue
            stride = math.ceil(len(lines) / 200)  # Long runs are averaged down to 200 points.
            groups = [lines[start : start + stride] for start in range(0, len(lines), stride)]
            means = [np.mean([line[name] for line in group]) for group in groups]
            steps = [group[-1]["step"] for group in groups]
            [drawn[run]] = axis.plot(steps, means, marker="." * (len(lines) < 5), **style)
    if legend_rows:
        labels = [run.replace("$", r"\$") for run in drawn]
        figure.legend(drawn.values(), labels, loc="outside lower center", ncols=2, frameon=False)
    return figure


def encode(figure: Figure) -> bytes:
    """JPEG for a figure of pictures, which keeps notebooks small, and PNG for a chart."""
    encoded = io.BytesIO()
    if any(axis.images for axis in figure.axes):
        # Without a tight box, the titles over pictures can be cut off.
        quality = {"quality": 88}
        figure.savefig(encoded, dpi=130, format="jpeg", bbox_inches="tight", pil_kwargs=quality)
    else:
        figure.savefig(encoded, dpi=110, format="png")
    return encoded.getvalue()
