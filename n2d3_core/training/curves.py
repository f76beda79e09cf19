"""Loss curves, in a seaborn theme that the colour-blind can read. pyplot's state is untouched."""

import io
import math
from collections.abc import Mapping, Sequence

import matplotlib
import numpy as np
import seaborn as sns
from cycler import cycler
from matplotlib.figure import Figure

WIDTH = 10.0
_THEME = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("notebook", font_scale=0.9),
    "axes.prop_cycle": cycler(color=sns.color_palette("colorblind")),
    "figure.constrained_layout.use": True,
}
themed = matplotlib.rc_context(_THEME)


@themed
def loss_curves(log: Sequence[Mapping[str, float]]) -> Figure:
    """One panel for each loss in the lines of a `log.jsonl`."""
    logged = dict.fromkeys(name for line in log for name in line)
    names = [name for name in logged if name not in ("step", "seconds", "seconds_left")]
    rows, columns = math.ceil(len(names) / 4), min(4, len(names))
    figure = Figure((WIDTH, 2.2 * rows))
    for place, name in enumerate(names, 1):
        axis = figure.add_subplot(rows, columns, place)
        lines = [line for line in log if name in line]
        stride = math.ceil(len(lines) / 200)  # Long runs are averaged down to 200 points.
        groups = [lines[start : start + stride] for start in range(0, len(lines), stride)]
        means = [np.mean([line[name] for line in group]) for group in groups]
        axis.plot([group[-1]["step"] for group in groups], means, marker="." * (len(lines) < 5))
        axis.set(title=name, xlabel="step", ylabel="loss")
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
