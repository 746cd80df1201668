"""Plots with a line for each term, or a bar for each share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@with_fonts
def forest(
    table: pd.DataFrame,
    prob: float,
    ax: "Axes | None",
    *,
    label: str,
    notes: Sequence[str] = (),
    exp: bool = False,
) -> "Axes":
    """`mean` on the interval from `lower` to `upper`, and `mode` if the table has it.

    With `exp` it shows their exponentials on a log axis, and the median in place of the mean.
    """
    ax, rows = _by_term(table.index, ax, label, notes), np.arange(len(table))
    centre = "median" if exp else "mean"
    if exp:
        table = np.exp(table.filter(["mode", "median", "lower", "upper"]).clip(-230, 230))
        _ratio_axis(ax, *np.nanquantile(np.append(table, 1), [0, 1]))
    ax.axvline(1 if exp else 0, color=style.GREY, lw=0.8, zorder=0)
    interval = f"{100 * prob:g}% interval"
    ax.hlines(rows, table["lower"], table["upper"], color=style.SKY, lw=3, label=interval)
    ax.plot(table[centre].to_numpy(), rows, "o", color=style.BLUE, label=f"posterior {centre}")
    if "mode" in table:
        look = {"color": style.VERMILION, "ms": 12, "mew": 2.2}
        ax.plot(table["mode"].to_numpy(), rows, "|", label="mode", **look)  # type: ignore[arg-type]
    style.legend(ax)
    return ax


@with_fonts
def shares(
    values: pd.Series,
    ax: "Axes | None",
    *,
    label: str,
    notes: Sequence[str] = (),
    sets: Sequence[tuple[int, int, float]] = (),
) -> "Axes":
    """A bar between 0 and 1 for each term. Each of the `sets` is a run of rows, with its value."""
    ax = _by_term(values.index, ax, label, notes)
    ax.barh(np.arange(len(values)), values.to_numpy(), height=0.6, color=style.BLUE)
    ax.axvline(0.5, color=style.GREY, lw=0.8, ls=":")
    ax.set_xlim(0, 1)
    for first, last, value in sets:
        look: dict[str, Any] = {"fc": "#EEEEEE", "ec": style.INK, "lw": 0.9, "zorder": 0}
        boxes = ax.barh((first + last) / 2, value, last - first + 0.86, clip_on=False, **look)
    if sets:
        labels = ["the term is in", "credible set: at least one of its terms is in"]
        style.legend(ax, [ax.containers[0], boxes], labels)
    return ax


@with_fonts
def histogram(values: Floats, most: float, ax: "Axes | None", *, label: str) -> "Axes":
    """The share of draws in even bins from 0 to `most`, with their median."""
    ax, weights = style.axes(ax, 3.5), np.full(len(values), 1 / len(values))
    ax.hist(values, 25, range=(0, most), weights=weights, color=style.SKY, edgecolor="white")
    median = float(np.median(values))
    ax.axvline(median, color=style.INK, ls="--", lw=1.2, label=f"median {median:.2g}")
    ax.set(xlabel=label, ylabel="share of draws", xlim=(0, most))
    style.legend(ax)
    return ax


def _ratio_axis(ax: "Axes", low: float, high: float) -> None:
    """A log axis with a tick at 1, and with few enough others to be read at any span."""
    span = max(high / low, 1 + 1e-9)
    low, high = low / span**0.05, high * span**0.05
    if span < 3:
        unit = 10 ** np.floor(np.log10((high - low) / 4))
        step = next(x * unit for x in (1, 2, 5, 10) if (high - low) / (x * unit) <= 4)
        ticks = 1 + step * np.arange(-4, 5)
    elif span < 60:
        ticks = np.outer([0.01, 0.1, 1, 10], [1, 2, 5]).ravel()
    else:
        ticks = 10 ** (np.ceil(np.log10(high / low) / 4) * np.arange(-4.0, 5)).clip(-300, 300)
    ticks = ticks[(low <= ticks) & (ticks <= high)]
    labels = [f"{x:.10g}" if 1e-3 <= x <= 1e4 else f"1e{np.log10(x):.0f}" for x in ticks]
    ax.set(xscale="log", xlim=(low, high))
    ax.set_xticks(ticks, labels)
    ax.set_xticks([], minor=True)


def _by_term(names: pd.Index, ax: "Axes | None", label: str, notes: Sequence[str]) -> "Axes":
    style.name_rows(ax := style.axes(ax), names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    style.label_axis(ax.xaxis, label)
    style.footnote(ax, notes)
    return ax


@with_fonts
def optimality(table: pd.DataFrame, lam: float, ax: "Axes | None", notes: Sequence[str]) -> "Axes":
    """`table` has the columns `gradient`, `lower`, `upper` and `active`."""
    ax = _by_term(table.index, ax, "negative gradient of the loss", notes)
    rows, active = np.arange(len(table)), table["active"].to_numpy(bool)
    values = np.abs(table[["gradient", "lower", "upper"]].to_numpy())
    reach = 1.15 * (values[np.isfinite(values)].max(initial=0.0) or 1.0)
    lower, upper = (table[end].to_numpy().clip(-reach, reach) for end in ("lower", "upper"))
    plain = np.allclose(np.abs([lower, upper]), lam)
    band = f"the band, ±λ = ±{lam:.4g}" if plain else "the band that the penalty allows"
    ax.barh(rows, upper - lower, 1.0, lower, color="#E4E4E4", label=band)
    ax.axvline(0, color=style.GREY, lw=0.8)
    gradient = table["gradient"].to_numpy()
    ax.plot(gradient[active], rows[active], "o", color=style.INK, label="on its edge: not zero")
    ax.plot(
        gradient[~active], rows[~active], "o", color=style.INK, mfc="white", label="inside: zero"
    )
    ax.set_xlim(-reach, reach)
    style.legend(ax)
    return ax
