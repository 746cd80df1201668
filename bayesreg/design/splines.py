"""Spline bases for formulas: `bs`, `cr` and `cc`, with formulaic's arguments and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayesreg.arrays import Floats

EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")


@dataclass(frozen=True)
class BSplines:
    """B-splines on `knots`, whose first and last are the bounds. `intercept` keeps the first."""

    knots: tuple[float, ...]
    degree: int
    intercept: bool
    extrapolation: str

    @property
    def suffixes(self) -> range:
        return range(0 if self.intercept else 1, len(self.knots) + self.degree - 1)

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import BSpline

        padded = np.pad(self.knots, self.degree, mode="edge")
        kept = np.eye(self.suffixes.stop)[:, self.suffixes.start :]
        basis = BSpline(padded, kept, self.degree)(_admitted(x, self.knots, self.extrapolation))
        return _blank_outside(basis, x, self.knots, self.extrapolation)


@dataclass(frozen=True)
class CubicSplines:
    """Natural or cyclic cubic splines, each 1 at one knot and 0 at the others.

    Wood (2017), Generalized Additive Models, section 5.3. `mixing`, if there is one, multiplies
    the basis from the right to leave combinations that average zero over the fitted rows.
    """

    knots: tuple[float, ...]
    cyclic: bool
    mixing: tuple[tuple[float, ...], ...] | None
    extrapolation: str

    @property
    def suffixes(self) -> range:
        return range(1, len(self.knots) - self.cyclic - (self.mixing is not None) + 1)

    def __call__(self, x: Floats) -> Floats:
        from scipy.interpolate import CubicSpline

        at = _admitted(x, self.knots, self.extrapolation)
        ones = np.eye(len(self.knots) - self.cyclic)
        if self.cyclic:
            basis = CubicSpline(self.knots, np.vstack([ones, ones[0]]), bc_type="periodic")(at)
        else:
            spline = CubicSpline(self.knots, ones, bc_type="natural")
            inside = np.clip(at, self.knots[0], self.knots[-1])
            basis = spline(inside) + (at - inside)[:, None] * spline(inside, 1)
        if self.mixing is not None:
            basis = basis @ np.array(self.mixing)
        return _blank_outside(basis, x, self.knots, self.extrapolation)


def learn_bs(
    x: Floats,
    weights: Floats,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "raise",
) -> BSplines:
    if df is None and knots is None:
        knots = ()
    fewest = degree + include_intercept
    placed = _knots(x, weights, df, fewest, knots, lower_bound, upper_bound)
    return BSplines(placed, int(degree), bool(include_intercept), extrapolation)


def learn_cubic(
    x: Floats,
    weights: Floats,
    df: int | None = None,
    knots: Sequence[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    constraints: str | None = None,
    extrapolation: str = "extend",
    *,
    cyclic: bool = False,
) -> CubicSplines:
    if constraints not in (None, "center"):
        raise ValueError("constraints must be 'center' or None")
    distinct = np.unique(x)
    fewest = 2 - cyclic - (constraints is not None)
    placed = _knots(distinct, np.ones_like(distinct), df, fewest, knots, lower_bound, upper_bound)
    splines = CubicSplines(placed, cyclic, None, extrapolation)
    if constraints is None:
        return splines
    means = np.average(splines(x), axis=0, weights=weights)
    mixing = np.linalg.qr(means[:, None], mode="complete").Q[:, 1:]
    return replace(splines, mixing=tuple(map(tuple, mixing.tolist())))


def _knots(
    x: Floats,
    weights: Floats,
    df: int | None,
    fewest: int,
    inner: Sequence[float] | None,
    lower: float | None,
    upper: float | None,
) -> tuple[float, ...]:
    """The bounds, and between them the given knots or `df - fewest` of them at quantiles."""
    if (df is None) == (inner is None):
        raise ValueError("give either df or knots")
    low = float(x.min() if lower is None else lower)
    high = float(x.max() if upper is None else upper)
    if not low < high:
        raise ValueError("the values have no range")
    if df is not None:
        if df < max(fewest, 1):
            raise ValueError(f"df must be at least {max(fewest, 1)}")
        inside = (low <= x) & (x <= high)
        shares = np.linspace(0, 1, df - fewest + 2)[1:-1]
        inner = _quantiles(x[inside], weights[inside], shares).tolist()
    knots = sorted(map(float, () if inner is None else inner))
    if not all(low < knot < high for knot in knots):
        raise ValueError(
            f"the knots {knots} must lie strictly between {low:g} and {high:g}; "
            "lower df, or place them with knots="
        )
    return (low, *knots, high)


def _quantiles(x: Floats, weights: Floats, shares: Floats) -> Floats:
    """Linear quantiles of the sample in which each value is repeated `weights` times."""
    order = np.argsort(x)
    last_rank = np.cumsum(weights[order] / min(1.0, weights.min()))
    rank = shares * (last_rank[-1] - 1)
    below = np.floor(rank)
    ends = np.searchsorted(last_rank, [below, below + 1], side="right").clip(max=len(x) - 1)
    low, high = x[order][ends]
    return low + (rank - below) * (high - low)


def _admitted(x: Floats, knots: tuple[float, ...], extrapolation: str) -> Floats:
    low, high = knots[0], knots[-1]
    if extrapolation not in EXTRAPOLATIONS:
        raise ValueError(f"extrapolation must be one of {', '.join(EXTRAPOLATIONS)}")
    if extrapolation == "raise" and (outside := (x < low) | (x > high)).any():
        raise ValueError(
            f"{x[outside][0]:g} is outside the spline's range, {low:g} to {high:g}; fit with "
            "lower_bound= and upper_bound=, or with extrapolation='clip' or 'extend'"
        )
    return x if extrapolation == "extend" else np.clip(x, low, high)


def _blank_outside(basis: Floats, x: Floats, knots: tuple[float, ...], how: str) -> Floats:
    if how in ("na", "zero"):
        basis[(x < knots[0]) | (x > knots[-1])] = np.nan if how == "na" else 0.0
    return basis
