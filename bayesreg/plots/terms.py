"""Plots with a line for each term."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def forest(
    table: pd.DataFrame, prob: float, ax: "Axes | None", *, label: str, notes: Sequence[str] = ()
) -> "Axes":
    """`mean` on the interval from `lower` to `upper`, and `mode` if the table has it."""
    ax, rows = _by_term(table.index, ax, label, notes), np.arange(len(table))
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=0)
    interval = f"{100 * prob:g}% interval"
    ax.hlines(rows, table["lower"], table["upper"], color=style.SKY, lw=3, label=interval)
    ax.plot(table["mean"].to_numpy(), rows, "o", color=style.BLUE, label="posterior mean")
    if "mode" in table:
        look = {"color": style.VERMILION, "ms": 12, "mew": 2.2}
        ax.plot(table["mode"].to_numpy(), rows, "|", label="mode", **look)  # type: ignore[arg-type]
    ax.legend(frameon=False, fontsize="small", loc="best")
    return ax


def shares(
    values: pd.Series, ax: "Axes | None", *, label: str, notes: Sequence[str] = ()
) -> "Axes":
    """A bar between 0 and 1 for each term."""
    ax = _by_term(values.index, ax, label, notes)
    ax.barh(np.arange(len(values)), values.to_numpy(), height=0.6, color=style.BLUE)
    ax.axvline(0.5, color=style.GREY, lw=0.8, ls=":")
    ax.set_xlim(0, 1)
    return ax


def _by_term(names: pd.Index, ax: "Axes | None", label: str, notes: Sequence[str]) -> "Axes":
    ax = style.axes(ax, height=max(2.5, 1.2 + 0.26 * len(names)))
    ax.set_yticks(range(len(names)), [style.short(name) for name in names], **style.plain())
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.set_xlabel(label)
    style.footnote(ax, notes)
    return ax
