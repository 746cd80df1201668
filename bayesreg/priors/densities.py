"""The distributions that the priors need and NumPyro lacks. Importing this imports JAX."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax.scipy.special import erfc
from numpyro.distributions import constraints

from bayesreg.arrays import Traced

Shape = tuple[int, ...]


class Flat(dist.Distribution):
    """A constant density between bounds, which may be infinite."""

    pytree_data_fields = ("lower", "upper")

    def __init__(self, lower: Traced, upper: Traced, shape: Shape) -> None:
        self.lower, self.upper = lower, upper
        super().__init__(batch_shape=shape, validate_args=False)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> constraints.Constraint:
        return constraints.interval(self.lower, self.upper)

    @property
    def variance(self) -> Traced:
        return (self.upper - self.lower) ** 2 / 12

    def log_prob(self, value: Traced) -> Traced:
        return jnp.zeros_like(value)

    def sample(self, key: Traced, sample_shape: Shape = ()) -> Traced:
        share = jax.random.uniform(key, sample_shape + self.batch_shape)
        return self.lower + share * (self.upper - self.lower)


class LaplaceNormal(dist.Distribution):
    """p(w) is proportional to exp(-rate |w| - precision w^2 / 2).

    The normaliser is sqrt(2 pi / precision) erfcx(rate / sqrt(2 precision)).
    """

    pytree_data_fields = ("rate", "precision")
    support = constraints.real

    def __init__(self, rate: Traced, precision: Traced) -> None:
        self.rate, self.precision = rate, precision
        super().__init__(batch_shape=jnp.shape(rate), validate_args=False)

    @property
    def variance(self) -> Traced:
        """Exact in both limits and within 30% between them: it only guides the sampler."""
        return 1 / (self.rate**2 / 2 + self.rate * jnp.sqrt(self.precision) / 2 + self.precision)

    def log_prob(self, value: Traced) -> Traced:
        tail = _log_erfcx(self.rate / jnp.sqrt(2 * self.precision))
        log_normaliser = 0.5 * jnp.log(2 * jnp.pi / self.precision) + tail
        return -self.rate * abs(value) - self.precision * value**2 / 2 - log_normaliser

    def sample(self, key: Traced, sample_shape: Shape = ()) -> Traced:
        """|w| is a normal's tail, drawn by Robert's (1995) exponential rejection."""
        shape = sample_shape + self.batch_shape
        sd = self.precision**-0.5
        start = self.rate * sd
        peak = 2 / (start + jnp.sqrt(start**2 + 4))

        def propose(state: Traced) -> Traced:
            key, for_value, for_test = jax.random.split(state[0], 3)
            excess = jax.random.exponential(for_value, shape) * peak
            accept = jax.random.exponential(for_test, shape) > (excess - peak) ** 2 / 2
            return key, jnp.where(accept & (state[1] < 0), excess, state[1])

        key, for_sign = jax.random.split(key)
        pending = (key, -jnp.ones(shape))
        _, excess = jax.lax.while_loop(lambda state: (state[1] < 0).any(), propose, pending)
        return sd * excess * jax.random.rademacher(for_sign, shape)


def _log_erfcx(x: Traced) -> Traced:
    """log(exp(x^2) erfc(x)) for x >= 0, by a continued fraction where erfc could underflow."""
    near, far = jnp.minimum(x, 6.0), jnp.maximum(x, 6.0)
    fraction = far
    for k in range(12, 0, -1):
        fraction = far + k / 2 / fraction
    return jnp.where(x < 6, near**2 + jnp.log(erfc(near)), -jnp.log(jnp.sqrt(jnp.pi) * fraction))


class NormExponential(dist.Distribution):
    """p(w) = constant * scale^-d exp(-norm(w) / scale), for a norm on d dimensions.

    Substituting w = scale * v shows that the constant does not depend on the scale, so it is
    left out. The same argument makes norm(w) / scale a Gamma(d) variable.
    """

    pytree_data_fields = ("scale", "unit_sd")
    pytree_aux_fields = ("dimensions", "norm", "direction")

    def __init__(
        self,
        scale: Traced,
        *,
        shape: Shape,
        dimensions: int,
        norm: Callable[[Traced], Traced],
        direction: Callable[[Traced], Traced],
        unit_sd: Traced,
    ) -> None:
        self.scale, self.dimensions, self.unit_sd = scale, dimensions, unit_sd
        self.norm, self.direction = norm, direction
        super().__init__(event_shape=shape, validate_args=False)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> constraints.Constraint:
        return constraints.independent(constraints.real, self.event_dim)

    @property
    def variance(self) -> Traced:
        """A rough figure: it only guides the sampler."""
        return (self.scale * self.unit_sd) ** 2

    def log_prob(self, value: Traced) -> Traced:
        batch = value.shape[: value.ndim - self.event_dim]
        stacked = value.reshape(-1, self.event_shape[0], (*self.event_shape, 1)[1])
        norms = jax.vmap(self.norm)(stacked).reshape(batch)
        return -norms / self.scale - self.dimensions * jnp.log(self.scale)

    def sample(self, key: Traced, sample_shape: Shape = ()) -> Traced:
        def one(key: Traced) -> Traced:
            for_direction, for_length = jax.random.split(key)
            direction = self.direction(for_direction)
            length = jax.random.gamma(for_length, self.dimensions) * self.scale
            return direction * length / self.norm(direction)

        keys = jax.random.split(key, math.prod(sample_shape))
        return jax.vmap(one)(keys).reshape(sample_shape + self.event_shape)


class Symmetric(dist.Distribution):
    """A random sign, times `scale`, times a size that has this log density and these draws.

    Without `draw` it is improper. `unit_variance` only guides the sampler.
    """

    pytree_data_fields = ("scale",)
    pytree_aux_fields = ("log_density", "draw", "unit_variance")
    support = constraints.real

    def __init__(
        self,
        scale: Traced,
        log_density: Callable[[Traced], Traced],
        draw: Callable[[Traced, Shape], Traced] | None,
        unit_variance: float,
    ) -> None:
        self.scale, self.log_density, self.draw = scale, log_density, draw
        self.unit_variance = unit_variance
        super().__init__(batch_shape=jnp.shape(scale), validate_args=False)

    @property
    def variance(self) -> Traced:
        return self.unit_variance * self.scale**2

    def log_prob(self, value: Traced) -> Traced:
        size = jnp.maximum(abs(value) / self.scale, 1e-300)  # a cusp has no gradient at 0
        return self.log_density(size) - jnp.log(2 * self.scale)

    def sample(self, key: Traced, sample_shape: Shape = ()) -> Traced:
        if self.draw is None:
            raise NotImplementedError
        shape, (for_size, for_sign) = sample_shape + self.batch_shape, jax.random.split(key)
        return self.scale * self.draw(for_size, shape) * jax.random.rademacher(for_sign, shape)
