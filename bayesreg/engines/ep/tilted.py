"""Tilted densities: a normal cavity times one true factor, whose moments come from quadrature."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from bayesreg.arrays import Bools, Floats

# A prior's density is followed down to exp(-_DEPTH) of its peak, on each side of 0.
_DEPTH = 25.0
_LEGENDRE = np.polynomial.legendre.leggauss(28)
_FEWEST_NODES, _MOST_NODES, _MOST_ROUNDS = 19, 289, 60


class Cavity(NamedTuple):
    """Log densities with this `slope` at a `centre`, and minus this `precision` as curvature."""

    centre: Floats
    slope: Floats
    precision: Floats

    def log_density(self, x: Floats) -> Floats:
        gap = x - self.centre[:, None]
        return gap * (self.slope[:, None] - self.precision[:, None] / 2 * gap)


class Moments(NamedTuple):
    log_mass: Floats
    mean: Floats
    sd: Floats
    skewness: Floats
    kurtosis: Floats  # in excess of a normal's

    @classmethod
    def of(cls, x: Floats, log_masses: Floats) -> Self:
        """Of the distributions that have these masses at these points, one in each row."""
        top = log_masses.max(axis=1)
        weights = np.exp(log_masses - top[:, None])
        weights /= (mass := weights.sum(axis=1))[:, None]
        gap = x - (mean := np.vecdot(weights, x))[:, None]
        second = np.vecdot(weights := weights * gap, gap).clip(1e-140)
        third = np.vecdot(weights := weights * gap, gap)
        shape = third / second**1.5, np.vecdot(weights * gap, gap) / second**2 - 3
        return cls(top + np.log(mass), mean, second**0.5, *shape)


class Factors(NamedTuple):
    """Priors in proportion to exp(-l1 |w| - l2 w^2 / 2), for lower <= w <= upper."""

    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    @property
    def is_normal(self) -> Bools:
        return (self.l1 == 0) & np.isinf(self.lower) & np.isinf(self.upper)

    @property
    def is_flat(self) -> Bools:
        return (self.l1 + self.l2 == 0) & np.isinf(self.upper - self.lower)

    def log_density(self, x: Floats) -> Floats:
        size = np.abs(x)
        return -size * (self.l1[:, None] + self.l2[:, None] / 2 * size)

    def tilted(self, cavity: Cavity) -> Moments:
        """On either side of 0 the density is a truncated normal, or an exponential."""
        (nodes, weights), precision = _LEGENDRE, (cavity.precision + self.l2).clip(1e-280)
        x, widths = [], []
        for side, ends in (-1, (-np.inf, 0)), (1, (0, np.inf)):
            lower, upper = (np.clip(end, self.lower, self.upper) for end in ends)
            at_0 = cavity.slope + cavity.precision * cavity.centre - side * self.l1
            with np.errstate(over="ignore"):
                peak = np.clip(at_0 / precision, lower, upper)
            slope = np.abs(at_0 - precision * peak)
            reach = 2 * _DEPTH / (slope + np.sqrt(slope**2 + 2 * _DEPTH * precision))
            start, stop = np.maximum(lower, peak - reach), np.minimum(upper, peak + reach)
            x.append(start[:, None] + np.outer(half := (stop - start) / 2, nodes + 1))
            with np.errstate(divide="ignore"):
                widths.append(np.log(half)[:, None] + np.log(weights))
        at = np.hstack(x)
        return Moments.of(at, self.log_density(at) + cavity.log_density(at) + np.hstack(widths))

    def log_normaliser(self) -> float:
        """Of them all together. A flat prior has the density 1."""
        proper = np.transpose(self)[~self.is_flat]
        runs = np.flatnonzero(np.append(True, (proper[1:] != proper[:-1]).any(axis=1)))
        runs = runs[: len(proper)]
        each = Factors(*proper[runs].T).tilted(Cavity(*np.zeros((3, len(runs)))))
        return float(each.log_mass @ np.diff(runs, append=len(proper)))


def tilted_rows(
    log_likelihood: Callable[[Floats], Floats],
    cavity: Cavity,
    mean: Floats,
    sd: Floats,
    doublings: int = 0,
) -> Moments:
    """Return the moments by the trapezoid rule, given a guess at each `mean` and `sd`.

    The nodes follow the density until they fit it. They double at least `doublings` times, and
    until half of them nearly suffice.
    """
    count = min(1 + (_FEWEST_NODES - 1) * 2**doublings, _MOST_NODES)
    for _ in range(_MOST_ROUNDS):
        z, log_widths = _nodes(count)
        x = mean[:, None] + np.outer(sd, z)
        with np.errstate(all="ignore"):
            logs = np.fmax(log_likelihood(x) + cavity.log_density(x) + log_widths, -1e300)
        found = Moments.of(x, logs)
        found = found._replace(log_mass=found.log_mass + np.log(sd))
        away, ratio = np.abs(found.mean - mean) / sd, found.sd / sd
        if away.max() < 1.5 and ratio.min() > 0.6 and ratio.max() < 1.5:
            half = np.exp(logs[:, ::2] - (found.log_mass - np.log(sd))[:, None])
            errors = 2 * half.sum(axis=1) - 1, 2 * half @ z[::2] - (found.mean - mean) / sd
            if count >= _MOST_NODES or np.abs(errors).max() < 0.01:
                break
            count = 2 * count - 1
        mean, sd = found.mean, sd * np.where(away > 8, 3.0, ratio.clip(0.2))
    return found


@cache
def _nodes(count: int) -> tuple[Floats, Floats]:
    """They spread out to 12 sds, since a tail may be an exponential's."""
    t, step = np.linspace(-1.8, 1.8, count, retstep=True)
    return 4 * np.sinh(t), np.log(4 * step * np.cosh(t))
