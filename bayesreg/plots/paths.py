"""Coefficients against lambda. Frames have a row for each lambda and a column for each term."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, listing
from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BANDS = 4
_LEADER = {"arrowstyle": "-", "lw": 0.8, "relpos": (0, 0.5), "patchA": None, "shrinkB": 0}


@with_fonts
def path(
    coef: pd.DataFrame, size: Floats, ax: "Axes | None", *, label: str, notes: Sequence[str] = ()
) -> "Axes":
    """The terms of largest `size` are coloured and named, and the next are grey."""
    ax, coef = style.axes(ax), coef.sort_index()
    order = np.argsort(-size, kind="stable")[: style.MOST_LINES]
    leading, others = order[: len(style.TERMS)].tolist(), order[len(style.TERMS) :]
    colours = dict(zip(leading, style.term_colours(list(coef.columns), leading), strict=True))
    named, marker = sorted(leading), "o" if len(coef) == 1 else ""
    if len(others):
        ax.plot(coef.index, coef.iloc[:, others].to_numpy(), color="#CCCCCC", lw=0.8, marker=marker)
        drawn = f"; {len(order)} are drawn" if len(order) < len(size) else ""
        notes = [f"The leading {len(named)} of {len(size):,} terms are named{drawn}.", *notes]
    for j in named:
        ax.plot(coef.index, coef.iloc[:, j].to_numpy(), color=colours[j], lw=1.8, marker=marker)
    _finish(ax, coef.iloc[:, named], [colours[j] for j in named], label, notes)
    return ax


@with_fonts
def posterior_path(
    mode: pd.DataFrame,
    mean: pd.DataFrame,
    lower: pd.DataFrame,
    upper: pd.DataFrame,
    size: Floats,
    terms: Sequence[str] | None,
    prob: float,
    ax: "Axes | None",
    *,
    label: str,
    notes: Sequence[str] = (),
) -> "Axes":
    from matplotlib.lines import Line2D
    from matplotlib.patches import Patch

    chosen = [terms] if isinstance(terms, str) else terms
    if unknown := [term for term in chosen or () if term not in mode.columns]:
        raise InputError(f"There is no term {listing(unknown)}, only {listing(mode.columns)}.")
    ax = style.axes(ax)
    if chosen is None:
        chosen = list(mode.columns[np.argsort(-size, kind="stable")[:_MOST_BANDS]])
        if len(chosen) < len(size):
            notes = [f"The leading {len(chosen)} of {len(size):,} terms.", *notes]
    mode, mean, lower, upper = (frame.sort_index() for frame in (mode, mean, lower, upper))
    marker = "o" if len(mode) == 1 else ""
    names = list(mode.columns)
    colours = style.term_colours(names, [names.index(term) for term in chosen])
    for term, colour in zip(chosen, colours, strict=True):
        style.band(ax, mean.index, lower[term], upper[term], colour)
        ax.plot(mean.index, mean[term].to_numpy(), color=colour, lw=2, marker=marker)
        ax.plot(mode.index, mode[term].to_numpy(), color=colour, lw=1.6, ls="--", marker=marker)
    _finish(ax, mean[list(chosen)], colours, label, notes)
    keys = [
        Line2D([], [], color=style.INK, ls="--", label="mode"),
        Line2D([], [], color=style.INK, label="posterior mean"),
        Patch(color=style.INK, alpha=style.BAND_OPACITY, lw=0, label=f"{100 * prob:g}% interval"),
    ]
    style.legend(ax, keys, [key.get_label() for key in keys])
    return ax


def lambda_axis(ax: "Axes", lams: Floats) -> None:
    """Logarithmic and falling, so that terms enter from left to right."""
    positive = lams[lams > 0]
    if len(positive) == len(lams):
        ax.set_xscale("log")
    elif len(positive):
        ax.set_xscale("symlog", linthresh=positive.min(), linscale=0.3)
    if lams.min() < lams.max():
        ax.set_xlim(lams.max(), lams.min())
    ax.set_xlabel("lambda")


def _finish(
    ax: "Axes", named: pd.DataFrame, colours: Sequence[str], label: str, notes: Sequence[str]
) -> None:
    style.footnote(ax, notes)
    lambda_axis(ax, named.index.to_numpy())
    ax.axhline(0, color=style.GREY, lw=0.8, zorder=0)
    style.label_axis(ax.yaxis, label)
    _name_lines(ax, named.iloc[0], colours)


def _name_lines(ax: "Axes", ends: pd.Series, colours: Sequence[str]) -> None:
    """Name each line at its right end, with a leader, since names move apart where lines meet."""
    bottom, top = ax.get_ylim()
    names = [style.wrapped(name, style.room(ax, 0.35, 32)) for name in ends.index]
    sizes = np.array([1.3 + name.count("\n") for name in names])
    style.make_room(ax, sizes.sum())
    sizes = sizes / max(sizes.sum(), 1.3 / 0.055)
    heights = bottom + (top - bottom) * _apart((ends.to_numpy() - bottom) / (top - bottom), sizes)
    # Heights are in data coordinates, so that names stay with their lines if the limits change.
    look = style.plain(xycoords=("axes fraction", "data"), va="center", fontsize="small")
    for name, end, height, colour in zip(names, ends, heights, colours, strict=True):
        leader = _LEADER | {"color": colour}
        ax.annotate(name, (1, end), (1.05, height), color=colour, arrowprops=leader, **look)


def _apart(heights: Floats, sizes: Floats) -> Floats:
    """The nearest heights, in the same order, at which labels of these sizes do not overlap."""
    from scipy.optimize import isotonic_regression

    order = np.argsort(heights)
    steps = sizes[order].cumsum() - (sizes[order] + sizes[order[:1]]) / 2
    moved = np.empty_like(heights)
    if len(heights):
        moved[order] = (
            np.clip(isotonic_regression(heights[order] - steps).x, 0, 1 - steps[-1]) + steps
        )
    return moved
