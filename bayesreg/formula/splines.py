"""Spline bases: formulaic's `bs`, `cr` and `cc`, and R's `ns`.

Each takes x of shape (n,) and gives (n, k). The first and last of the `knots` are the bounds.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.memory import check_memory

Learned = dict[str, Any]
Knots = Sequence[float]
EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")
MOST_COLUMNS, MOST_DEGREE = 2000, 30


def check_basis(rows: int, columns: int) -> None:
    """Refuse a spline, a polynomial or contrasts that would be too large to build."""
    if columns > MOST_COLUMNS:
        raise InputError(f"it would have {columns:,} columns, and the limit is {MOST_COLUMNS:,}")
    # At their peak the cubic splines hold 4 copies of the basis, and 12 square matrices.
    what = f"a basis of {columns:,} columns on {rows:,} rows"
    check_memory(8 * columns * (4 * rows + 12 * columns), what, "its columns or the rows")


def b_splines(x: Floats, knots: Knots, degree: int, intercept: bool, extrapolation: str) -> Floats:
    from formulaic.transforms import basis_spline

    def extended(at: Floats) -> Floats:
        columns = basis_spline(
            at, None, knots[1:-1], degree, intercept, knots[0], knots[-1], "extend"
        )
        return np.column_stack(list(columns.values()))

    return _bounded(extended, x, knots, extrapolation)


def natural_splines(x: Floats, knots: Knots, intercept: bool) -> Floats:
    """Return the combinations of cubic B-splines that have no curvature at the bounds."""
    from scipy.interpolate import BSpline

    splines = BSpline(np.pad(knots, 3, mode="edge"), np.eye(len(knots) + 2)[:, 1 - intercept :], 3)
    mixing = np.linalg.qr(splines([knots[0], knots[-1]], 2).T, mode="complete").Q[:, 2:]
    return _straight_outside(splines, x, knots) @ mixing


def cubic_splines(
    x: Floats, knots: Knots, cyclic: bool, mixing: Sequence[Knots] | None, extrapolation: str
) -> Floats:
    """Return natural or cyclic cubic splines, each 1 at one knot and 0 at the others.

    Wood (2017), Generalized Additive Models, section 5.3. `mixing` multiplies them from the right.
    SciPy evaluates them, as formulaic 1.2 fails on `cr` with df=2 and is wrong on `cc` with df < 3.
    """
    from scipy.interpolate import CubicSpline

    ones = np.eye(len(knots) - cyclic)[np.arange(len(knots)) % (len(knots) - cyclic)]
    splines = CubicSpline(knots, ones, bc_type="periodic" if cyclic else "natural")
    extended = splines if cyclic else lambda at: _straight_outside(splines, at, knots)
    columns = _bounded(extended, x, knots, extrapolation)
    return columns if mixing is None else columns @ np.array(mixing)


def learn_bs(
    x: Floats,
    w: Floats,
    df: int | None = None,
    knots: Knots | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> Learned:
    if degree not in range(MOST_DEGREE + 1):
        raise ValueError(f"the degree must be a whole number from 0 to {MOST_DEGREE}")
    inner = () if df is None and knots is None else knots
    placed = _knots(x, w, df, degree + include_intercept, inner, lower_bound, upper_bound)
    shape = {"degree": int(degree), "intercept": bool(include_intercept)}
    return {"kind": "b_splines", "knots": placed, **shape, "extrapolation": extrapolation}


def learn_ns(
    x: Floats,
    w: Floats,
    df: int | None = None,
    knots: Knots | None = None,
    intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
) -> Learned:
    inner = () if df is None and knots is None else knots
    placed = _knots(x, w, df, 1 + intercept, inner, lower_bound, upper_bound)
    return {"kind": "natural_splines", "knots": placed, "intercept": bool(intercept)}


def learn_cubic(
    x: Floats,
    w: Floats,
    df: int | None = None,
    knots: Knots | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    extrapolation: str = "extend",
    *,
    cyclic: bool = False,
) -> Learned:
    if constraints not in (None, "center"):
        raise ValueError("constraints must be 'center' or None")
    fewest = 2 - cyclic - (constraints is not None)
    placed = _knots(x, None, df, fewest, knots, lower_bound, upper_bound)
    shape: Learned = {"knots": placed, "cyclic": cyclic, "extrapolation": extrapolation}
    mixing = None
    if constraints is not None:
        means = np.average(cubic_splines(x, mixing=None, **shape), axis=0, weights=w)
        mixing = np.linalg.qr(means[:, None], mode="complete").Q[:, 1:].tolist()
    return {"kind": "cubic_splines", **shape, "mixing": mixing}


def _knots(
    x: Floats,
    w: Floats | None,
    df: int | None,
    fewest: int,
    inner: Knots | Floats | None,
    lower: float | None,
    upper: float | None,
) -> list[float]:
    """Return the bounds, and between them the given knots or `df - fewest` at quantiles.

    Without weights they are the quantiles of the distinct values.
    """
    low = float(x.min() if lower is None else lower)
    high = float(x.max() if upper is None else upper)
    if (df is None) == (inner is None):
        raise ValueError("give either df or knots")
    if not low < high:
        raise ValueError("the values have no range")
    check_basis(len(x), (df or 0) if inner is None else fewest + len(inner))
    if df is not None:
        if df < max(fewest, 1):
            raise ValueError(f"df must be at least {max(fewest, 1)}")
        if w is None:
            w = np.ones_like(x := np.unique(x))
        inside, shares = (low <= x) & (x <= high), np.linspace(0, 1, df - fewest + 2)[1:-1]
        inner = _quantiles(x[inside], w[inside], shares)
        if np.isin(inner, [low, high]).any():  # ties have pulled a knot onto a bound
            inner = np.quantile(np.unique(x[inside]), shares)
    knots = sorted(map(float, () if inner is None else inner))
    if not all(low < knot < high for knot in knots):
        raise ValueError(f"the knots {knots} must lie strictly between {low:g} and {high:g}")
    return [low, *knots, high]


def _quantiles(x: Floats, w: Floats, shares: Floats) -> Floats:
    """Return linear quantiles of the sample in which each value is repeated w times."""
    order = np.argsort(x)
    last_rank = np.cumsum(w[order] / min(1.0, w.min()))
    below, fraction = np.divmod(shares * (last_rank[-1] - 1), 1)
    ends = np.searchsorted(last_rank, [below, below + 1], side="right").clip(max=len(x) - 1)
    low, high = x[order][ends]
    return low + fraction * (high - low)


def _bounded(extended: Callable[[Floats], Floats], x: Floats, knots: Knots, how: str) -> Floats:
    """Return the basis at x, with the chosen extrapolation outside the bounds."""
    low, high = knots[0], knots[-1]
    outside = (x < low) | (x > high)
    if how not in EXTRAPOLATIONS:
        raise ValueError(f"extrapolation must be one of {', '.join(EXTRAPOLATIONS)}")
    if how == "raise" and outside.any():
        raise ValueError(
            f"{x[outside][0]:g} is outside the spline's range, {low:g} to {high:g}; fit with "
            "lower_bound= and upper_bound=, or with extrapolation='clip' or 'extend'"
        )
    columns = extended(x if how == "extend" else np.clip(x, low, high))
    columns[outside & (how == "zero")] = 0.0
    columns[outside & (how == "na") | np.isnan(x)] = np.nan
    return columns


def _straight_outside(splines: Callable[..., Floats], x: Floats, knots: Knots) -> Floats:
    inside = np.clip(x, knots[0], knots[-1])
    return splines(inside) + (x - inside)[:, None] * splines(inside, 1)
