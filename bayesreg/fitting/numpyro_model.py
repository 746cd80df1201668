"""A model as a plain NumPyro function, for NumPyro's own MCMC, SVI and Predictive."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.distributions.transforms import AffineTransform
from numpyro.infer.util import log_density

from bayesreg import hyper
from bayesreg.arrays import Floats, Traced
from bayesreg.errors import InputError, listing
from bayesreg.fitting import targets
from bayesreg.fitting.spec import Spec
from bayesreg.hyper import Distribution
from bayesreg.priors.within import Within
from bayesreg.proximal import L1, solve
from bayesreg.sampling import density
from bayesreg.sampling.target import Target
from bayesreg.threads import TRACING, running_jax


@dataclass(frozen=True, eq=False)
class NumPyroModel:
    """The sites `w` and `intercept` are in the user's units, and `y` is the response.

    They derive from latent sites on the standardised scale: `level` (the intercept at the mean of
    the columns, less the mean of a continuous y), `unpenalised` and `coefficients`. With
    `observed=False` the flat prior on `level` gives way to a proper one, so that `Predictive` can
    draw from the prior.
    """

    spec: Spec

    @cached_property
    def target(self) -> Target:
        return targets.target(self.spec)

    def __call__(self, observed: bool = True) -> None:
        (self if jax.config.jax_enable_x64 else self._for_float32)._sample_sites(observed)

    @cached_property
    def _for_float32(self) -> "NumPyroModel":
        """A copy, since JAX 0.10 remembers each NumPy array at the precision of its first use."""
        return NumPyroModel(deepcopy(replace(self.spec), {id(self.spec.recipe): self.spec.recipe}))

    @property
    def _shift(self) -> Any:
        return 0.0 if self.spec.family.discrete else self.spec.data.y_moments[0]

    def _sample_sites(self, observed: bool) -> None:
        spec, target = self.spec, self.target
        noise, prior = density.sample_scales(target)
        theta = jnp.zeros((target.X.shape[1], *spec.block.shape[1:]))
        if target.intercept:
            mean, sd = targets.intercept_prior(spec)
            proper = dist.Normal(mean + spec.shift - self._shift, sd).expand(theta.shape[1:])
            theta = theta.at[0].set(numpyro.sample("level", proper.mask(not observed)))
        if len(self._free):
            shape = (len(self._free), *theta.shape[1:])
            flat = Within(None, *_sign_bounds(target.signs[self._free], shape), "unpenalised terms")
            theta = theta.at[self._free].set(numpyro.sample("unpenalised", flat))
        if prior is not None:
            theta = theta.at[target.penalised].set(self._coefficients(prior))
        w, intercept = self._in_user_units(theta, observed)
        if observed and not spec.data.has_rows:
            numpyro.factor("y", density.log_likelihood(target, theta, noise))
            return
        design = spec.data.design
        if observed:
            eta = spec.data.matrix @ theta[int(target.intercept) :]
            eta += theta[0] if target.intercept else 0
        else:
            eta = spec.data.matrix @ (w[spec.data.kept].T * spec.data.scale).T
            eta += intercept + spec.data.center @ w[spec.data.kept]
        offset = 0.0 if design.offset is None else spec.block.spread(design.offset)
        if observed and not spec.family.discrete:
            # NumPy takes the location off y in float64. Added to eta, it could swamp a float32.
            location = AffineTransform(self._shift + offset, 1.0)
            likelihood = dist.TransformedDistribution(
                spec.family.distribution(eta, noise), location
            )
        else:
            likelihood = spec.family.distribution(eta + offset, noise)
        if not observed:
            numpyro.sample("y", likelihood)
        elif design.weights is None:
            numpyro.sample("y", likelihood, obs=design.y)
        else:
            numpyro.factor("y", (likelihood.log_prob(design.y).T * design.weights).T)

    @cached_property
    def _free(self) -> Any:
        return np.flatnonzero(self.spec.block.factors == 0) + self.target.intercept

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats, bool]:
        """The support of the penalised coefficients, and whether they have scales of their own."""
        block = self.target.block
        with jax.ensure_compile_time_eval(), numpyro.handlers.block():
            sites, prior = density.probe(self.target.prior, block, 1.0)
            lower, upper = density.support(prior, block.shape)
        by_sign = _sign_bounds(block.signs, block.shape)
        local = any(np.size(site) > 1 for site in sites.values())
        return np.maximum(lower, by_sign[0]), np.minimum(upper, by_sign[1]), local

    def _coefficients(self, prior: Distribution) -> Traced:
        if not self.target.prior.continuous:
            return numpyro.sample("coefficients", prior)
        lower, upper, local = self._bounds
        flat = self.spec.flat[self.spec.block.factors > 0].any()
        if local and isinstance(prior, dist.Normal) and not np.any(prior.loc):
            # Non-centred, since NumPyro's own samplers have no other way past the funnel.
            standard = Within(dist.Normal(), lower, upper, None)
            return prior.scale * numpyro.sample("coefficients", standard)
        name = f"{self.target.prior.name}()" if flat else None
        return numpyro.sample("coefficients", Within(prior, lower, upper, name))

    def _in_user_units(self, theta: Traced, observed: bool) -> tuple[Traced, Traced]:
        data, first = self.spec.data, int(self.target.intercept)
        own = (theta[first:].T / data.scale).T
        w = jnp.zeros((len(data.recipe.terms), *own.shape[1:])).at[data.kept].set(own)

        def site(name: str, value: Traced) -> Traced:
            # Predictive passes over deterministic sites, and would ignore given draws of these.
            if observed:
                return numpyro.deterministic(name, value)
            return numpyro.sample(name, dist.Delta(value, event_dim=jnp.ndim(value)))

        intercept = site("intercept", theta[0] + self._shift - data.center @ own) if first else 0
        return site("w", w), intercept

    def log_posterior(self, w: Any, intercept: Any) -> float:
        spec, data = self.spec, self.spec.data
        w = _checked(spec, w)[data.kept]
        standardised = (w.T * data.scale).T
        if intercept is not None:
            level = np.asarray(intercept, dtype=float) + data.center @ w - self._shift
        elif spec.rows.intercept:
            level = _best_level(spec, standardised) + spec.shift - self._shift
        else:
            level = np.zeros(w.shape[1:])
        if (standardised.T * spec.block.signs < 0).any():
            return -np.inf
        held = spec.block.factors > 0
        sites = {
            "level": level,
            "unpenalised": standardised[~held],
            "coefficients": standardised[held],
        }
        with running_jax(), TRACING:
            return float(self._log_density(sites))

    @cached_property
    def _log_density(self) -> Any:
        spec = self.spec
        learned = [name for name, setting in spec.noise.items() if hyper.is_learned(setting)]
        if spec.penalised.size:
            own = (
                density.probe(spec.resolved, spec.penalised, 1.0)[0]
                if spec.prior.continuous
                else ["spike"]
            )
            learned += list(own)
        if learned:
            raise InputError(
                f"log_posterior needs fixed scales, but this model learns {listing(learned)}. "
                "Fix them, as model.at(lam) does."
            )
        return jax.jit(lambda sites: log_density(self, (), {}, sites)[0])


def _sign_bounds(signs: Any, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    signs = np.broadcast_to(signs, shape[::-1]).T
    return np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)


def _best_level(spec: Spec, w: Floats) -> Floats:
    rows = spec.rows
    fit = (rows.shifted(rows.X @ w)).reshape(len(rows.y), -1)
    empty = rows.columns(np.arange(0))
    levels = [
        solve(replace(empty, y=y, offset=offset).problem(L1(), spec.held), 0.0).intercept
        for y, offset in zip(rows.y.reshape(fit.shape).T, fit.T, strict=True)
    ]
    return np.array(levels).reshape(w.shape[1:])


def _checked(spec: Spec, w: Any) -> Floats:
    terms = list(spec.recipe.terms)
    if isinstance(w, pd.Series | pd.DataFrame) and not isinstance(w.index, pd.RangeIndex):
        if set(w.index) != set(terms):
            raise InputError(f"w must be labelled by the terms, {listing(terms)}.")
        w = w.loc[terms]
    w = np.asarray(w, dtype=float)
    shape = (len(terms), *spec.block.shape[1:])
    if w.shape != shape or not np.isfinite(w).all():
        raise InputError(f"w must hold finite numbers in the shape {shape}, not {w.shape}.")
    return w
