"""Plots of effects, smooths and survival. Tables have `mean`, `lower` and `upper`."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 40


@with_fonts
def caterpillar(table: pd.DataFrame, prob: float, ax: "Axes | None", *, label: str) -> "Axes":
    """A line for each level, in order of its mean. Of many levels, only the extremes are named."""
    table, rows = table.sort_values("mean", kind="stable"), np.arange(len(table))
    few, means = len(table) <= _MOST_NAMED, table["mean"].to_numpy()
    ax = style.axes(ax)
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=3)
    width, interval = 3 if few else np.clip(200 / len(table), 0.3, 2), f"{100 * prob:g}% interval"
    ax.hlines(rows, table["lower"], table["upper"], style.SKY, lw=width, label=interval)
    ax.plot(means, rows, "o", color=style.BLUE, ms=5 if few else 2, label="posterior mean")
    if few:
        style.name_rows(ax, table.index)
    else:
        ends = [style.wrapped(f"level {name}", 20) for name in table.index[[0, -1]]]
        ax.set_yticks(rows[[0, -1]], ends, **style.plain())
    ax.set_ylabel("" if few else f"{len(table):,} levels, in order of their mean")
    style.label_axis(ax.xaxis, label)
    style.legend(ax)
    return ax


@with_fonts
def smooths(
    curves: Mapping[str, pd.DataFrame], prob: float, ax: "Axes | None", *, x: str, y: str
) -> "Axes":
    """Each curve with its band, against the index of its table. A lone one shows any `mode`."""
    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, lw=0.8, zorder=0)
    for name, table, colour in _named(curves):
        at = table.index.to_numpy()
        style.band(ax, at, table["lower"], table["upper"], colour)
        label = "posterior mean" if len(curves) == 1 else name
        ax.plot(at, table["mean"].to_numpy(), color=colour, lw=2, label=label)
        if len(curves) == 1 and "mode" in table:
            ax.plot(at, table["mode"].to_numpy(), "--", color=style.VERMILION, lw=1.2, label="mode")
    style.label_axis(ax.xaxis, x)
    style.label_axis(ax.yaxis, y)
    return _explain_bands(ax, prob)


@with_fonts
def surface(table: pd.DataFrame, prob: float, ax: "Axes | None", *, label: str) -> "Axes":
    """Contours of the mean over the two levels of the table's index, which may leave points out."""
    ax, mean = style.axes(ax), table["mean"].unstack(0)
    grid, reach = (mean.columns, mean.index), np.abs(table["mean"]).max() or 1.0
    filled = ax.contourf(*grid, mean, 12, cmap="RdBu_r", vmin=-reach, vmax=reach)
    ax.contour(filled, colors=style.INK, linewidths=0.3)
    style.label_axis(ax.figure.colorbar(filled, ax=ax).ax.yaxis, label)
    for axis, name in zip((ax.xaxis, ax.yaxis), table.index.names, strict=True):
        style.label_axis(axis, str(name))
    half = np.median(table["upper"] - table["lower"]) / 2
    style.footnote(
        ax, [f"The posterior mean, near the data. A typical {100 * prob:g}% band is ±{half:.2g}."]
    )
    return ax


@with_fonts
def survival(curves: Mapping[str, pd.DataFrame], prob: float, ax: "Axes | None") -> "Axes":
    """Each step curve with its band, against the times in the index of its table."""
    ax = style.axes(ax)
    for name, table, colour in _named(curves):
        at = table.index.to_numpy()
        style.band(ax, at, table["lower"], table["upper"], colour, step="post")
        ax.step(at, table["mean"], where="post", color=colour, lw=2, label=name)
    ax.set(xlabel="time", ylabel="probability of surviving", ylim=(0, 1.02))
    return _explain_bands(ax, prob)


@with_fonts
def effect(
    curves: Mapping[str, pd.DataFrame],
    by_level: bool,
    prob: float,
    ax: "Axes | None",
    *,
    x: str,
    y: str,
    title: str,
) -> "Axes":
    """Each curve with its band, or if its index holds levels, a point and an interval for each."""
    ax, handles = style.axes(ax), []
    for number, (_, table, colour) in enumerate(_named(curves)):
        at, ends = table.index.to_numpy(), (table["lower"].to_numpy(), table["upper"].to_numpy())
        if by_level:
            width = style.room(ax, 0.8, 70) // len(at) - 1 if len(at) <= 7 else 30
            ticks = [style.wrapped(level, width) for level in at]
            slant = {"rotation": 45, "ha": "right"} if len(at) > 7 else {}
            ax.set_xticks(at := np.arange(len(at)), ticks, **style.plain(**slant))
            ax.set_xlim(-0.5, len(at) - 0.5)
            at = at + 0.5 * (number - (len(curves) - 1) / 2) / len(curves)
            ax.vlines(at, *ends, color=colour, lw=2)
        else:
            style.band(ax, at, *ends, colour)
        handles += ax.plot(
            at, table["mean"].to_numpy(), "o" if by_level else "-", color=colour, lw=2
        )
    style.label_axis(ax.xaxis, x)
    style.label_axis(ax.yaxis, y)
    if len(curves) > 1:
        style.legend(ax, handles, list(curves), title)
    style.footnote(ax, [f"Averaged over the rows, with {100 * prob:g}% intervals."])
    return ax


def _explain_bands(ax: "Axes", prob: float) -> "Axes":
    style.legend(ax)
    style.footnote(ax, [f"The posterior mean, in a pointwise {100 * prob:g}% band."])
    return ax


def _named(curves: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, pd.DataFrame, str]]:
    return zip(curves, curves.values(), cycle(style.COLOURS))
