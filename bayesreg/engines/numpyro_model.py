"""A model as a plain NumPyro function, for NumPyro's own MCMC, SVI and Predictive."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.distributions.transforms import AffineTransform
from numpyro.infer.util import log_density
from scipy import sparse
from scipy.sparse.linalg import inv

from bayesreg.arrays import Floats, Traced
from bayesreg.engines.choice import for_sampling
from bayesreg.engines.local_modes import coefficients
from bayesreg.engines.model import Scales, has_local_scales, model, prior_of, probe, support
from bayesreg.errors import InputError, listing
from bayesreg.families.base import Noise
from bayesreg.formula import Design
from bayesreg.formula.names import site
from bayesreg.formula.weights import require_type
from bayesreg.hyper import Distribution
from bayesreg.priors import Block
from bayesreg.priors.within import Within
from bayesreg.proximal import L1, solve
from bayesreg.regression import Regression, contrasts, default, estimates, intercepts, sandwich
from bayesreg.regression.construction import UNPENALISED
from bayesreg.regression.random_block import RandomBlock
from bayesreg.regression.rows import with_rows
from bayesreg.threads import tracing


class NumPyroModel:
    """The sites `w` and `intercept` are in the user's units, and `y` is the response.

    They derive from latent sites on the standardised scale: `level` (the intercept at the mean of
    the columns, less the mean of a continuous y), `unpenalised`, and each block's `coefficients`.
    With `observed=False` the flat prior on `level` gives way to a proper one, so that `Predictive`
    can draw from the prior.
    """

    def __init__(self, regression: Regression) -> None:
        self._regression = estimates.with_sigma_each(regression)
        self._forms: dict[tuple[bool, bool], _Form] = {}

    def __call__(self, observed: bool = True) -> None:
        self._form(observed)()

    def _form(self, observed: bool) -> "_Form":
        """Each form has a copy, as JAX 0.10 keeps an array at the precision of its first use."""
        if (key := (observed, jax.config.jax_enable_x64)) not in self._forms:
            regression = self._regression
            shared = {id(part): part for part in (regression.design, regression.recipe)}
            self._forms[key] = _Form(deepcopy(regression, shared), observed)
        return self._forms[key]

    def log_posterior(self, w: Any, intercept: Any) -> float:
        regression = self._regression
        if regression.random:
            raise InputError(
                "log_posterior takes only w and the intercept, and this model has random effects. "
                "Give numpyro_model to numpyro.infer.util.log_density."
            )
        if intercept is not None and regression.has_baseline:
            raise InputError(f"The {regression.family.name} family has no intercept: give w alone.")
        given = np.asarray(0.0 if intercept is None else intercept, dtype=float)
        w, likelihood = coefficients(regression, w, "w"), regression.likelihood
        with tracing():
            form = self._form(True)
            compiled, regression = form.log_density, default.applied(regression)
            theta = regression.from_user(w, given)
            if intercept is None and regression.recipe.intercept:
                theta[0] = _best_level(form.dense, theta[1:])
            if likelihood.has_shift:  # or the density that pins their flat shift would count
                theta = contrasts.centred(regression, theta, None)
            sites = {_site(b): theta[b.columns].reshape(b.shape) for b in regression.blocks}
            for name in likelihood.nuisance:
                best = likelihood.at_rows(regression.eta(theta), {})[1]
                sites[name] = np.diff(best[regression.family.variables[-1]])
            return float(compiled(sites | {"level": form.squeezed(theta[:1].sum(axis=0))}))


class _Form:
    """The model with y observed or not, at one precision."""

    def __init__(self, regression: Regression, observed: bool) -> None:
        require_type(observed and regression.design.untyped)
        self.regression, self.observed, design = regression, observed, regression.design
        # Weights make y a factor, and then it needs no rows.
        self.rows = design if isinstance(design, Design) else None
        if self.rows is None and not observed:
            raise InputError(
                "Simulating y needs the rows themselves, and this model has only their sums of "
                "squares. Bring a sample of the rows into memory."
            )
        if not observed:
            regression.family.check_simulates("observed=False")
        weighted = self.rows is None or self.rows.pooled().weights is not None
        if observed and (
            weighted or sandwich.is_asked(regression) or not regression.family.pointwise
        ):
            self.rows, self.dense = None, for_sampling(regression)
        else:
            rows = with_rows(regression, every_row=True)
            precisions = rows.likelihood.precisions
            plain = replace(rows.likelihood, weights=None, precisions=None)
            dense = replace(rows, likelihood=plain).dense()
            plain = replace(plain, precisions=precisions, proper=not observed)
            dense = default.applied(regression, replace(dense, likelihood=plain))
            self.dense = intercepts.scaled(regression, dense) if observed else dense
        with jax.ensure_compile_time_eval(), numpyro.handlers.block():
            self.probes = {
                block: probe(prior_of, block, 1.0)
                for block in self.dense.blocks
                if block.prior.continuous
            }
            self.bounds = {
                block: support(prior, block) for block, (_, prior) in self.probes.items()
            }

    def __call__(self) -> None:
        model(self.dense, self._coefficients, None if self.rows is None else self._response)

    def squeezed(self, values: Traced) -> Traced:
        """Return an array without its last axis, if that is for a single response."""
        return values[..., 0] if self.dense.shape[1] == 1 else values

    @cached_property
    def log_density(self) -> Any:
        learned = self.dense.likelihood.learned
        for block in self.dense.blocks:
            learned += self.probes[block][0] if block in self.probes else [block.site("included")]
        if learned:
            raise InputError(
                f"log_posterior needs fixed scales, but this model learns {listing(learned)}. "
                "Fix them, as model.at(lam) does."
            )
        return jax.jit(lambda sites: log_density(self, (), {}, sites)[0])

    def _coefficients(self, scales: Scales) -> tuple[Traced, list[Traced]]:
        theta, basis = self._theta(scales.noise, scales.priors), self.dense.basis
        by_term = theta if basis is None else _times(basis, theta)
        shifts = sandwich.effect_shifts(self.regression, by_term) if self.observed else {}
        return theta, [self._effects(x, shifts.get(x.site, 0.0)) for x in scales.random]

    def _effects(self, block: RandomBlock, shift: Traced) -> Traced:
        """Non-centred, as the coefficients under local scales are."""
        standard = dist.Normal().expand(block.shape).to_event(2)
        u = block.coloured(numpyro.sample(site("standard", block.grouping.name), standard), jnp)
        for name, value in block.statistics(jnp).items():
            numpyro.deterministic(name, value)
        if self.observed:
            numpyro.deterministic(block.site, block.reported(u + shift))
            return u
        given = numpyro.sample(
            block.site, dist.Delta(block.reported(u), event_dim=2 + (block.classes > 1))
        )
        given = given.mT.reshape(block.shape) if block.classes > 1 else given
        return given @ np.linalg.inv(block.to_user).T

    def _theta(self, noise: Any, priors: list[Distribution]) -> Traced:
        units, first = self.regression.units, self.regression.units.first
        theta = jnp.zeros(self.dense.shape)
        if first:
            likelihood = self.regression.likelihood
            width = likelihood.row_sd if "sigma" in noise else 1.0
            centre = self.squeezed(likelihood.null_intercept())
            proper = dist.Normal(centre, width).mask(not self.observed)
            theta = theta.at[0].set(numpyro.sample("level", proper))
        for block, prior in zip(self.dense.blocks, priors, strict=True):
            theta = theta.at[block.columns].set(self._block(block, prior).reshape(block.size, -1))
        basis = self.dense.basis
        kept = units.by_root(theta if basis is None else _times(basis, theta), jnp)
        kept = kept[first:] * units.y_scale
        w = jnp.zeros((len(units.sd), theta.shape[1])).at[units.kept].set(kept)
        w = (w + units.loc[:, None]) / units.scale[:, None]
        intercept = theta[:first].sum(axis=0) * units.y_scale + units.level
        intercept, w = intercept - units.center * units.in_mean @ w, self._user_site("w", w)
        family = self.dense.family
        if self.regression.has_intercept:
            intercept = self._user_site("intercept", intercept)
        elif "cut" in family.baseline_axis(self.dense.likelihood.given, self.dense.recipe):
            eta, given = self.dense.likelihood.at_rows(jnp.zeros((1, 1)), noise)
            cuts = family.in_place_of_intercept(eta, given, intercept, None)
            name = family.variables[-1]
            noise[name] = self._user_site(name, cuts[:, None])[:, 0] + intercept
        if self.observed:
            return theta
        theta = units.from_user(w, intercept, jnp)
        if basis is None:
            return theta
        theta = _times(inv(basis[:, : len(theta)]), theta)  # any that gives this w will do
        return jnp.pad(theta, [(0, basis.shape[1] - len(theta)), (0, 0)])

    def _block(self, block: Block, prior: Distribution) -> Traced:
        if block not in self.probes:
            return numpyro.sample(_site(block), prior)
        local = has_local_scales(self.probes[block][0])
        if local and isinstance(prior, dist.Normal) and not np.any(prior.loc):
            # Non-centred, since NumPyro's own samplers have no other way past the funnel.
            standard = Within(dist.Normal(), *self.bounds[block], None)
            return prior.scale * numpyro.sample(_site(block), standard)
        name = "unpenalised terms" if block.key == UNPENALISED else f"{block.prior.name}()"
        improper = name if block.prior.flat(block).any() or block.prior.flat_tails else None
        return numpyro.sample(_site(block), Within(prior, *self.bounds[block], improper))

    def _user_site(self, name: str, value: Traced) -> Traced:
        """Predictive passes over deterministic sites, and would ignore given draws of these."""
        shown = self.squeezed(value)
        if self.observed:
            return numpyro.deterministic(name, shown).reshape(value.shape)
        return numpyro.sample(name, dist.Delta(shown, event_dim=shown.ndim)).reshape(value.shape)

    def _response(self, eta: Traced, noise: Noise) -> None:
        assert self.rows is not None
        family, likelihood, y = self.dense.family, self.dense.likelihood, self.rows.y.copy()
        eta, noise = likelihood.at_rows(eta, noise)
        by_row = (k for k, v in noise.items() if getattr(v, "shape", None) == likelihood.y.shape)
        noise = {**noise, **{name: self.squeezed(noise[name]) for name in by_row}}
        noise |= {} if self.rows.trials is None else {"trials": self.rows.trials}
        distribution = family.distribution(self.squeezed(eta), noise)
        if family.additive:
            # NumPy takes the location off y in float64. Added to eta, it could swamp a float32.
            unit = self.regression.units.y_scale
            location = AffineTransform(y - self.squeezed(likelihood.y * unit), unit)
            distribution = dist.TransformedDistribution(distribution, location)
        numpyro.sample("y", distribution, obs=y if self.observed else None)


def _times(matrix: Any, w: Traced) -> Traced:
    """Return a SciPy sparse matrix times a traced one."""
    M = sparse.coo_array(matrix if np.ndim(matrix) == 2 else [matrix])
    return jnp.zeros((M.shape[0], w.shape[1])).at[M.row].add(M.data[:, None] * w[M.col])


def _site(block: Block) -> str:
    return "unpenalised" if block.key == UNPENALISED else block.site("coefficients")


def _best_level(dense: Regression, w: Floats) -> Floats:
    X = np.asarray(dense.X)
    alone = replace(dense, X=X[:, :1], likelihood=dense.likelihood.shifted(X[:, 1:] @ w))
    return np.ravel(solve(alone.problem(L1()), 0.0).w)
