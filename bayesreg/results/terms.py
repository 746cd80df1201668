"""Plots with a line for each of the leading terms."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.plots.terms import optimality as plot_optimality
from bayesreg.results import display, smooths, wording
from bayesreg.results.info import ModelInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_SET = 20
_LABELS = {
    "inclusion": "inclusion probability",
    "shrinkage": "shrinkage factor (0: kept whole, 1: removed)",
}


def forest(
    info: ModelInfo,
    summary: Any,
    prob: float,
    standardized: bool,
    exp: bool,
    ax: "Axes | None",
    notes: list[str],
) -> "Axes":
    """`summary` is on the scale of the coefficients, and may have rows after the terms'."""
    table = summary[summary.index.isin(info.recipe.terms, level=0)]
    shown = display.leading(np.abs(table["mean"].to_numpy()) * info.sd_of(table.index))
    notes = display.cut_note(len(shown), len(table)) + notes
    return forest_of(info, table.iloc[shown], notes, prob, standardized, exp, ax)


def forest_of(
    info: ModelInfo,
    table: pd.DataFrame,
    notes: list[str],
    prob: float,
    standardized: bool,
    exp: bool,
    ax: "Axes | None",
) -> "Axes":
    """Draw just these rows."""
    table = table.mul(smooths.sd_of(info, table.index, exp) if standardized else 1, axis=0)
    notes = notes + wording.set_aside_note(info)
    label = plots.coefficient_label(standardized)
    if exp:
        levels = info.recipe.indicators[pd.Index(info.recipe.terms).isin(table.index.unique(0))]
        units = {"for a level": levels.any(), "per sd of a number": not levels.all()}
        unit = " or ".join(words for words, applies in units.items() if applies)
        label = f"{info.family.ratio}, {unit}" if standardized else str(info.family.ratio)
    return plots.forest(_labelled(info, table), prob, ax, label=label, notes=notes, exp=exp)


def bars(
    info: ModelInfo,
    kind: str,
    values: Floats,
    ax: "Axes | None",
    rows: pd.Index | None = None,
    sets: pd.DataFrame | None = None,
) -> "Axes":
    """Draw the "inclusion" or "shrinkage" of some `rows`: by default, of the least shrunk terms.

    The terms of any credible `sets` come first, as many sets as there is room for.
    """
    size, series = 1 - values, pd.Series(values, info.index())
    if kind == "inclusion":
        size, series = values, series.rename(smooths.names(info), level=0)
    # A term in another block has no value. One that is not estimated is shown as such.
    valued = np.flatnonzero((~np.isnan(values) | (info.flat_sd == 0)) & info.shown())
    shown = valued[display.leading(size[valued])]
    if rows is not None:
        shown = (at := series.index.get_indexer(rows))[np.isin(at, valued)]
    first: list[int] = []
    runs = []
    for terms, probability in [] if sets is None else sets[["terms", "probability"]].to_numpy():
        if len(members := terms[:_MOST_IN_SET]) + len(first) <= display.MOST_ROWS:
            runs.append((len(first), len(first) + len(members) - 1, probability))
            first += series.index.get_indexer(members).tolist()
    others = shown[~np.isin(shown, first)]
    others = others[display.leading(size[others], max(len(shown) - len(first), 0))]
    shown = np.append(first, others).astype(int)
    series = _labelled(info, series.iloc[shown])
    notes = wording.set_aside_note(info)
    if len(shown) < len(valued):
        notes.insert(0, f"The leading {len(shown)} of {len(valued):,} terms.")
    return plots.shares(series, ax, label=_LABELS[kind], notes=notes, sets=runs)


def optimality(info: ModelInfo, table: pd.DataFrame, lam: float, ax: "Axes | None") -> "Axes":
    """Draw the terms that are nearest to the edge of their band."""
    table = table.dropna()
    slack = np.minimum(table["upper"] - table["gradient"], table["gradient"] - table["lower"])
    shown = table.iloc[display.leading(-slack.to_numpy())]
    notes = wording.set_aside_note(info)
    if len(shown) < len(table):
        notes.insert(0, f"The {len(shown)} of {len(table):,} terms nearest the edge.")
    return plot_optimality(_labelled(info, shown), lam, ax, notes)


def _labelled(info: ModelInfo, values: Any) -> Any:
    """Label a frame or Series by term. A term that is not estimated says so, and is blank."""
    values, aside = values.copy(), values.index.isin(info.not_estimated, level=0)
    if aside.any():
        values.iloc[aside] = np.nan
    names, marks = display.labels(values.index), np.where(aside, " (not estimated)", "").tolist()
    return values.set_axis([name + mark for name, mark in zip(names, marks, strict=True)])
