"""The values of lambda at which the slider stops, chosen so that a mode is seen to reach zero.

The penalty is a |w| + (1 - a) w^2 / 2, with a > 0, and the loss has the Hessian G. With
c = G least_squares, and while both terms keep the signs s that least squares gives them,

    (G + lam (1 - a) I) w = c - lam a s.

By Cramer's rule w_j is 0 at a root of a quadratic in lam. Both are 0 from max |c| / a.
"""

from math import log

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.report.explore.outlines import rounded, rounded_up
from bayesreg.teaching.plane import Plane

_STOPS = 61
# The fewest stops below the snap.
RUN_UP = 12
# A coefficient that is this share of the other is 0 already, but for rounding.
_NEGLIGIBLE = 1e-9


def through_snap(plane: Plane, l1_ratio: float) -> list[float]:
    """Return rising lambdas, from where no term has left to where both have.

    One is just above the first exit, where the ball is the largest that has the mode at a corner.
    """
    last = np.abs(_gram(plane) @ plane.least_squares).max() / l1_ratio
    first = min(exits(plane, l1_ratio).min(), last)
    snap = _just_above(first, last)
    low, high = min(first / 5, 0.03 * last), 1.5 * last
    below = max(RUN_UP, round((_STOPS - 1) * log(snap / low) / log(high / low)))
    before = np.geomspace(low, snap, below + 1)[:-1]
    after = np.geomspace(snap, high, _STOPS - below)[1:]
    return [*_short(before), snap, *_short(after)]


def over_path(lams: Floats) -> list[float]:
    """Return rising lambdas that span a path on which no term leaves, such as ridge's."""
    return _short(1.5 * np.geomspace(lams.min(), lams.max(), _STOPS))


def exits(plane: Plane, l1_ratio: float) -> Floats:
    """Return the lambda at which each term would be the first to reach 0, shape (2,).

    It is infinite for a term that never would, or that least squares has at 0.
    """
    G, w, a = _gram(plane), plane.least_squares, l1_ratio
    c, s = G @ w, np.sign(w)
    is_zero = np.abs(w) <= _NEGLIGIBLE * np.abs(w).max()
    if is_zero.any():
        return np.where(is_zero, np.inf, np.abs(c).max() / a)
    # The quadratic is constant - linear lam - square lam^2. This form of its root allows a = 1.
    constant = np.abs(w) * np.linalg.det(plane.root) ** 2
    linear = a * (G.diagonal()[::-1] - G[0, 1] * s.prod()) - (1 - a) * s * c
    square = a * (1 - a)
    with np.errstate(divide="ignore"):
        return 2 * constant / (linear + np.sqrt(linear**2 + 4 * square * constant))


def _gram(plane: Plane) -> Floats:
    return plane.root.T @ plane.root


def _just_above(first: float, last: float) -> float:
    """Return a short number above `first`, and well below `last` unless the two are tied."""
    candidates = [rounded_up(first * (1 + 1e-7), digits) for digits in range(3, 8)]
    return next((lam for lam in candidates if lam < first + (last - first) / 4), candidates[0])


def _short(lams: Floats) -> list[float]:
    return [rounded(lam, 3) for lam in lams]
