"""Counts whose variance is their mean."""

import numpy as np
from scipy.special import gammaincc

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.families.arguments import check_log_offset, refuse_values
from bayesreg.families.base import NO_TABLES, Family, Noise
from bayesreg.families.special import stirling_remainder
from bayesreg.formula import Design
from bayesreg.hyper import Distribution

# NumPy draws Poisson counts only up to about 9e18. Beyond this the noise is below rounding.
_LARGEST_RATE = 1e18


class Poisson(Family):
    """y ~ Poisson(exp(eta))."""

    name = "poisson"
    equation = "y ~ Poisson(exp(η))"
    ratio = "rate ratio"
    description = "a Poisson regression of {}"
    remedies = "more terms, a smooth, or a family or random effect that allows more spread"
    predictor = "log of the expected count"
    discrete = is_linear_in_y = True
    separated = "zero counts are perfectly separated"

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import jax.numpy as jnp
        import numpyro.distributions as dist

        return dist.Poisson(jnp.exp(eta), validate_args=False)

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return self.mean(eta) - y * eta

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        # In the gap from log y no terms of size y log y are left to cancel (Loader, 2000).
        gap = eta - np.log(np.where(y > 0, y, 1))
        with np.errstate(over="ignore", invalid="ignore"):
            half_deviance = np.where(y > 0, y * (np.expm1(gap) - gap), np.exp(eta))
        return -half_deviance - stirling_remainder(y)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y - self.mean(eta)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return self.mean(eta)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return NO_TABLES

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return gammaincc(y + 1, self.mean(eta))

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return counts(rng, self.mean(eta))

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def row_variance(self, mean: float) -> float:
        return 1 / mean

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return np.log1p(1 / mean + noise.get("dispersion", 0.0))

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        return -1.0 * (y == 0) * (not predictor)

    def smoothed(self, y: Floats, n: float) -> Floats:
        return (y * n + 0.5) / (n + 1)

    def code(self, design: Design) -> Design:
        y = super().code(design).y
        needs = "counts 0, 1, 2, ... (for rates, give the counts and an exposure)"
        refuse_values(self.name, needs, (y < 0) | (y != np.round(y)), design)
        check_log_offset(design)
        return design


def counts(rng: np.random.Generator, rate: Floats) -> Floats:
    return np.where(rate < _LARGEST_RATE, rng.poisson(np.minimum(rate, _LARGEST_RATE)), rate)
