"""Parameters from a model's prior, and data from its likelihood."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.engines.choice import for_sampling
from bayesreg.errors import InputError, listing
from bayesreg.formula.weights import require_type
from bayesreg.memory import check_memory
from bayesreg.priors import Block, Gaussian
from bayesreg.regression import Regression, default
from bayesreg.regression.construction import UNPENALISED
from bayesreg.regression.estimates import with_sigma_each
from bayesreg.threads import tracing

# `theta`, and the random effects and each learned scalar by the name of its site.
Truth = dict[str, Any]

_MOST_REDRAWS = 500


def generative(regression: Regression) -> Regression:
    """Return the dense form with a proper prior on the intercept, and a row for each draw of y."""
    regression.family.check_simulates("calibrate")
    require_type(regression.design.untyped)
    _check_proper(regression)
    dense = for_sampling(with_sigma_each(regression))
    X = np.asarray(dense.X)
    likelihood = replace(dense.likelihood, proper=True, scaled_intercepts=0)
    blocks, random = dense.blocks, dense.random
    if regression.recipe.intercept:
        blocks += (intercept_block(dense),)
        likelihood = likelihood.shifted(likelihood.ones * likelihood.null_intercept())
    if likelihood.is_quadratic and len(X) > likelihood.n:
        # There are no more independent rows than observations.
        _, singular, Vt = np.linalg.svd(X, full_matrices=False)
        X = (singular[:, None] * Vt)[: round(likelihood.n)]
    elif likelihood.weights is not None:
        check_memory(8 * likelihood.n * X.shape[1], "A row for each observation", "the weights")
        copies = likelihood.weights[:, 0].astype(int)
        rows = np.repeat(np.arange(len(X)), np.resize(copies, len(X)))
        offset = None if likelihood.offset is None else likelihood.offset[rows]
        X = X[rows]
        y, known = likelihood.y.repeat(copies, 0), getattr(regression.design, "known", ())
        given = {k: v.repeat(copies, 0) if k in known else v for k, v in likelihood.given.items()}
        likelihood = replace(likelihood, y=y, weights=None, offset=offset, given=given)
        random = tuple(replace(b, level=b.level[rows], values=b.values[rows]) for b in random)
    return replace(dense, X=X, likelihood=likelihood, blocks=blocks, random=random)


def intercept_block(regression: Regression) -> Block:
    """Return a proper prior for the intercept, about that of the fit with no terms.

    It is relative to sigma, so that the engines make the moves that a flat one gets.
    """
    likelihood = regression.likelihood
    prior = Gaussian((likelihood.n / likelihood.total) ** 0.5, relative=True)
    return Block.plain("(intercept)", prior, likelihood.n, 1, regression.shape[1])


def from_prior(dense: Regression, count: int, rng: np.random.Generator) -> list[Truth]:
    """Draw from the priors' NumPyro `distribution`, with which the Gibbs engine shares no code."""
    sites = prior_sites(dense, count, rng)
    kept = {name: values for name, values in sites.items() if name == "theta" or values.ndim == 1}
    kept |= {name: sites[name] for name in [*dense.likelihood.learned, *dense.likelihood.nuisance]}
    kept |= {block.site: sites[block.site] for block in dense.random}
    return [{name: values[i] for name, values in kept.items()} for i in range(count)]


def with_data(dense: Regression, truth: Truth, rng: np.random.Generator) -> Regression:
    """Return the regression of a response that is simulated under `truth`."""
    X, likelihood, noise = np.asarray(dense.X), dense.likelihood, _noise(dense, truth)
    y = dense.family.simulate(rng, *likelihood.at_rows(dense.eta(truth["theta"], truth), noise))
    random = dense.random
    if likelihood.is_quadratic:
        # The rows that the reduction removed leave only their sum of squares, sigma^2 chi^2.
        sigma = noise["sigma"] * likelihood.sigma_ratios(noise)
        squares = 2 * rng.gamma((likelihood.n - len(y)) / 2, size=y.shape[1])
        X, y = np.vstack([X, 0 * X[0]]), np.vstack([y, sigma * np.sqrt(squares)])
        random = tuple(
            replace(b, level=np.append(b.level, 0), values=np.vstack([b.values, 0 * b.values[0]]))
            for b in random
        )
    return replace(dense, X=X, likelihood=replace(likelihood, y=y), random=random)


def log_likelihood(dense: Regression, values: dict[str, Floats]) -> Floats:
    """Return the log-likelihood up to a constant, along the first axis of the `values`."""
    draws = ({k: v[i] for k, v in values.items()} for i in range(len(values["theta"])))
    log_density = dense.likelihood.log_density
    return np.array([log_density(dense.eta(x["theta"], x), _noise(dense, x)) for x in draws])


