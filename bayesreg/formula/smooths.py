"""The columns of `s(x)`: a natural cubic spline whose curvature is a plain sum of squares.

The first column is x less its mean, which has no curvature. The others are orthogonal to it and to
the constant, and are scaled so that the integral of f''(x)^2 is proportional to the sum of their
squared coefficients (Wood, 2017, Generalized Additive Models, section 5.8). So ridge on those
columns is the smoothing spline's penalty.

`s(x, z)` and `s(x, period=)` are built likewise, each with two columns that are not penalised: the
plane of a thin-plate spline, or the first harmonic of a Fourier series.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.formula.names import without_slash
from bayesreg.formula.splines import Knots, Learned, check_basis, cubic_splines

DEFAULT_SIZE = 20
LEAST_SIZE, MOST_SIZE = 4, 500
SURFACE_SIZE, _MOST_POINTS, _LLOYD_STEPS = 100, 5000, 10
# The suffixes of the columns that are ordinary terms, by kind.
PLAIN = {"smooth": ("linear",), "surface": ("linear 1", "linear 2"), "cycle": ("sin", "cos")}


class Smooth(NamedTuple):
    """One curve. `s(x, by=g)` has one for each level of g, and they share a `group`."""

    name: str
    group: str
    variable: str  # the text of x
    positions: Ints  # among the recipe's terms: the `PLAIN` ones, and then the penalised ones
    learned: Learned

    @property
    def plain(self) -> Ints:
        return self.positions[: len(PLAIN[self.learned["kind"]])]

    @property
    def curved(self) -> Ints:
        return self.positions[len(self.plain) :]

    @property
    def size(self) -> int:
        """Its k."""
        return len(self.positions) + 1

    @property
    def statistic(self) -> str:
        """The name of its effective degrees of freedom among the draws."""
        return without_slash(f"edf {self.name}")


def learn_smooth(
    x: Floats, w: Floats, *, k: int | None = None, period: float | None = None
) -> Learned:
    """Place k knots among the distinct values. They give k - 1 columns. x may have two columns."""
    if period is not None and not (x.ndim == 1 and isinstance(period, int | float) and period > 0):
        raise ValueError("period is a positive number, for a smooth of one variable")
    phases = x if period is None else np.round(x / period % 1, 9) % 1
    if len(distinct := np.unique(phases, axis=0)) < LEAST_SIZE:
        raise ValueError(
            f"a smooth needs {LEAST_SIZE} or more distinct values, and there are {len(distinct)}. "
            "Use the column as it is, or as a factor with C()"
        )
    usual = DEFAULT_SIZE if x.ndim == 1 else min(SURFACE_SIZE, max(len(distinct) // 2, LEAST_SIZE))
    k, most = min(usual, len(distinct)) if k is None else k, min(MOST_SIZE, len(distinct))
    if not isinstance(k, int) or not LEAST_SIZE <= k <= most:
        raise ValueError(f"k must be a whole number from {LEAST_SIZE} to {most} for these values")
    check_basis(len(x), k + 3)
    if period is not None:
        orders = np.arange(2, k // 2 + 1).repeat(2)
        learned = {"kind": "cycle", "period": period, "harmonics": k // 2}
        return learned | _mixing(cycle(x, period, k // 2, None), w, np.diag(orders**-2.0), k)
    if x.ndim == 2:
        return _learn_surface(x, w, distinct, k)
    knots, root = np.quantile(distinct, np.linspace(0, 1, k)), np.sqrt(w / w.sum())[:, None]
    line = np.column_stack([np.ones(k), knots - np.average(x, weights=w)])
    # A spline is given by its values at the knots, which the cardinal splines carry to the rows.
    R: Any = np.linalg.qr(root * smooth(x, knots.tolist(), None), mode="r")
    mixing = np.column_stack([line[:, 1], _orthogonalised(line, _unit_curvature(knots), R, k - 2)])
    return {"kind": "smooth", "knots": knots.tolist(), "mixing": mixing.tolist()}


def _orthogonalised(plain: Floats, curves: Floats, R: Floats, count: int) -> Floats:
    """Return so many curves, orthogonal to the `plain` ones and each other in the rows with this R.

    Their variances add up to 1, so a coefficient's sd is the curve's, about its trend.
    """
    unit = plain / np.abs(plain).max(axis=0)
    curves = curves - unit @ np.linalg.lstsq(R @ unit, R @ curves)[0]
    _, sizes, Vt = np.linalg.svd(R @ curves, full_matrices=False)
    curves = curves @ Vt[:count].T / np.linalg.norm(sizes)
    return curves * np.where(curves[0] < 0, -1, 1)


def _mixing(raw: Floats, w: Floats, curves: Floats, k: int, units: Any = 1.0) -> Learned:
    """`raw` has a constant, two plain columns, and those that `curves` combine to unit penalty."""
    R: Any = np.linalg.qr(np.sqrt(w / w.sum())[:, None] * raw, mode="r")
    plain = np.eye(raw.shape[1], 3)
    curves = _orthogonalised(plain, np.pad(curves, [(3, 0), (0, 0)]), R, k - 3)
    plain[0, 1:] = -np.average(raw[:, 1:3], 0, w)
    return {"mixing": np.column_stack([plain[:, 1:] * units, curves]).tolist()}


def cycle(x: Floats, period: float, harmonics: int, mixing: list[Knots] | None) -> Floats:
    angles = np.outer(2 * np.pi * (x / period % 1), np.arange(1, harmonics + 1))
    waves = np.dstack([np.sin(angles), np.cos(angles)]).reshape(len(x), 2 * harmonics)
    raw = np.column_stack([1 + 0 * x, waves])
    return raw if mixing is None else raw @ np.array(mixing)


def _learn_surface(x: Floats, w: Floats, distinct: Floats, k: int) -> Learned:
    """Each variable is measured in its own sd. The knots are spread out, and then centred."""
    centre = np.average(x, 0, w)
    scale = np.sqrt(np.average((x - centre) ** 2, 0, w))
    if not scale.all() or abs(np.array(np.corrcoef(distinct.T))[0, 1]) > 1 - 1e-9:
        raise ValueError("the points lie on one line. Use a smooth of one variable")
    points = ((distinct - centre) / scale).round(8)[:: 1 + len(distinct) // _MOST_POINTS]
    knots, nearest = [], np.sum(points**2, axis=1)
    for _ in range(k):
        knots.append(points[nearest.round(6).argmax()])
        squares = np.sum((points - knots[-1]) ** 2, axis=1)
        nearest = squares if len(knots) == 1 else np.minimum(nearest, squares)
    at = np.array(knots)
    for _ in range(_LLOYD_STEPS):
        owner = _squared_distances(points, at).round(6).argmin(axis=1)
        counts = np.bincount(owner, minlength=k)[:, None] + 1
        at = (at + np.transpose([np.bincount(owner, axis, k) for axis in points.T])) / counts
    free = np.linalg.qr(np.column_stack([np.ones(k), at]), mode="complete").Q[:, 3:]
    energies, V = np.linalg.eigh(free.T @ _radial(at, at) @ free)
    learned: Any = {"knots": at.tolist(), "centre": centre.tolist(), "scale": scale.tolist()}
    curves = free @ V / np.sqrt(energies.clip(1e-14))
    raw = surface(x, **learned, mixing=None)
    return {"kind": "surface"} | learned | _mixing(raw, w, curves, k, scale)


def surface(
    x: Floats, knots: list[Knots], centre: Knots, scale: Knots, mixing: list[Knots] | None
) -> Floats:
    points = (x - centre) / np.array(scale)
    raw = np.column_stack([np.ones(len(x)), points, _radial(points, np.array(knots))])
    return raw if mixing is None else raw @ np.array(mixing)


def _radial(points: Floats, knots: Floats) -> Floats:
    squares = _squared_distances(points, knots)
    return squares * np.log(squares + 1e-300)


def _squared_distances(points: Floats, knots: Floats) -> Floats:
    return sum((a[:, None] - b) ** 2 for a, b in zip(points.T, knots.T, strict=True))  # type: ignore[return-value]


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
