"""The columns of `s(x)`: a natural cubic spline whose curvature is a plain sum of squares.

The first column is x less its mean, which has no curvature. The others are orthogonal to it and to
the constant, and are scaled so that the integral of f''(x)^2 is proportional to the sum of their
squared coefficients (Wood, 2017, Generalized Additive Models, section 5.8). So ridge on those
columns is the smoothing spline's penalty.
"""

from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.formula.names import without_slash
from bayesreg.formula.splines import Knots, Learned, check_basis, cubic_splines

DEFAULT_SIZE = 20
LEAST_SIZE, MOST_SIZE = 4, 500
LINEAR = "linear"


class Smooth(NamedTuple):
    """One curve. `s(x, by=g)` has one for each level of g, and they share a `group`."""

    name: str
    group: str
    variable: str  # the text of x
    positions: Ints  # among the recipe's terms: the linear one, and then the penalised ones
    learned: Learned

    @property
    def statistic(self) -> str:
        """The name of its effective degrees of freedom among the draws."""
        return without_slash(f"edf {self.name}")


def learn_smooth(x: Floats, w: Floats, k: int | None = None) -> Learned:
    """Place k knots at the quantiles of the distinct values. They give k - 1 columns."""
    if len(distinct := np.unique(x)) < LEAST_SIZE:
        raise ValueError(
            f"a smooth needs {LEAST_SIZE} or more distinct values, and there are {len(distinct)}. "
            "Use the column as it is, or as a factor with C()"
        )
    k, most = min(DEFAULT_SIZE, len(distinct)) if k is None else k, min(MOST_SIZE, len(distinct))
    if not isinstance(k, int) or not LEAST_SIZE <= k <= most:
        raise ValueError(f"k must be a whole number from {LEAST_SIZE} to {most} for these values")
    check_basis(len(x), k)
    knots, root = np.quantile(distinct, np.linspace(0, 1, k)), np.sqrt(w / w.sum())[:, None]
    line = np.column_stack([np.ones(k), knots - np.average(x, weights=w)])
    # A spline is given by its values at the knots, which the cardinal splines carry to the rows.
    R = np.linalg.qr(root * smooth(x, knots.tolist(), None), mode="r")
    curves, unit = _unit_curvature(knots), line / np.abs(line).max(axis=0)
    curves -= unit @ np.linalg.lstsq(R @ unit, R @ curves)[0]
    _, sizes, Vt = np.linalg.svd(R @ curves, full_matrices=False)
    # The columns' variances add up to 1, so a coefficient's sd is the curve's, about its trend.
    curves = curves @ Vt.T / np.linalg.norm(sizes)
    mixing = np.column_stack([line[:, 1], curves * np.where(curves[0] < 0, -1, 1)])
    return {"kind": "smooth", "knots": knots.tolist(), "mixing": mixing.tolist()}


def smooth(x: Floats, knots: Knots, mixing: list[Knots] | None) -> Floats:
    """Return the columns at x. Beyond the outer knots they go on in straight lines."""
    return cubic_splines(x, knots, False, mixing, "extend")


def _unit_curvature(knots: Floats) -> Floats:
    """Return k - 2 natural splines, by their values at the knots, with orthonormal curvatures."""
    from scipy.interpolate import make_interp_spline

    at = (knots - knots[0]) / np.ptp(knots)
    gaps, tents = np.diff(at), np.eye(len(at))[:, 1:-1]
    # The second derivatives are sums of tents. These are the integrals of the tents' products.
    overlaps = np.diag(gaps[:-1] + gaps[1:]) / 3 + np.diag(gaps[1:-1], -1) / 6
    orthonormal = np.linalg.solve(np.linalg.cholesky(overlaps), tents.T).T
    return make_interp_spline(at, orthonormal, k=1).antiderivative(2)(at)
