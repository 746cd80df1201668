"""A target's joint density, as NumPyro sites."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.transforms import biject_to

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution
from bayesreg.priors import Block, Prior
from bayesreg.sampling.target import Target

_RESERVED = {"w", "intercept", "y", "sigma", "df", "dispersion", "theta", "whitened"}


def sample_scales(target: Target) -> tuple[dict[str, Traced], Distribution | None]:
    """Sample the family's and the prior's own variables; return the former and w's distribution."""
    noise = {name: hyper.sample(name, setting) for name, setting in target.noise.items()}
    if target.block.size == 0:
        return noise, None
    return noise, target.prior.distribution(target.block, noise.get("sigma", 1.0))


def log_likelihood(target: Target, theta: Traced, noise: dict[str, Traced]) -> Traced:
    eta = target.X @ theta
    if target.family.quadratic:
        count = target.n * len(target.block.recipe.responses)
        sigma = noise["sigma"]
        return -count * jnp.log(sigma) - jnp.sum(((target.y - eta) / sigma) ** 2) / 2
    if target.offset is not None:
        eta = (eta.T + target.offset).T
    pointwise = target.family.distribution(eta, noise).log_prob(target.y)
    return jnp.sum(pointwise if target.weights is None else pointwise.T * target.weights)


def log_prior(target: Target, theta: Traced, prior: Distribution | None) -> Traced:
    total = 0.0 if prior is None else jnp.sum(prior.log_prob(theta[target.penalised]))
    if target.intercept_prior is not None:
        total += jnp.sum(dist.Normal(*target.intercept_prior).log_prob(theta[0]))
    return total


def probe(prior: Prior, block: Block, sigma: float) -> tuple[dict[str, Any], Distribution]:
    """The prior's latent sites at the origin of their unconstrained space, and w's distribution."""
    origins: dict[str, Any] = {}

    def at_origin(site: dict[str, Any]) -> Traced:
        if site["name"] in _RESERVED:
            raise InputError(
                f"{prior.name} has a site named {site['name']!r}. The model keeps the names "
                f"{listing(sorted(_RESERVED), 8)}: return w's distribution, and rename the site."
            )
        if site["type"] != "sample" or site["is_observed"]:
            return None
        transform = biject_to(site["fn"].support)
        shape = site["kwargs"]["sample_shape"] + site["fn"].shape()
        origins[site["name"]] = np.zeros(transform.inverse_shape(shape))
        return transform(jnp.asarray(origins[site["name"]]))

    distribution = numpyro.handlers.substitute(prior.distribution, substitute_fn=at_origin)(
        block, sigma
    )
    if not _fits(distribution, block.shape):
        raise InputError(
            f"{prior.name}.distribution must return a NumPyro distribution that broadcasts to "
            f"the coefficients' shape, {block.shape}."
        )
    return origins, distribution


def _fits(distribution: Any, shape: tuple[int, ...]) -> bool:
    if not isinstance(distribution, dist.Distribution) or len(distribution.shape()) > len(shape):
        return False
    return all(a in (1, b) for a, b in zip(distribution.shape()[::-1], shape[::-1], strict=False))


def support(distribution: Distribution, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The lower and upper end of each coefficient's support."""
    constraint = distribution.support
    constraint = getattr(constraint, "base_constraint", constraint)
    ends = getattr(constraint, "lower_bound", -np.inf), getattr(constraint, "upper_bound", np.inf)
    return np.broadcast_to(ends[0], shape).astype(float), np.broadcast_to(ends[1], shape).astype(
        float
    )
