"""Coordinates in which the posterior of a few scales is nearly a standard normal."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats

# The log density at each row of an array.
LogDensity = Callable[[Floats], Floats]

_MOST_STEPS = 40
# In the logarithm of a scale: the widest sd of a peak, and the longest step.
_WIDEST, _LONGEST = 1.0, 1.5
# A tail is followed until the log density has fallen so far.
_DEPTH = 5.0


class Peak(NamedTuple):
    """A normal approximation: `root` times its transpose is the covariance."""

    centre: Floats
    root: Floats
    height: float = 0.0

    def whitened(self, z: Floats) -> Floats:
        return np.linalg.solve(self.root, (z - self.centre).T).T

    @property
    def log_volume(self) -> float:
        return float(np.linalg.slogdet(self.root)[1])


class Scores:
    """Along each axis of a peak, the score u is where the log density has fallen by u^2 / 2.

    The axes are those of its correlations' symmetric root, which are nearest to the scales' own.
    """

    def __init__(self, f: LogDensity, peak: Peak) -> None:
        from scipy.interpolate import PchipInterpolator

        sds = np.linalg.norm(peak.root, axis=1)[:, None]
        U, singular, _ = np.linalg.svd(peak.root / sds)
        self.peak = peak._replace(root=sds * (U * singular @ U.T))
        axes = np.vstack([-self.peak.root.T, self.peak.root.T])
        knots, far = [[(0.0, 0.0)] for _ in axes], np.arange(len(axes))
        for length in 2.2 * 1.7 ** np.arange(6):
            drops = (peak.height - f(peak.centre + length * axes[far])).clip(0, 100)
            for j, drop in zip(far, drops, strict=True):
                knots[j].append((length, max((2 * drop) ** 0.5, knots[j][-1][1] + 0.5)))
            if not len(far := far[drops < _DEPTH]):
                break
        self.curves = []
        for pair in zip(knots[: len(sds)], knots[len(sds) :], strict=True):
            left, right = (np.vstack([x, x[-1] + 50 * np.subtract(x[-1], x[-2])]) for x in pair)
            self.curves.append(PchipInterpolator(*np.vstack([-left[:0:-1], right]).T))

    def of(self, z: Floats) -> Floats:
        pairs = zip(self.curves, self.peak.whitened(z).T, strict=True)
        return np.transpose([curve(x.clip(*curve.x[[0, -1]])) for curve, x in pairs])


def peak_near(f: LogDensity, x: Floats) -> Peak:
    """Use Newton's method, with differences over about one sd, so that they span the bulk."""
    units, height = np.eye(size := len(x)), f(x[None])[0]
    root, pairs = 0.2 * units, list(combinations(range(size), 2))
    steps = np.vstack([units, -units, *(units[i] + units[j] for i, j in pairs)])
    for _ in range(_MOST_STEPS):
        values = f(x + steps @ root.T) - height
        if not np.isfinite(values).all():
            root = root / 3
            continue
        up, down, both = np.split(values, [size, 2 * size])
        hessian = np.diag(up + down)
        for (i, j), value in zip(pairs, both, strict=True):
            hessian[i, j] = hessian[j, i] = value - up[i] - up[j]
        bends, V = np.linalg.eigh(-hessian)
        slope = np.linalg.solve(root.T, (up - down) / 2)
        U, sds, _ = np.linalg.svd(root @ V / np.sqrt(np.abs(bends).clip(1 / 16)))
        before, root = root, U * sds.clip(max=_WIDEST)
        step = root @ root.T @ slope
        step /= max(1, np.abs(step).max() / _LONGEST)
        gain, x, height = _line_search(f, x, height, step, step @ slope)
        ratios = np.linalg.svd(np.linalg.solve(before, root))[1]
        if gain < 0.25 * size and np.abs(np.log(ratios)).max() < np.log(3):
            break
    return Peak(x, root, height)


def _line_search(
    f: LogDensity, x: Floats, height: float, step: Floats, rise: float
) -> tuple[float, Floats, float]:
    """Halve a step until it gains, or double it while it gains more than a parabola would."""
    length, best, at = 1.0, height, x
    for _ in range(6):
        if (value := f((x + length * step)[None])[0]) > best:
            best, at = value, x + length * step
            if length < 1 or value - height < max(0.6 * length * rise, 1):
                break
            length *= 2
        elif length > 1 or length * rise < 0.2:
            break
        else:
            length /= 2
    return best - height, at, best
