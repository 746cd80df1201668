"""The direction in which shrinking the controls would bias a term: that of their fit to it.

Whatever the prior takes from the controls along that direction, the term takes up. So the direction
gets a coefficient that is not shrunk (Hahn, Carvalho, Puelz and He, 2018). A fit to noise would
only widen the term's interval, so each part of the fit must earn its place. The sparse part is
least squares on the controls that the scaled lasso keeps (Belloni, Chernozhukov and Hansen, 2014).
The dense part is ridge on what is left. On wide data that follows even noise closely, so it must
gain BIC's penalty times the factor by which it would widen the interval.
"""

from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats
from bayesreg.proximal import L1, Columns, Problem, Squares, solve
from bayesreg.proximal.columns import cross, dense, take

_MOST_ROUNDS = 10
# The noise is taken to be at least this share of a term's sd, or an exact fit would set lambda 0.
_LEAST_NOISE = 0.01
# With more rows and controls than this, ridge costs too much, and the lasso misses little.
_MOST_FOR_RIDGE = 2000
# The shares of what is left that ridge may explain.
_EXPLAINED = np.linspace(0, 0.95, 39)


def directions(X: Columns, sizes: Floats, targets: Columns, shares: Floats, n: float) -> Any:
    """Return the controls' coefficients, as a sparse column for each target that they predict.

    The columns of X are the controls, and `sizes` are their sds times their penalty factors.
    `shares` are the rows' weights over their total, and n is the number of observations.
    """
    ridge, found = _Ridge(X, sizes, shares, n), [sparse.csc_array((len(sizes), 0))]
    for j in range(targets.shape[1]):
        t = dense(take(targets, np.array([j])))[:, 0]
        t = t / np.sqrt(shares @ t**2)
        slopes = _after_lasso(X, sizes, t, shares, n)
        slopes += ridge.fit(t - X @ slopes)
        if slopes.any():
            found.append(sparse.csc_array(slopes[:, None]))
    return sparse.hstack(found, "csc")


def _after_lasso(X: Columns, sizes: Floats, t: Floats, shares: Floats, n: float) -> Floats:
    """Lambda is the universal threshold for the noise that the last round left."""
    problem, root = Problem(X, Squares(t, 1.0, shares), L1(sizes), False), shares**0.5
    slopes, noise, universal = np.zeros(len(sizes)), 1.0, np.sqrt(2 * np.log(len(sizes) + 1) / n)
    for _ in range(_MOST_ROUNDS):
        kept = np.flatnonzero(solve(problem, universal * noise).w)
        if np.array_equal(kept, np.flatnonzero(slopes)) or len(kept) > n / 2:
            break
        slopes = np.zeros(len(sizes))
        slopes[kept] = np.linalg.lstsq(dense(take(X, kept)) * root[:, None], t * root)[0]
        noise = max(
            float(shares @ (t - X @ slopes) ** 2 * n / (n - len(kept))) ** 0.5, _LEAST_NOISE
        )
    return slopes


class _Ridge:
    """Ridge at the lambda of largest marginal likelihood, from one eigendecomposition."""

    def __init__(self, X: Columns, sizes: Floats, shares: Floats, n: float) -> None:
        rows, size = X.shape
        self.X, self.shares, self.n = X, shares, n
        d, axes = np.zeros(0), np.zeros((size, 0))
        if size <= min(rows, _MOST_FOR_RIDGE):
            gram = cross(X, X, shares, np.zeros(size), np.zeros(size))
            d, axes = np.linalg.eigh(gram / np.outer(sizes, sizes))
        elif rows <= _MOST_FOR_RIDGE and isinstance(X, np.ndarray):
            Z = X * shares[:, None] ** 0.5 / sizes
            d, U = np.linalg.eigh(Z @ Z.T)
            axes = Z.T @ U / np.sqrt(d.clip(1e-300))
        kept = d > 1e-10 * d.max(initial=0)
        self.d, self.axes = d[kept], axes[:, kept] / sizes[:, None]

    def fit(self, t: Floats) -> Floats:
        """Along an axis with eigenvalue d, t has variance 1 + ratio d, in units of the noise."""
        d, total = self.d, self.shares @ t**2
        if not len(d) or total < _LEAST_NOISE**2:
            return np.zeros(len(self.axes))
        along, count = self.axes.T @ (self.X.T @ (self.shares * t)), max(self.n - 1, len(d))
        ratios = _EXPLAINED / (1 - _EXPLAINED) * count / d.sum()
        gains = ratios[:, None] / (spread := 1 + ratios[:, None] * d)
        deviance = count * np.log(total - gains @ along**2) + np.log(spread).sum(axis=1)
        followed = (gains[1:] @ along**2) ** 2 / (total * gains[1:] ** 2 @ (d * along**2) + 1e-300)
        deviance[1:] += np.log(count) / np.sqrt(np.maximum(1 - followed, 1e-12))
        return self.axes @ (gains[deviance.argmin()] * along)
