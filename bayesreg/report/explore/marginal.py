"""The exact posterior of one coefficient w, when there are two.

Each has the prior exp(-rate |w| - precision w^2 / 2), which covers the lasso, ridge and the
elastic net. The other coefficient, v, integrates out in closed form, and leaves

    posterior(w) = prior(w) likelihood(w),    likelihood(w) = integral of p(y | w, v) prior(v) dv.

All three are log-concave, so a grid can close in on the one stretch where each has its mass.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.special import erfcx, log_ndtr

from bayesreg.arrays import Floats

LogDensity = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Marginal:
    """p(y | w, v) is a normal density in (w, v), about `least_squares` with this `covariance`."""

    least_squares: Floats
    covariance: Floats
    rate: float
    precision: float

    def log_prior(self, w: Floats) -> Floats:
        return -self.rate * np.abs(w) - self.precision * w**2 / 2

    def log_likelihood(self, w: Floats) -> Floats:
        (own, shared), (_, other) = self.covariance
        gap = w - self.least_squares[0]
        # Given w, the data alone make v normal with this mean and variance.
        mean, variance = self.least_squares[1] + shared / own * gap, other - shared**2 / own
        sharpness = np.sqrt(1 / variance + self.precision)
        above, below = ((side * mean / variance - self.rate) / sharpness for side in (1, -1))
        both_sides = np.logaddexp(_log_half_line(above), _log_half_line(below))
        return both_sides - mean**2 / (2 * variance) - gap**2 / (2 * own)

    def log_posterior(self, w: Floats) -> Floats:
        return self.log_prior(w) + self.log_likelihood(w)

    def summary(self, prob: float) -> dict[str, float]:
        """The posterior mean and equal-tailed interval, by the trapezoid rule."""
        w, height = self.tabulate(self.log_posterior, depth=25, count=4000)
        below = cumulative_trapezoid(height, w, initial=0)
        lower, upper = np.interp([(1 - prob) / 2, (1 + prob) / 2], below / below[-1], w)
        return {"mean": float(np.average(w, weights=height)), "lower": lower, "upper": upper}

    def peak(self, log_density: LogDensity) -> float:
        w, height = self.tabulate(log_density, depth=1e-3, count=400)
        return float(w[height.argmax()])

    def tabulate(self, log_density: LogDensity, depth: float, count: int) -> tuple[Floats, Floats]:
        """Even steps over where a density is within exp(-depth) of its peak, and its heights.

        The peak has height 1. The steps are multiples of their length, so a kink at 0 is on one.
        """
        low, high = self._bounds()
        width = np.inf
        while high - low < width / 2:
            width, w = high - low, np.linspace(low, high, 201)
            values = log_density(w)
            kept = np.flatnonzero(values >= values.max() - depth)
            low, high = w[max(kept[0] - 1, 0)], w[min(kept[-1] + 1, len(w) - 1)]
        step = (high - low) / count
        w = step * np.arange(np.floor(low / step), np.ceil(high / step) + 1)
        values = log_density(w)
        return w, np.exp(values - values.max())

    def _bounds(self) -> tuple[float, float]:
        """The prior pulls towards 0, so the mass is near points that fit at least as well."""
        to_origin = self.least_squares @ np.linalg.solve(self.covariance, self.least_squares)
        reach = (np.sqrt(to_origin) + 10) * np.sqrt(self.covariance[0, 0])
        return self.least_squares[0] - reach, self.least_squares[0] + reach


def _log_half_line(u: Floats) -> Floats:
    """log(exp(u^2 / 2) Phi(u)): up to a constant, the integral of exp(u t - t^2 / 2) over t > 0."""
    return np.where(u > 0, u**2 / 2 + log_ndtr(u), np.log(erfcx(np.abs(u) / np.sqrt(2)) / 2))
