"""Numerical checks that a user's density, penalty and mixture are one and the same prior.

The library's own priors pass them in the tests, and are spared them here.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.priors import Block, Prior, ScaledPrior
from bayesreg.priors.mixture import (
    Beta,
    Chi,
    GammaPower,
    LocalScale,
    Mixture,
    Net,
    Spike,
    as_local_scale,
)
from bayesreg.proximal import Penalty
from bayesreg.threads import running_jax, tracing

# Neither is 1, so that a wrong power of either shows.
_SCALE, _SIGMA = 0.4, 1.7
_COEFFICIENTS = 200_000
# Honest draws differ by this many standard errors with a probability below 1e-8.
_LIMIT = 6.5


def is_users(prior: Prior) -> bool:
    return type(prior).__module__.partition(".")[0] != __name__.partition(".")[0]


@lru_cache(4)
def check_penalty(block: Block) -> None:
    """Refuse a penalty whose prox is not that of its value, or that is not convex as declared."""
    given, rng = block.prior.penalty(block), np.random.default_rng(0)
    if not isinstance(given, Penalty):
        raise InputError(f"{block.prior.name}.penalty must return a bayesreg.priors.Penalty.")
    penalty, name = given.at(1.0)[0], type(given).__name__
    for size in np.geomspace(1e-2, 1e2, 13):
        z, other = size * rng.standard_normal((2, *block.shape))
        a, b = (np.asarray(penalty.prox(x.copy(), 1e-12 * size)) for x in (z, other))
        if a.shape != z.shape or not np.isfinite(a).all():
            raise InputError(
                f"{name}.prox must return finite numbers in the shape of z, {z.shape}."
            )
        zero = penalty.prox(0 * z, 1e-12)
        for end in (b, zero) if penalty.convex else ():
            ends, middle = penalty.value(a) + penalty.value(end), penalty.value((a + end) / 2)
            if 2 * middle > ends + 1e-7 * (abs(ends) + size):
                raise InputError(
                    f"{name} is not convex, so a solver that relies on that could stop anywhere. "
                    "Subclass bayesreg.priors.ConcavePenalty, with cost() and slope()."
                )
        best = np.asarray(penalty.prox(z.copy(), t := 0.3 * size))
        near = [best + share * (end - best) for end in (a, zero) for share in (0.02, 0.3, 1.0)]
        least, *others = (t * penalty.value(x) + np.sum((x - z) ** 2) / 2 for x in (best, *near))
        if min(others) < least - 1e-6 * (abs(least) + np.sum(z**2)):
            parts = "value() and prox()" if penalty.convex else "cost() and slope()"
            raise InputError(
                f"{name}'s {parts} disagree: the prox of z at t must minimise "
                "t R(w) + |w - z|^2 / 2."
            )


@lru_cache(4)
def penalty_fault(block: Block) -> str | None:
    """Return the fault, if the density at a fixed scale is not exp(-lam R(w) n / sigma^2)."""
    if not (isinstance(block.prior, ScaledPrior) and block.prior.has_distribution):
        return None
    prior = block.prior.with_values(scale=_SCALE, relative=False)
    block = replace(block, prior=prior, sigma=_SIGMA)
    if (given := prior.penalty(block)) is None:
        return None
    penalty, lam = given.at(prior.lam(_SCALE, _SIGMA, block.n * block.mean_weight))

    def cost(w: Floats) -> float:
        return lam * penalty.value(w) / block.error_variance

    if (log_density := _log_density(block)) is not None:
        z = np.random.default_rng(0).standard_normal((8, *block.shape))
        sizes = np.geomspace(0.01, 10, 8)
        points = [penalty.prox(x * size, 1e-12) for x, size in zip(z, sizes, strict=True)]
        theirs, ours = (np.diff([f(w) for w in points]) for f in (log_density, cost))
        agree = np.allclose(-theirs, ours, rtol=1e-4, atol=1e-6)
    elif (draws := _from_density(block)) is not None:
        # By parts, the slope of -log p along any bounded field averages to the field's divergence.
        fields = np.tanh((draws := draws[:4000]) / _SCALE)
        slopes = [(cost(w + 1e-5 * v) - cost(w)) / 1e-5 for w, v in zip(draws, fields, strict=True)]
        divergences = (1 - fields**2).reshape(len(draws), -1).sum(axis=1) / _SCALE
        gaps = (slopes - divergences) / divergences.mean()
        agree = abs(gaps.mean()) < _LIMIT * gaps.std() / len(gaps) ** 0.5 + 1e-3
    else:
        return None
    if agree:
        return None
    return (
        f"{prior.name}'s density and its penalty are not the same prior, so the penalised fit is "
        f"not its mode. The density must be proportional to exp(-R(w) / scale^power), where R is "
        f"the penalty, with the block's factors. Its `power` is now {prior.power:g}."
    )


@lru_cache(4)
def check_mixture(block: Block) -> None:
    """Refuse a mixture whose draws of |w| have other quantiles than the density's."""
    if not block.prior.has_distribution:
        return
    if isinstance(block.prior, ScaledPrior):
        block = replace(block, prior=block.prior.with_values(scale=_SCALE))
    mixture, theirs = block.prior.mixture(block), _from_density(block)
    if mixture is None or theirs is None or isinstance(mixture.local, Net):
        return
    ours = np.abs(_from_mixture(mixture, block.size, len(theirs)))
    theirs = np.abs(theirs).reshape(ours.shape)
    # Far enough below its scale, either may have rounded a coefficient to 0.
    levels = np.quantile(ours, [0.02, *np.arange(0.1, 1, 0.1), 0.98, 0.998])
    for level in np.append(levels, _SCALE * 10.0 ** np.arange(-6, 2)).clip(1e-12 * _SCALE):
        a, b = (ours <= level).mean(axis=1), (theirs <= level).mean(axis=1)
        error = np.sqrt((a.var() + b.var()) / len(a)) + 1e-4
        if abs(a.mean() - b.mean()) > _LIMIT * error:
            raise InputError(
                f"{block.prior.name}'s mixture and its density are not the same prior: |w| is "
                f"below {level:.3g} with probability {a.mean():.3f} by one and {b.mean():.3f} by "
                "the other. A local scale is an sd, not a variance, and both must use the factors."
            )


