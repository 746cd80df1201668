"""Plots of random effects, smooths and survival. Tables have `mean`, `lower` and `upper`."""

from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.plots import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED = 40


def caterpillar(table: pd.DataFrame, prob: float, ax: "Axes | None", *, label: str) -> "Axes":
    """A line for each level, in order of its mean. Of many levels, only the extremes are named."""
    table, rows = table.sort_values("mean", kind="stable"), np.arange(len(table))
    few, means = len(table) <= MOST_NAMED, table["mean"].to_numpy()
    ax = style.axes(ax, height=max(2.5, 1.2 + 0.24 * len(table)) if few else 4.5)
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=3)
    width, interval = 3 if few else np.clip(200 / len(table), 0.3, 2), f"{100 * prob:g}% interval"
    ax.hlines(rows, table["lower"], table["upper"], style.SKY, lw=width, label=interval)
    ax.plot(means, rows, "o", color=style.BLUE, ms=5 if few else 2, label="posterior mean")
    named = rows if few else rows[[0, -1]]
    ax.set_yticks(
        named, [style.short("level " * (not few) + table.index[i]) for i in named], **style.plain()
    )
    ax.set_ylabel("" if few else f"{len(table):,} levels, in order of their mean")
    ax.set_xlabel(style.short(label, 70), **style.plain())
    ax.legend(frameon=False, fontsize="small", loc="lower right")
    return ax


def smooths(
    curves: Mapping[str, pd.DataFrame], prob: float, ax: "Axes | None", *, x: str, y: str
) -> "Axes":
    """Each curve with its band, against the index of its table. A lone one shows any `mode`."""
    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, lw=0.8, zorder=0)
    for (name, table), colour in zip(curves.items(), cycle(style.COLOURS)):
        at = table.index.to_numpy()
        ax.fill_between(at, table["lower"], table["upper"], color=colour, alpha=0.2, lw=0)
        label = "posterior mean" if len(curves) == 1 else style.short(name, 50)
        ax.plot(at, table["mean"].to_numpy(), color=colour, lw=2, label=label)
        if len(curves) == 1 and "mode" in table:
            ax.plot(at, table["mode"].to_numpy(), "--", color=style.VERMILION, lw=1.2, label="mode")
    ax.set_xlabel(style.short(x, 60), **style.plain())
    ax.set_ylabel(y)
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set(**style.plain())
    style.footnote(ax, [f"With a pointwise {100 * prob:g}% band about the posterior mean."])
    return ax


def survival(curves: Mapping[str, pd.DataFrame], prob: float, ax: "Axes | None") -> "Axes":
    """Each step curve with its band, against the times in the index of its table."""
    ax = style.axes(ax)
    for (name, table), colour in zip(curves.items(), cycle(style.COLOURS)):
        at, ends = table.index.to_numpy(), (table["lower"], table["upper"])
        ax.fill_between(at, *ends, step="post", color=colour, alpha=0.2, lw=0)
        ax.step(at, table["mean"], where="post", color=colour, lw=2, label=style.short(name, 50))
    ax.set(xlabel="time", ylabel="probability of surviving", ylim=(0, 1.02))
    for text in ax.legend(frameon=False, fontsize="small").get_texts():
        text.set(**style.plain())
    style.footnote(ax, [f"With a pointwise {100 * prob:g}% band about the posterior mean."])
    return ax
