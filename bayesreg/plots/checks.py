"""Observed data among simulated data. `simulated` has a column for each data set."""

from typing import TYPE_CHECKING

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.plots import style
from bayesreg.plots.fonts import with_fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@with_fonts
def predictive_check(
    observed: Floats, simulated: Floats, ax: "Axes | None", *, label: str, source: str = "posterior"
) -> "Axes":
    """Their distribution functions."""
    ax, share = style.axes(ax), np.arange(len(observed) + 1) / len(observed)

    def steps(values: Floats) -> Floats:
        return np.sort(np.concatenate([values.min(axis=0, keepdims=True), values]), axis=0)

    ax.step(steps(simulated), share, where="post", color=style.SKY, lw=0.7, alpha=0.4)
    ax.step(steps(observed), share, where="post", color=style.INK, lw=1.8)
    low, high = np.quantile(simulated, [0.001, 0.999])
    low, high = min(low, observed.min()), max(high, observed.max())
    if low < high:
        ax.set_xlim(low - 0.02 * (high - low), high + 0.02 * (high - low))
    style.label_axis(ax.xaxis, label)
    ax.set_ylabel("share of rows at or below")
    return _legend(ax, source)


@with_fonts
def binned_check(
    observed: Floats,
    simulated: Floats,
    expected: Floats,
    ax: "Axes | None",
    *,
    label: str,
    of: str = "probability",
) -> "Axes":
    """The share of ones, in bands of rows with like predictions. Ties share a band."""
    ax = style.axes(ax)
    order, count = np.argsort(expected), np.clip(len(observed) // 15, 1, 10)
    # A matrix product may round equal rows differently.
    apart = ~np.isclose(expected[order[1:]], expected[order[:-1]], rtol=1e-9, atol=0)
    edges = np.flatnonzero(np.concatenate([[True], apart, [True]]))
    band = bands_of_ties(np.diff(edges), count)
    bands = np.split(order, edges[1:-1][np.diff(band) > 0])
    x, seen, made = (
        [v[rows].mean(axis=0) for rows in bands] for v in (expected, observed, simulated)
    )
    ax.plot(x, np.array(made), ".-", color=style.SKY, lw=0.7, alpha=0.4)
    ax.plot(x, seen, "o-", color=style.INK, lw=1.8)
    ax.set_xlabel(f"predicted {of}, in bands of rows")
    style.label_axis(ax.yaxis, f"share of {label} in the band")
    return _legend(ax, "posterior")


@with_fonts
def survival_check(
    observed: Floats, simulated: Floats, times: Floats, ax: "Axes | None", x: str = "time"
) -> "Axes":
    """A Kaplan-Meier curve for each group of rows, in order of their predicted risk."""
    ax, names = style.axes(ax), {1: ["all rows"], 2: ["lower risk", "higher risk"]}
    labels = names.get(len(times), ["lowest risk", "middle", "highest risk"])
    for seen, made, at, label, colour in zip(
        observed, simulated, times, labels, style.COLOURS, strict=False
    ):
        at = np.append(0 if x == "time" else at[0], at)
        both = np.insert(np.column_stack([made, seen]), 0, 1, axis=0)
        ax.step(at, both[:, :-1], where="post", color=colour, lw=0.6, alpha=0.15)
        ax.step(at, both[:, -1], where="post", color=colour, lw=2, label=label, zorder=3)
    style.label_axis(ax.xaxis, x)
    ax.set(ylabel="probability of surviving", ylim=(0, 1.02))
    style.legend(ax)
    return ax


def bands_of_ties(sizes: Floats | Ints, count: int) -> Ints:
    """Number up to `count` bands of like size, and give each run of ties that of its middle."""
    band = count * (2 * sizes.cumsum() - sizes) // (2 * sizes.sum())
    return np.unique(band, return_inverse=True)[1]


def _legend(ax: "Axes", source: str) -> "Axes":
    names = ["observed", f"simulated from the {source}"]
    style.legend(ax, [ax.lines[-1], ax.lines[0]], names)
    return ax
