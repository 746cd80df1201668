"""Draws from a model's prior, with a proper stand-in for each flat part of it."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.engines import baselines, simulation
from bayesreg.engines.describe import describe
from bayesreg.engines.gathering import reported, terms_of, with_fixed
from bayesreg.engines.run import Draws, whole
from bayesreg.errors import InputError, listing
from bayesreg.families.parameters import at_precisions
from bayesreg.formula import Design
from bayesreg.memory import check_memory
from bayesreg.priors import Block, Uniform
from bayesreg.regression import Regression, default, estimates
from bayesreg.results.inference_data import inference_data, predictive_groups
from bayesreg.results.parameters import Parameters
from bayesreg.results.prior_draws import PriorDraws

MOST_ROWS = 2000


def sample(
    regression: Regression, draws: int, seed: int | None, most_rows: int = MOST_ROWS
) -> PriorDraws:
    """Beyond `most_rows` observations, y and R^2 are for an even selection of them."""
    import xarray as xr

    design, count = regression.design, whole("draws", draws, 2)
    if not isinstance(design, Design):
        raise InputError("sample_prior needs rows: bring a sample of them into memory.")
    regression = estimates.with_sigma_each(regression)
    rows = design.spread_evenly(most_rows)
    check_memory(32 * count * rows.y.size, f"{count:,} data sets from the prior", "the draws")
    rng = np.random.default_rng(None if seed is None else whole("seed", seed, 0))
    proper, stand_ins = _made_proper(sampled := default.applied(regression))
    sites = {k: v[None] for k, v in simulation.prior_sites(proper, count, rng).items()}
    theta, info = sampled.by_term(sites.pop("theta").copy()), describe(regression, sampled=True)
    sigma: Any = sites.get("sigma", regression.likelihood.settings.get("sigma", 1.0))
    effective = _effective_terms(regression, theta[0], np.ravel(sigma))
    if regression.recipe.intercept:
        theta[:, :, 0] += regression.likelihood.null_intercept()
    variables = _variables(regression, theta, sites)
    prior = inference_data(info, variables, {}, {}, terms_of(regression.blocks, variables), None)
    parameters = Parameters(info, prior["posterior"].dataset)
    groups = {"prior": prior["posterior"].to_dataset()}
    groups |= predictive_groups("prior", parameters, groups["prior"], rows, rng)
    r2 = _r2(regression, parameters, rows)
    return PriorDraws(xr.DataTree.from_dict(groups), r2, effective, stand_ins, info)


def _made_proper(regression: Regression) -> tuple[Regression, list[str]]:
    """Return the dense form without its rows, and its stand-ins in words."""
    likelihood, notes, blocks = regression.likelihood, [], []
    bare = replace(likelihood, y=likelihood.y[:0], weights=None, precisions=None, proper=True)
    X = np.empty((0, regression.X.shape[1]))
    dense = replace(regression, X=X, likelihood=bare)
    for block in dense.blocks:
        prior, flat = block.prior, block.prior.flat(block)
        if not prior.has_distribution:
            raise InputError(f"{prior.name} defines no distribution() to draw from.")
        if prior.flat_tails:
            raise InputError(f"{prior.name} has flat tails, so nothing can be drawn from it.")
        if isinstance(prior, Uniform) and flat.any():
            block = _bounded(block, prior)
            ends = np.transpose(np.array(vars(block.prior)["limits"]) / block.column_scale)[flat]
            pairs = list(zip(block.take(flat).terms, ends, strict=True))
            ranges = [f"{listing([term])} from {a:.3g} to {b:.3g}" for term, (a, b) in pairs[:6]]
            more = f", and {len(pairs) - 6:,} more" if len(pairs) > 6 else ""
            notes.append(f"Flat terms were drawn as uniform: {', '.join(ranges)}{more}.")
        elif flat.any():
            notes.append(f"The flat level of {listing(block.terms, 3)} was held at 0.")
        blocks.append(block)
    if regression.recipe.intercept:
        blocks.append(simulation.intercept_block(regression))
        if regression.has_intercept or regression.recipe.ordered:
            unit = "sigma" if "sigma" in likelihood.settings else "1"
            gaps = ""
            if "gaps" in likelihood.nuisance:
                gaps = ", and each gap between cutpoints as gamma about its own"
            notes.append(
                "The flat intercept was drawn as normal about that of a fit with no terms, with sd "
                f"{unit}{gaps}."
            )
    return replace(dense, blocks=tuple(blocks)), notes


def _bounded(block: Block, prior: Uniform) -> Block:
    """An open end is put where the block has the variance that the default priors give it."""
    lower, upper = prior.bounds(block)
    reach = 3**0.5 * block.typical_sd * block.y_sd / (block.unit * block.column_sd)
    centre = np.clip(0, lower, upper)
    ends = np.where(np.isinf([lower, upper]), [centre - reach, centre + reach], [lower, upper])
    return replace(block, prior=prior.with_values(limits=tuple(ends)))


def _variables(regression: Regression, theta: Floats, sites: dict[str, Any]) -> dict[str, Floats]:
    kept = {k: np.array(v) for k, v in sites.items() if not k.startswith("prior_sd")}
    variables = with_fixed(regression, kept, theta.shape[:2])
    if regression.family.pointwise:
        variables |= baselines.of_draws(regression, Draws(theta, variables, []), None)
    return reported(regression, theta, variables)


def _effective_terms(regression: Regression, theta: Floats, sigma: Floats) -> Floats:
    total = np.zeros(len(theta))
    for block in regression.blocks:
        centre = regression.units.loc[block.positions, None]
        precision = (block.n**0.5 * block.column_sd / block.noise_sd)[:, None]
        z = (theta[:, block.columns] + centre) * precision / block.unit_of(sigma[:, None, None])
        total += (1 - 1 / (1 + z**2)).mean(axis=2).sum(axis=1)
    return total


def _r2(regression: Regression, draws: Parameters, rows: Design) -> Floats:
    family, (eta, pooled) = regression.family, (draws.eta(rows.X, None, rows.Z), rows.pooled())
    eta = family.without_shift(eta.mT).mT
    weights = pooled.weights
    variance = np.average((eta - np.average(eta, 0, weights)) ** 2, 0, weights).mean(axis=0)
    mean = family.smoothed(np.average(regression.likelihood.y, 0), regression.likelihood.n).mean()
    typical = at_precisions(draws.noise, regression.likelihood.weight_unit)
    noise = family.residual_variance(mean, typical) * draws.noise.get("sigma", 1.0) ** 2
    noise = noise * regression.likelihood.n / regression.likelihood.total
    noise = np.mean(noise, axis=0) if np.ndim(noise) > 1 else noise
    return variance / (variance + noise * regression.likelihood.free_columns / eta.shape[1])
