"""Measures of prediction and of calibration, with their uncertainty."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.plots import style
from bayesreg.plots.checks import bands_of_ties
from bayesreg.plots.fonts import with_fonts
from bayesreg.plots.paths import lambda_axis

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 4


@with_fonts
def error_curve(
    table: pd.DataFrame, chosen: Mapping[str, float], measure: str, ax: "Axes | None"
) -> "Axes":
    """`table` has `error`, `se`, `nonzero` and perhaps `terms` by lambda."""
    ax, table = style.axes(ax), table[~table.index.duplicated()].sort_index()
    lams, error, se = table.index.to_numpy(), table["error"].to_numpy(), table["se"].to_numpy()
    style.band(ax, lams, error - se, error + se, style.BLUE)
    ax.plot(lams, error, color=style.BLUE, lw=1.8, marker="o" if len(lams) < 30 else "", ms=4)
    for (name, lam), colour in zip(chosen.items(), style.COLOURS[1:], strict=False):
        size = table.get("terms", table["nonzero"]).loc[lam]
        label = f"{name} = {lam:.3g}: {size:,} {'term' if size == 1 else 'terms'}"
        ax.axvline(lam, color=colour, ls="--", lw=1.2, label=label)
    lambda_axis(ax, lams)
    ax.set_ylabel(f"held-out {measure}")
    style.legend(ax)
    style.footnote(ax, ["The band is one standard error."])
    return ax


@with_fonts
def evidence_curves(table: pd.DataFrame, ax: "Axes | None", notes: Sequence[str]) -> "Axes":
    """`table` has a column of log densities for each criterion, by lambda."""
    ax, table = style.axes(ax), table.sort_index()
    lams, gaps = table.index.to_numpy(), table - table.max()
    for (name, values), colour in zip(gaps.items(), (style.INK, style.BLUE), strict=False):
        label = f"{name}: best at {values.idxmax():.3g}"
        ax.plot(lams, values.to_numpy(), color=colour, lw=1.8, marker="o", ms=3, label=label)
        ax.axvline(float(values.idxmax()), color=colour, ls=":", lw=1)
    lambda_axis(ax, lams)
    ax.set_ylabel("log density, less its largest")
    style.legend(ax)
    style.footnote(ax, notes)
    return ax


@with_fonts
def size_curve(table: pd.DataFrame, suggested: int | None, ax: "Axes | None") -> "Axes":
    """`table` has `added`, `elpd_diff` and `dse` by size."""
    ax = style.axes(ax)
    ax.axhline(0, color=style.GREY, lw=1, label="full posterior")
    sizes, differences = table.index.to_numpy(), table["elpd_diff"].to_numpy()
    ax.errorbar(sizes, differences, table["dse"].to_numpy(), color=style.BLUE, marker="o", ms=4)
    notes = ["Bars are one standard error, and 0 is the full posterior."]
    if suggested is not None:
        label = f"suggested size: {suggested}"
        ax.axvline(suggested, color=style.VERMILION, ls="--", lw=1.2, label=label, zorder=0)
        notes.append(f"The dashed line is the suggested size, {suggested}.")
    names = ["none", *(f"+ {name}" for name in table["added"].iloc[1:])]
    if len(names) <= 31 and max(map(len, names)) <= 24:  # or else the table names them
        slanted = style.plain(rotation=60, ha="right", rotation_mode="anchor", fontsize="small")
        ax.set_xticks(sizes, names, **slanted)
    else:
        ax.locator_params("x", integer=True)
    ax.set(xlabel="terms, in the order that they enter", ylabel="elpd less the full posterior's")
    style.footnote(ax, notes)
    return ax


@with_fonts
def calibration(
    y: Floats,
    predicted: Floats,
    standing: Floats,
    weights: Floats,
    copies: Ints,
    ax: "Axes | None",
    *,
    label: str,
    shares: bool,
) -> "Axes":
    """The mean outcome against the mean prediction, in up to ten bands of equal weight.

    The bands follow the rows' `standing`, and keep its ties together. A row stands for its `copies`
    of independent observations.
    """
    ax, ties = style.axes(ax), np.unique(standing, return_inverse=True)[1]
    band = bands_of_ties(np.bincount(ties, weights), np.clip(copies.sum() // 15, 2, 10))[ties]
    w = weights / np.bincount(band, weights)[band]
    x, seen = np.bincount(band, w * predicted), np.bincount(band, w * y)
    spread = (
        predicted * (1 - predicted) if shares and np.isin(y, (0, 1)).all() else (y - predicted) ** 2
    )
    se = np.sqrt(np.bincount(band, w**2 * spread / copies.clip(1)))
    ax.axline((x[0], x[0]), slope=1, color=style.GREY, lw=1, label="perfect calibration")
    ax.errorbar(
        *np.array([x, seen, 2 * se])[:, np.argsort(x)],
        color=style.BLUE,
        marker="o",
        label="a band of rows, ± 2 se",
    )
    what = f"{'share' if shares else 'mean'} of {label}"
    style.label_axis(ax.xaxis, f"held-out prediction of the {what}")
    ax.set_ylabel("observed")
    style.legend(ax)
    return ax


@with_fonts
def pointwise(elpd_i: pd.Series, ax: "Axes | None") -> "Axes":
    ax, values = style.axes(ax), elpd_i.to_numpy()
    ax.plot(values, "o", color=style.BLUE, ms=3, alpha=0.7, mew=0, rasterized=len(values) > 5000)
    for i in np.argsort(values)[:3]:
        name = style.wrapped(elpd_i.index[i], 20)
        beside = style.plain(xytext=(4, 0), textcoords="offset points", va="center")
        ax.annotate(name, (i, values[i]), fontsize="small", **beside)
    ax.set(xlabel="observation", ylabel="held-out log density")
    style.footnote(ax, ["The worst predicted rows are named."])
    return ax


@with_fonts
def differences(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """`table` has `elpd_diff`, `dse` and `warning` by model."""
    ax, heights = style.axes(ax), np.arange(len(table))
    centre, dse, doubted = (table[name].to_numpy() for name in ("elpd_diff", "dse", "warning"))
    ax.axvline(0, color=style.GREY, lw=0.8, zorder=0)
    for times, width in ((2, 1.0), (1, 3.0)):
        ax.hlines(heights, centre - times * dse, centre + times * dse, color=style.BLUE, lw=width)
    faces = np.where(doubted, "white", style.BLUE).tolist()
    ax.scatter(centre, heights, s=50, c=faces, edgecolors=style.BLUE, zorder=3)
    style.name_rows(ax, table.index)
    ax.set(ylim=(len(table) - 0.5, -0.5), xlabel="elpd less the best model's")
    hollow = ["A hollow point is unreliable."] if doubted.any() else []
    style.footnote(ax, ["Bars are one and two standard errors.", *hollow])
    return ax


@with_fonts
def rank_curves(
    shares: pd.DataFrame, band: Floats, failing: Sequence[str], ax: "Axes | None"
) -> "Axes":
    """`shares` has each quantity's distribution function at even steps from 0 to 1."""
    ax, steps = style.axes(ax), np.linspace(0, 1, len(shares))
    gaps = shares.sub(steps, axis=0)
    style.band(ax, steps, band[0] - steps, band[1] - steps, style.BLUE)
    widest = np.argsort(-gaps.abs().max().to_numpy(), kind="stable")[: style.MOST_LINES]
    ax.plot(steps, gaps.to_numpy()[:, widest], color=style.GREY, lw=0.8)
    named = failing[:_MOST_NAMED]
    lines = [
        ax.plot(steps, gaps[name].to_numpy(), color=colour, lw=2)[0]
        for name, colour in zip(named, style.COLOURS[1:], strict=False)
    ]
    if lines:
        style.legend(ax, lines, [f" {name}" for name in named], "failed")
    ax.set(xlim=(0, 1), xlabel="rank of the truth among the draws, as a fraction")
    ax.set_ylabel("share of replicates below, less the uniform's")
    style.footnote(ax, ["A line for each quantity. A correct sampler stays in the band."])
    return ax
