"""Parameters from a model's prior, and data from its likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.design import check_memory
from bayesreg.errors import InputError, listing
from bayesreg.fitting import targets
from bayesreg.fitting.spec import Spec
from bayesreg.sampling.target import Target
from bayesreg.threads import TRACING, running_jax
from bayesreg.workflow.folds import counts_copies

# `theta`, and each learned scalar by the name of its site.
Truth = dict[str, Any]

_MOST_REDRAWS = 500


def generative(spec: Spec) -> Target:
    """The model's target with a proper prior on the intercept, and one row for each draw of y."""
    _check_proper(spec)
    target = targets.target(spec)
    if target.intercept:
        target = replace(target, intercept_prior=targets.intercept_prior(spec))
    if target.family.quadratic and len(target.X) > target.n:
        # There are no more independent rows than observations.
        _, singular, Vt = np.linalg.svd(target.X, full_matrices=False)
        X = (singular[:, None] * Vt)[: round(target.n)]
        return replace(target, X=X, y=target.y[: len(X)])
    if target.weights is None:
        return target
    check_memory(8 * target.n * target.X.shape[1], "A row for each observation", "the weights")
    rows = np.repeat(np.arange(len(target.X)), target.weights.astype(int))
    offset = None if target.offset is None else target.offset[rows]
    return replace(target, X=target.X[rows], y=target.y[rows], weights=None, offset=offset)


def from_prior(target: Target, count: int, rng: np.random.Generator) -> list[Truth]:
    """Draws from the prior's NumPyro `distribution`, with which the Gibbs engine shares no code."""
    sites = _within_signs(target, count, rng)
    theta = np.zeros((count, target.X.shape[1], *target.y.shape[1:]))
    if target.block.size:
        theta[:, target.penalised] = sites.pop("w")
    if target.intercept_prior is not None:
        theta[:, 0] = rng.normal(*target.intercept_prior, theta[:, 0].shape)
    scalars = {name: values for name, values in sites.items() if values.ndim == 1}
    return [{"theta": theta[i]} | {k: v[i] for k, v in scalars.items()} for i in range(count)]


def with_data(target: Target, truth: Truth, rng: np.random.Generator) -> tuple[Target, Truth]:
    """The target for a response simulated under `truth`, and the truth in its coordinates."""
    noise = {name: truth.get(name, setting) for name, setting in target.noise.items()}
    eta = _eta(target, truth["theta"][None])[0]
    y = target.family.simulate(rng, eta, noise)
    if not target.family.quadratic:
        return replace(target, y=y), truth
    # The rows that the reduction removed leave only their sum of squares, sigma^2 chi^2.
    rest = noise["sigma"] * np.sqrt(2 * rng.gamma((target.n - len(y)) / 2, size=(1, *y.shape[1:])))
    X, y = np.vstack([target.X, np.zeros(target.X.shape[1])]), np.concatenate([y, rest])
    if target.intercept_prior is None:
        return replace(target, X=X, y=y), truth
    # A target's y is centred, and the intercept and its prior move with it.
    level, (mean, sd) = X[:, 0] @ y / target.n, target.intercept_prior
    theta = truth["theta"].copy()
    theta[0] -= level
    y = y - np.multiply.outer(X[:, 0], level)
    return replace(target, X=X, y=y, intercept_prior=(mean - level, sd)), truth | {"theta": theta}


def log_likelihood(target: Target, values: dict[str, Floats]) -> Floats:
    """Up to a constant, for each entry along the first axis of `values`."""
    eta = _eta(target, values["theta"])
    axes = tuple(range(1, eta.ndim))
    noise: dict[str, Any] = {name: values.get(name, own) for name, own in target.noise.items()}
    if target.family.quadratic:
        sigma, count = noise["sigma"], target.n * target.y[0].size
        return -count * np.log(sigma) - np.sum((target.y - eta) ** 2, axes) / (2 * sigma**2)
    noise = {name: np.reshape(value, (-1,) + (1,) * len(axes)) for name, value in noise.items()}
    return target.family.log_likelihood(target.y, eta, noise).sum(axes)


