"""The prox of total variation in linear time, by Johnson's (2013) dynamic programme."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.compiled import entry_point


@entry_point()
def fuse(z: Floats, t: float) -> Floats:
    """The w that minimises t sum(|diff(w)|) + |w - z|^2 / 2, with exact ties.

    The least cost of w[: i + 1], as a function of w[i], has an increasing, piecewise linear
    derivative. It is kept as a queue of knots, each with the change of slope there. Passing to
    the next term clips the derivative to [-t, t], and w[i] is w[i + 1] clipped to where it was cut.
    """
    n = len(z)
    knot, bend = np.empty(2 * n + 1), np.empty(2 * n + 1)
    low, high = np.empty(n), np.empty(n)
    first, last = n + 1, n
    for i in range(n):
        tail = t if i > 0 else 0.0
        cut = t if i < n - 1 else 0.0

        # From the left, the derivative plus `cut` is slope * x + level.
        slope, level = 1.0, cut - tail - z[i]
        while first <= last and slope * knot[first] + level < 0:
            slope += bend[first]
            level -= bend[first] * knot[first]
            first += 1
        low[i], low_slope = -level / slope, slope

        # From the right, the same for the derivative minus `cut`.
        slope, level = 1.0, tail - cut - z[i]
        while first <= last and slope * knot[last] + level > 0:
            slope -= bend[last]
            level += bend[last] * knot[last]
            last -= 1
        high[i] = -level / slope

        first, last = first - 1, last + 1
        knot[first], bend[first] = low[i], low_slope
        knot[last], bend[last] = high[i], -slope

    for i in range(n - 2, -1, -1):
        low[i] = min(max(low[i + 1], low[i]), high[i])
    return low
