"""Likelihoods in a form whose gradient is right everywhere. Importing this imports JAX."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln

from bayesreg.arrays import Traced
from bayesreg.families.negative_binomial import log_ways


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
