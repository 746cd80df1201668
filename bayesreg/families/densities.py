"""Likelihoods in a form whose gradient is right everywhere. Importing this imports JAX."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from jax.scipy.stats import t

from bayesreg.arrays import Traced
from bayesreg.families.parameters import Noise
from bayesreg.families.special import half_deviance, log_ways, stirling_remainder


class Derived(dist.Distribution):
    """A family's own log-likelihood, whose draws are made by its `simulate` outside of JAX."""

    def __init__(self, family: Any, eta: Traced, noise: Noise) -> None:
        super().__init__(jnp.shape(eta), validate_args=False)
        self.family, self.eta, self.noise = family, jnp.asarray(eta), dict(noise)

    @dist.constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:
        if self.family.discrete:
            return dist.constraints.nonnegative_integer
        return dist.constraints.real

    def log_prob(self, value: Traced) -> Traced:
        return self.family.log_likelihood(value, self.eta, self.noise)

    def sample(self, key: Traced, sample_shape: tuple[int, ...] = ()) -> Traced:
        def simulate(*given: Any) -> Any:
            seed, eta, noise = jax.tree.map(lambda x: np.asarray(x, float), given)
            y = self.family.simulate(np.random.default_rng(int(seed)), eta, noise)
            return y.astype(given[1].dtype)

        eta = jnp.broadcast_to(self.eta, self.shape(sample_shape))
        seed = jax.random.bits(key, (), "uint32")
        like = jax.ShapeDtypeStruct(eta.shape, eta.dtype)
        return jax.pure_callback(simulate, like, seed, eta, self.noise, vmap_method="sequential")


@jax.custom_jvp
def log_t_tail(z: Traced, df: Traced) -> Traced:
    """Return log P(t > z), to 1e-7. JAX's incomplete beta function is slow, and has no slope in df.

    So its integral is taken by a double-exponential rule, in the log of its argument.
    """
    v, a, gap = np.arange(-3.8, 3.7, 0.15), jnp.asarray(df) / 2, jnp.log1p(z**2 / df)
    s = np.exp(v - np.exp(-v))
    weights = 0.15 * s * (1 + np.exp(-v)) * np.exp(-s) / np.sqrt(np.pi)
    integral = jax.lax.rsqrt(-jnp.expm1(-gap[..., None] - s / a[..., None])) @ weights
    half = jnp.log(integral / df) - a * gap + gammaln(a + 0.5) - gammaln(a)
    return jnp.where(z > 0, half, jnp.log1p(-jnp.exp(half)))


@log_t_tail.defjvp
def _log_t_tail_slopes(given: Any, changes: Any) -> tuple[Traced, Traced]:
    z, df = given[0], jnp.asarray(given[1], float)
    value, by_df = jax.jvp(lambda df: log_t_tail.fun(z, df), (df,), (jnp.ones_like(df),))
    return value, by_df * changes[1] - jnp.exp(t.logpdf(z, df) - value) * changes[0]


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