def _noise(dense: Regression, values: Truth) -> dict[str, Any]:
    settings = dense.likelihood.settings | dict.fromkeys(dense.likelihood.nuisance)
    return {name: values.get(name, setting) for name, setting in settings.items()}


def _check_proper(regression: Regression) -> None:
    start = "calibrate draws the truth from the prior, but"
    for block in default.term_blocks(regression):
        prior = block.prior
        if block.key == UNPENALISED:
            raise InputError(
                f"{start} a penalty factor of 0 makes that of {listing(block.terms)} improper. "
                "Give a small positive factor."
            )
        if prior.flat(block).any() or prior.flat_tails:
            flat = "the level of its terms" if prior.basis(block) is not None else "some terms"
            flat = "its tails" if prior.flat_tails else flat
            raise InputError(
                f"{start} {prior.name} is improper: it is flat in {flat}. Use a proper prior, "
                "such as Gaussian(), or Uniform(lower, upper) with both bounds."
            )
        if not prior.has_distribution:
            raise InputError(f"{start} {prior.name} defines no distribution() to draw from.")
    if regression.recipe.robust:
        raise InputError(
            f"{start} the sandwich's intervals are no prior's. Leave robust and cluster out."
        )
    if regression.design.weight_type not in ("frequency", "precision"):
        raise InputError(
            "calibrate simulates each observation, so the weights must be whole numbers of rows, "
            "or precisions."
        )


def prior_sites(dense: Regression, count: int, rng: np.random.Generator) -> dict[str, Floats]:
    """Return draws of every site. Signs cut the prior: by reflection if symmetric, or rejection."""
    # Each draw also has its scales, its key, and in `from_prior` a dict.
    cells = 4 * (dense.shape[0] * dense.shape[1] + sum(x.size for x in dense.random)) + 64
    check_memory(8 * count * cells, f"{count:,} draws from the prior", "their number")
    import jax

    signs = dense.by_column("signs")[:, None]
    with tracing():
        # It runs for milliseconds, and optimising it would take seconds.
        unoptimised = {"xla_backend_optimization_level": 0}
        draw = jax.jit(jax.vmap(lambda key: _one_draw(dense, key)), compiler_options=unoptimised)
        batches, accepted = [], 0
        for _ in range(_MOST_REDRAWS):
            keys = rng.integers(2**32, size=(count, 2), dtype=np.uint32)
            sites, symmetric = jax.tree.map(np.asarray, draw(keys))
            if not signs.any():
                return sites
            if symmetric.all():
                flips = np.where(sites["theta"] * signs < 0, -1, 1)
                return sites | {"theta": sites["theta"] * flips}
            inside = (sites["theta"] * signs >= 0).reshape(count, -1).all(axis=1)
            batches.append({name: values[inside] for name, values in sites.items()})
            if (accepted := accepted + inside.sum()) >= count:
                return {name: np.concatenate([b[name] for b in batches])[:count] for name in sites}
    raise InputError(
        "Too few draws from the prior have the given signs. Put them into its own distribution."
    )


def _one_draw(dense: Regression, key: Any) -> tuple[dict[str, Any], Any]:
    """One draw of every site, and whether its density survives flipping signed terms at random."""
    import jax.numpy as jnp
    import numpyro
    import numpyro.distributions as dist

    from bayesreg.engines.model import sample_scales

    theta, symmetric = jnp.zeros(dense.shape), True
    try:
        with numpyro.handlers.trace() as trace, numpyro.handlers.seed(rng_seed=key):
            scales = sample_scales(dense)
            for random in scales.random:
                standard = dist.Normal().sample(numpyro.prng_key(), random.shape)
                numpyro.deterministic(random.site, random.coloured(standard, jnp))
            for block, prior in zip(dense.blocks, scales.priors, strict=True):
                each = prior.expand(block.shape[: len(block.shape) - prior.event_dim])
                w = each.sample(numpyro.prng_key())
                theta = theta.at[block.columns].set(w.reshape(block.size, -1))
                if block.signs.any():
                    coins = dist.Bernoulli(0.5).sample(numpyro.prng_key(), block.shape)
                    flipped = jnp.where(coins * block.spread(block.signs) != 0, -w, w)
                    same = jnp.isclose(each.log_prob(flipped), each.log_prob(w), 1e-9, 1e-9)
                    symmetric &= jnp.all(same & each.support(flipped))
            numpyro.deterministic("theta", theta)
    except NotImplementedError:
        raise InputError(
            "The prior cannot be drawn from, since one of this model's distributions is "
            "improper or has no sample(). Use proper ones, such as HalfNormal for a scale."
        ) from None
    return {name: site["value"] for name, site in trace.items() if "value" in site}, symmetric
