"""Likelihoods in a form whose gradient is right everywhere. Importing this imports JAX."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import gammaln

from bayesreg.arrays import Traced


class Logistic(dist.BernoulliLogits):
    """NumPyro's own form has kinks that cancel at logit 0, where autodiff gets them wrong."""

    def log_prob(self, value: Traced) -> Traced:
        return value * self.logits - jax.nn.softplus(self.logits)


class Overdispersed(dist.NegativeBinomialLogits):
    """Written with gammaln, since JAX's betaln has only about six digits."""

    def log_prob(self, value: Traced) -> Traced:
        size = self.total_count
        ways = gammaln(value + size) - gammaln(size) - gammaln(value + 1.0)
        return ways + value * self.logits - (value + size) * jnp.logaddexp(0.0, self.logits)
