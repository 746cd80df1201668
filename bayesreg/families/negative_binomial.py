"""Counts that vary more than a Poisson's."""

import numpy as np
from scipy.special import expit, gammaln

from bayesreg.arrays import Floats, Traced
from bayesreg.families.base import Noise
from bayesreg.families.poisson import Poisson, counts
from bayesreg.hyper import Distribution, HalfT, Setting


class NegativeBinomial(Poisson):
    """y has mean mu = exp(eta) and variance mu + dispersion mu^2.

    It is a Poisson count whose rate is gamma with shape 1 / dispersion.
    """

    name = "negative_binomial"
    equation = "y ~ NegativeBinomial(mean μ = exp(η), variance μ + dispersion μ²)"
    parameters = ("dispersion",)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import jax.numpy as jnp

        from bayesreg.families.densities import Overdispersed

        dispersion = noise["dispersion"]
        return Overdispersed(1 / dispersion, eta + jnp.log(dispersion), validate_args=False)

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        logits = eta + np.log(noise["dispersion"])
        return (y + 1 / noise["dispersion"]) * np.logaddexp(0, logits) - y * logits

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        size = 1 / noise["dispersion"]
        return gammaln(y + size) - gammaln(size) - gammaln(y + 1) - self.loss(y, eta, noise)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y - (y + 1 / noise["dispersion"]) * expit(eta + np.log(noise["dispersion"]))

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        logits = eta + np.log(noise["dispersion"])
        return (y + 1 / noise["dispersion"]) * expit(logits) * expit(-logits)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        dispersion = noise["dispersion"]
        return counts(rng, self.mean(eta) * rng.gamma(1 / dispersion, dispersion, eta.shape))

    def defaults(self, y_sd: float) -> dict[str, Setting]:
        return {"dispersion": HalfT(3.0, 1.0)}
