"""Counts that vary more than a Poisson's."""

import numpy as np
from scipy.special import betainc, expit

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.families.base import NO_TABLES, Noise
from bayesreg.families.poisson import Poisson, counts
from bayesreg.families.special import log_ways
from bayesreg.hyper import Distribution

# Above this mean, a count's Polya-Gamma precision is far above its information, and pins its eta.
_LARGE = 30


class NegativeBinomial(Poisson):
    """y has mean mu = exp(eta) and variance mu + dispersion mu^2.

    It is a Poisson count whose rate is gamma with shape 1 / dispersion. No formula here
    subtracts terms of the size of y, so large counts keep their digits.
    """

    name = "negative_binomial"
    equation = "y ~ NegativeBinomial(mean μ = exp(η), variance μ + dispersion μ²)"
    description = "a regression of the counts in {}, which may vary more than a Poisson's"
    parameters = predictors = ("dispersion",)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import jax.numpy as jnp

        from bayesreg.families.densities import Overdispersed

        dispersion = noise["dispersion"]
        return Overdispersed(1 / dispersion, eta + jnp.log(dispersion), validate_args=False)

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        logits = eta + np.log(noise["dispersion"])
        return y * np.logaddexp(0, -logits) + np.logaddexp(0, logits) / noise["dispersion"]

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return log_ways(y, 1 / noise["dispersion"]) - self.loss(y, eta, noise)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        logits = eta + np.log(noise["dispersion"])
        return y * expit(-logits) - expit(logits) / noise["dispersion"]

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        logits = eta + np.log(noise["dispersion"])
        return (y + 1 / noise["dispersion"]) * expit(logits) * expit(-logits)

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        return "counts" if y.mean() < _LARGE else None

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        values, which = np.unique(y.ravel(), return_inverse=True)
        return np.array([values, np.bincount(which, weights)]), NO_TABLES[1]

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        size = 1 / noise["dispersion"]
        return betainc(size, y + 1, expit(np.log(size) - eta))

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        dispersion = noise["dispersion"]
        return counts(rng, self.mean(eta) * rng.gamma(1 / dispersion, dispersion, eta.shape))
