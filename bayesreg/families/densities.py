"""Likelihoods in a form whose gradient is right everywhere. Importing this imports JAX."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln

from bayesreg.arrays import Traced
from bayesreg.families.special import half_deviance, log_ways, stirling_remainder


class Logistic(dist.BernoulliLogits):
    """NumPyro's own form has kinks that cancel at logit 0, where autodiff gets them wrong."""

    def log_prob(self, value: Traced) -> Traced:
        return value * self.logits - jax.nn.softplus(self.logits)


class Overdispersed(dist.NegativeBinomialLogits):
    """JAX's betaln has only about six digits, and differences of gammaln cancel at large counts."""

    def log_prob(self, value: Traced) -> Traced:
        size, logits = self.total_count, self.logits
        loss = value * jax.nn.softplus(-logits) + size * jax.nn.softplus(logits)
        return log_ways(value, size, jnp, gammaln) - loss


class GammaByMean(dist.Gamma):
    """In this form no terms of the size of the shape are left to cancel."""

    def __init__(self, eta: Traced, dispersion: Traced) -> None:
        super().__init__(1 / dispersion, jnp.exp(-eta) / dispersion, validate_args=False)
        self.eta, self.dispersion = eta, dispersion

    def log_prob(self, value: Traced) -> Traced:
        shape = 1 / self.dispersion
        constant = jnp.log(shape / value) - stirling_remainder(shape, jnp, gammaln)
        return constant - shape * half_deviance(value, self.eta, jnp)


class ProportionalOdds(dist.Distribution):
    """NumPyro's own form subtracts two probabilities, which cancel in the upper tail."""

    support = dist.constraints.nonnegative_integer

    def __init__(self, eta: Traced, cutpoints: Traced) -> None:
        super().__init__(jnp.shape(eta), validate_args=False)
        self.eta, self.cutpoints = eta, jnp.asarray(cutpoints)

    def sample(self, key: Traced, sample_shape: tuple[int, ...] = ()) -> Traced:
        latent = self.eta + jax.random.logistic(key, self.shape(sample_shape))
        return (latent[..., None] > self.cutpoints).sum(axis=-1)

    def log_prob(self, value: Traced) -> Traced:
        y, cuts = jnp.asarray(value).astype(int), self.cutpoints
        below = jax.nn.softplus(cuts[jnp.maximum(y - 1, 0)] - self.eta) * (y > 0)
        above = jax.nn.softplus(self.eta - cuts[jnp.minimum(y, len(cuts) - 1)]) * (y < len(cuts))
        return jnp.pad(jnp.log(-jnp.expm1(-jnp.diff(cuts))), 1)[y] - below - above


class Unnormalised(dist.Distribution):
    """A log density with no way to draw from it."""

    def __init__(self, log_prob: Callable[[Traced], Traced], shape: tuple[int, ...]) -> None:
        super().__init__(shape, validate_args=False)
        self.log_prob = log_prob