def _log_density(block: Block) -> Any:
    """Return w's log density as a function, unless the prior has variables of its own."""
    import numpyro

    with tracing(), numpyro.handlers.trace() as sites, numpyro.handlers.seed(rng_seed=0):
        law = block.prior.distribution(block, _SIGMA)

    def log_density(w: Floats) -> float:
        with running_jax():
            return float(law.log_prob(w).sum())

    return None if any(site["type"] == "sample" for site in sites.values()) else log_density


def _from_density(block: Block) -> Floats | None:
    import jax
    import numpyro

    def one(key: Any) -> Any:
        with numpyro.handlers.seed(rng_seed=key):
            law = block.prior.distribution(block, _SIGMA)
            each = law.expand(block.shape[: len(block.shape) - law.event_dim])
            return each.sample(numpyro.prng_key())

    with tracing():
        keys = jax.random.split(jax.random.key(0), max(_COEFFICIENTS // max(block.size, 10), 100))
        try:
            return np.asarray(jax.jit(jax.vmap(one))(keys))
        except NotImplementedError:
            return None


def _from_mixture(mixture: Mixture, size: int, count: int) -> Floats:
    rng, groups = np.random.default_rng(0), mixture.group_of_each(size)
    width = groups.max() + 1
    if isinstance(mixture.local, Spike):
        share = mixture.local.inclusion
        share = rng.beta(*share, (count, 1)) if isinstance(share, Beta) else share
        local = 1.0 * (rng.random((count, width))[:, groups] < share)
    elif isinstance(mixture.local, Chi):
        local = np.sqrt(rng.chisquare(np.bincount(groups) + 1, (count, width)))[:, groups]
    elif mixture.shape is None:
        local = _local_scales(mixture.laws(), rng, count * width).reshape(count, -1)[:, groups]
    else:
        shapes = _hyper(mixture.shape, count, 1)[:, 0]
        local = np.array([_local_scales(mixture.laws(x), rng, width) for x in shapes])[:, groups]
    if mixture.group_scale is not None:
        labels = np.unique(np.asarray(mixture.groups), return_inverse=True)[1]
        each = _local_scales((mixture.group_scale,), rng, count * (labels.max() + 1))
        local = local * each.reshape(count, -1)[:, labels]
    sd = _hyper(mixture.scale, count, 2) * local
    if mixture.slab is not None:
        sd = sd / np.hypot(1, sd / as_local_scale(mixture.slab).draw(rng, count)[:, None])
    return sd * _SIGMA ** bool(mixture.relative) / mixture.divisors * rng.standard_normal(sd.shape)


def _local_scales(laws: tuple[Any, ...], rng: np.random.Generator, size: int) -> Floats:
    def draws(law: Any) -> Floats:
        if hasattr(law, "log_prob") or law is None:
            return _hyper(1.0 if law is None else law, size, 3)[:, 0]
        return as_local_scale(law).draw(rng, size)

    return np.prod([draws(law) for law in laws], axis=0)


def _hyper(setting: hyper.Setting, count: int, seed: int) -> Floats:
    if isinstance(setting, LocalScale | GammaPower):
        return as_local_scale(setting).draw(np.random.default_rng(seed), count)[:, None]
    if not hyper.is_learned(setting):
        return np.full((count, 1), setting)
    import jax

    with running_jax():
        law = hyper.as_distribution(setting)
        return np.asarray(law.sample(jax.random.key(seed), (count, 1)))
