"""The chapters' figures."""

import itertools
from collections.abc import Mapping, Sequence
from textwrap import fill

import matplotlib
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from torch import Tensor

from n2d3_book.tables import score_label
from n2d3_core.media.tensors import Picture, to_array, unpack
from n2d3_core.physics.regions import REGION_COLOURS, Region
from n2d3_core.training.curves import WIDTH, themed


@themed
def picture_grid(rows: Mapping[str, Sequence[Picture]], titles: Sequence[str] = ()) -> Figure:
    """A labelled row for each entry, and a title over each column."""
    arrays = [[to_array(unpack(picture)[0])[0] for picture in row] for row in rows.values()]
    aspects = [array.shape[1] / array.shape[0] for array in arrays[0]]
    row_height = min(3.5, (WIDTH - 0.6) / sum(aspects))
    figure = Figure(
        (row_height * sum(aspects) + 0.6, (row_height + 0.1) * len(rows) + 0.3 * bool(titles))
    )
    grid = figure.subplots(len(rows), len(aspects), squeeze=False, width_ratios=aspects)
    for label, row, axes in zip(rows, arrays, grid, strict=True):
        axes[0].set_ylabel(label)
        for axis, array in zip(axes, row, strict=True):
            axis.imshow(array)
            axis.set(xticks=[], yticks=[], frame_on=False)
    for axis, title in zip(grid[0], titles, strict=False):
        axis.set_title(title, parse_math=False)
    return figure


@themed
def with_region_legend(figure: Figure) -> Figure:
    """Add the key to the four regions' colours."""
    names = [region.name.lower().replace("_", " ") for region in Region]
    keys = [
        Patch(color=tuple(np.divide(c, 255)), label=n)
        for c, n in zip(REGION_COLOURS, names, strict=True)
    ]
    figure.set_figheight(figure.get_figheight() + 0.4)
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return figure


def heat(values: Tensor, top: float) -> Tensor:
    """A map (H, W) as a picture (3, H, W), from black at 0 to pale yellow at `top`."""
    colours = matplotlib.colormaps["magma"]((values / top).clamp(0, 1).numpy())
    return values.new_tensor(colours[..., :3]).permute(2, 0, 1)


@themed
def curves(x: Tensor, lines: Mapping[str, Tensor], xlabel: str, ylabel: str) -> Figure:
    figure = Figure((WIDTH * 0.7, 3))
    axis = figure.subplots()
    for (label, y), dashes in zip(lines.items(), itertools.cycle(("-", "--", "-.", ":"))):
        sns.lineplot(x=x.numpy(), y=y.numpy(), label=label, linestyle=dashes, ax=axis)
    axis.set(xlabel=xlabel, ylabel=ylabel)
    return figure


@themed
def histogram(values: Tensor, cuts: Sequence[float], xlabel: str) -> Figure:
    """Counts of values in [0, 1] on a log scale, with a line at each cut."""
    figure = Figure((WIDTH * 0.7, 2.6))
    axis = figure.subplots()
    sns.histplot(x=values.flatten().numpy(), bins=64, binrange=(0, 1), ax=axis)
    for cut in cuts:
        axis.axvline(cut, color="black", linestyle="--")
    axis.set(xlabel=xlabel, ylabel="pixels", yscale="log")
    return figure


@themed
def weight_matrices(matrices: Mapping[str, Tensor]) -> Figure:
    """Weights of anchors (rows) against keys (columns), on one colour scale."""
    figure = Figure((WIDTH, WIDTH / len(matrices) + 0.1))
    axes = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axis, (title, matrix) in zip(axes, matrices.items(), strict=True):
        drawn = axis.imshow(matrix.numpy(), cmap="magma", vmin=0, vmax=2, interpolation="nearest")
        axis.set(title=title, xlabel="key", ylabel="anchor", xticks=[], yticks=[])
    figure.colorbar(drawn, ax=axes, label="weight", shrink=0.7, extend="max")
    return figure


