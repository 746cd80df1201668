"""A NumPyro distribution cut to bounds. Importing this imports JAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from numpyro.distributions import constraints, transforms

from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError


class Within(dist.Distribution):
    """A distribution cut to bounds, which may be infinite.

    The bounds of signs cut a symmetric prior by a constant, so the density is not renormalised.
    """

    pytree_data_fields = ("base", "lower", "upper")
    pytree_aux_fields = ("improper",)

    def __init__(self, base: Any, lower: Floats, upper: Floats, improper: str | None) -> None:
        self.base, self.lower, self.upper, self.improper = base, lower, upper, improper
        super().__init__(event_shape=lower.shape, validate_args=False)

    @constraints.dependent_property(is_discrete=False)
    def support(self) -> constraints.Constraint:
        return constraints.independent(Between(self.lower, self.upper), self.event_dim)

    def log_prob(self, value: Traced) -> Traced:
        axes = tuple(range(-self.event_dim, 0))
        inside = jnp.all((self.lower <= value) & (value <= self.upper), axis=axes)
        each = self.base.log_prob(value)
        total = each.sum(axis=tuple(range(self.base.event_dim - self.event_dim, 0)))
        return jnp.where(inside, total, -jnp.inf)

    def sample(self, key: Traced, sample_shape: tuple[int, ...] = ()) -> Traced:
        if self.improper:
            raise FlatPriorError(
                f"The prior of {self.improper} is improper, so nothing can be drawn from it. "
                "Give Predictive all the sites of an MCMC run, or use posterior.predict."
            )
        batch = self.event_shape[: self.event_dim - self.base.event_dim]
        value = self.base.expand(batch).sample(key, sample_shape)
        return jnp.where(
            self.lower == 0, abs(value), jnp.where(self.upper == 0, -abs(value), value)
        )


class FlatPriorError(InputError, NotImplementedError):
    """NumPyro's ways of choosing a start expect the second class from an improper prior."""


class Between(constraints.Constraint):
    """An interval for each entry, where either end may be infinite."""

    def __init__(self, lower: Traced, upper: Traced) -> None:
        self.lower, self.upper = lower, upper

    def __call__(self, x: Traced) -> Traced:
        return (self.lower <= x) & (x <= self.upper)

    def feasible_like(self, prototype: Traced) -> Traced:
        return _Confine(self.lower, self.upper)(jnp.zeros_like(prototype))

    def tree_flatten(self) -> Any:
        return (self.lower, self.upper), (("lower", "upper"), {})


class _Confine(transforms.Transform):
    """The identity, exp or the logistic function, according to how many ends are finite."""

    def __init__(self, lower: Traced, upper: Traced) -> None:
        self.lower, self.upper = lower, upper

    @property
    def codomain(self) -> constraints.Constraint:
        return Between(self.lower, self.upper)

    def _cases(self) -> tuple[Traced, ...]:
        """Where both ends are finite and where one is; the end to measure from, and the span."""
        below, above = jnp.isfinite(self.lower), jnp.isfinite(self.upper)
        end = jnp.where(below, self.lower, jnp.where(above, self.upper, 0.0))
        span = jnp.where(below & above, self.upper - self.lower, jnp.where(above, -1.0, 1.0))
        return below & above, below ^ above, end, span

    def __call__(self, x: Traced) -> Traced:
        both, one, end, span = self._cases()
        open_ended = jnp.where(one, jnp.exp(jnp.where(one, x, 0.0)), x)
        return end + span * jnp.where(both, jax.nn.sigmoid(x), open_ended)

    def _inverse(self, y: Traced) -> Traced:
        both, one, end, span = self._cases()
        share = (y - end) / span
        safe = jnp.where(both | one, share, 0.5)
        return jnp.where(both | one, jnp.log(safe) - jnp.log1p(-jnp.where(both, safe, 0.0)), share)

    def log_abs_det_jacobian(self, x: Traced, y: Traced, intermediates: Any = None) -> Traced:
        both, one, _, span = self._cases()
        logistic = jax.nn.log_sigmoid(x) + jax.nn.log_sigmoid(-x)
        return jnp.log(abs(span)) + jnp.where(both, logistic, jnp.where(one, x, 0.0))

    def tree_flatten(self) -> Any:
        return (self.lower, self.upper), (("lower", "upper"), {})


@transforms.biject_to.register(Between)
def _to_between(constraint: Between) -> transforms.Transform:
    return _Confine(constraint.lower, constraint.upper)