def _eta(target: Target, theta: Floats) -> Floats:
    eta = np.moveaxis(np.tensordot(target.X, theta, (1, 1)), 0, -1)
    return np.moveaxis(eta if target.offset is None else eta + target.offset, -1, 1)


def _check_proper(spec: Spec) -> None:
    start, block = "calibrate draws the truth from the prior, but", spec.block
    if (free := block.factors == 0).any():
        raise InputError(
            f"{start} a penalty factor of 0 makes that of {listing(block.take(free).terms)} "
            "improper. Give a small positive factor."
        )
    if spec.flat.any():
        flat = "the level of its terms" if spec.basis is not None else "some terms"
        raise InputError(
            f"{start} {spec.prior.name} is improper: it is flat in {flat}. Use a proper prior, "
            "such as Gaussian(), or Uniform(lower, upper) with both bounds."
        )
    if not spec.prior.has_distribution:
        raise InputError(f"{start} {spec.prior.name} defines no distribution() to draw from.")
    weights = spec.data.design.weights if spec.data.has_rows else np.array([spec.data.n])
    if weights is not None and not counts_copies(weights):
        raise InputError(
            "calibrate simulates each observation, so the weights must be whole numbers."
        )


def _within_signs(target: Target, count: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Signs cut the joint prior: by reflection where it is symmetric, else by rejection."""
    import jax

    signs = target.block.spread(target.block.signs)
    with running_jax(), TRACING:
        # It runs for milliseconds, and optimising it would take seconds.
        quickly = {"xla_backend_optimization_level": 0}
        draw = jax.jit(jax.vmap(lambda key: _prior_sites(target, key)), compiler_options=quickly)
        batches, accepted = [], 0
        for _ in range(_MOST_REDRAWS):
            keys = rng.integers(2**32, size=(count, 2), dtype=np.uint32)
            sites, symmetric = jax.tree.map(np.asarray, draw(keys))
            if not signs.any():
                return sites
            if symmetric.all():
                return sites | {"w": np.where(sites["w"] * signs < 0, -sites["w"], sites["w"])}
            inside = (sites["w"] * signs >= 0).reshape(count, -1).all(axis=1)
            batches.append({name: values[inside] for name, values in sites.items()})
            if (accepted := accepted + inside.sum()) >= count:
                return {name: np.concatenate([b[name] for b in batches])[:count] for name in sites}
    raise InputError(
        f"Too few draws from {target.prior.name} have the given signs. Put the signs into the "
        "prior's own distribution."
    )


def _prior_sites(target: Target, key: Any) -> tuple[dict[str, Any], Any]:
    """One draw of every site, and whether its density survives flipping signed terms at random."""
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    from bayesreg.sampling import density

    block, symmetric = target.block, True
    try:
        with numpyro.handlers.trace() as trace, numpyro.handlers.seed(rng_seed=key):
            prior: Any = density.sample_scales(target)[1]
            if prior is not None:
                prior = prior.expand(block.shape[: len(block.shape) - prior.event_dim])
                w = numpyro.sample("w", prior)
            if block.signs.any():
                coins = dist.Bernoulli(0.5).sample(numpyro.prng_key(), block.shape)
                flipped = jnp.where(coins * block.spread(block.signs) != 0, -w, w)
                same = jnp.isclose(prior.log_prob(flipped), prior.log_prob(w), 1e-9, 1e-9)
                symmetric = jnp.all(same & prior.support(flipped))
    except NotImplementedError:
        raise InputError(
            "calibrate draws the truth from the prior, but one of this model's distributions is "
            "improper or has no sample(). Use proper ones, such as HalfNormal for a scale."
        ) from None
    return {name: site["value"] for name, site in trace.items() if "value" in site}, symmetric