@themed
def seed_spread(runs: pd.DataFrame, scores: Sequence[str]) -> Figure:
    """One panel for each score: a dot for each run, and a bar at each variant's mean."""
    scores = [score for score in scores if score in runs]
    figure = Figure((WIDTH, 1 + 0.32 * runs["variant"].nunique()))
    axes = figure.subplots(1, len(scores), sharey=True, squeeze=False)[0]
    for axis, score in zip(axes, scores, strict=True):
        where = {"data": runs, "x": score, "y": "variant", "orient": "h", "ax": axis}
        sns.stripplot(**where, jitter=False, alpha=0.7, size=7)
        sns.pointplot(**where, errorbar=None, linestyle="", marker="|", markersize=16, color="k")
        axis.set(xlabel=fill(score_label(score), 24), ylabel="")
    return figure


@themed
def score_lines(
    table: pd.DataFrame, x: str, scores: Sequence[str], hue: str, scale: str = "linear"
) -> Figure:
    figure = Figure((WIDTH * min(1, 0.7 * len(scores)), 3))
    for axis, score in zip(figure.subplots(1, len(scores), squeeze=False)[0], scores, strict=True):
        sns.lineplot(table, x=x, y=score, hue=hue, style=hue, markers=True, ax=axis)
        axis.set(xscale=scale)
    return figure


@themed
def class_bars(scores: Mapping[str, Tensor], classes: Sequence[str], label: str) -> Figure:
    """A bar for each class that has a score, in each set of scores."""
    table = pd.DataFrame({name: values.tolist() for name, values in scores.items()}, list(classes))
    long = table.dropna(how="all").reset_index(names="class").melt("class", None, "set", label)
    figure = Figure((WIDTH, 3.2))
    axis = sns.barplot(long, x="class", y=label, hue="set", ax=figure.subplots())
    axis.tick_params("x", rotation=45)
    sns.move_legend(axis, "upper left", bbox_to_anchor=(1, 1), title=None)
    return figure


@themed
def estimate_dots(table: pd.DataFrame, y: str, hue: str, panel: str) -> Figure:
    """Each `value` with its `margin`, in a panel for each value of that column."""
    rows, kinds, panels = (list(table[column].unique()) for column in (y, hue, panel))
    figure = Figure((WIDTH, 1.2 + 0.2 * len(rows) * max(2, len(kinds))))
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axis, name in zip(axes, panels, strict=True):
        for place, (kind, marker) in enumerate(zip(kinds, itertools.cycle("osD^"))):
            part = table[(table[panel] == name) & (table[hue] == kind)]
            heights = part[y].map(rows.index) + 0.22 * (place - (len(kinds) - 1) / 2)
            axis.errorbar(part["value"], heights, xerr=part["margin"], fmt=marker, label=kind)
        axis.set(
            xlabel=name, yticks=range(len(rows)), yticklabels=rows, ylim=(len(rows) - 0.5, -0.5)
        )
    if len(kinds) > 1:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


@themed
def confusion_matrices(
    matrices: Mapping[str, Sequence[Sequence[int]]], classes: Sequence[str]
) -> Figure:
    """Each row in percent of its true class. Class names are shown as they are, never as maths."""
    figure = Figure((WIDTH, 4.4))
    names = [name.replace("$", r"\$") for name in classes] if len(classes) <= 20 else False
    axes = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axis, (title, matrix) in zip(axes, matrices.items(), strict=True):
        shares = 100 * np.divide(matrix, np.sum(matrix, 1, keepdims=True).clip(min=1))
        labels = {"xticklabels": names, "yticklabels": names, "annot": bool(names), "fmt": ".0f"}
        sns.heatmap(
            shares, vmin=0, vmax=100, cmap="Blues", cbar=False, square=True, ax=axis, **labels
        )
        axis.set(title=f"{title}, % of each true class", xlabel="predicted", ylabel="true")
        axis.tick_params("y", rotation=0)
    return figure
