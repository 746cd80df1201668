"""Gathers an engine's draws into a `Posterior`, in the user's units."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg import hyper, proximal
from bayesreg.arrays import Floats
from bayesreg.engines import (
    absorbed_noise,
    baselines,
    local_modes,
    modes,
    prior_forms,
    separation,
    smooths,
)
from bayesreg.engines.describe import describe
from bayesreg.engines.influence import influence
from bayesreg.engines.run import Draws, Run
from bayesreg.families.likelihood import SPREADS
from bayesreg.formula import Design, TallTable
from bayesreg.priors.block import REST, Block
from bayesreg.proximal.columns import cross, take
from bayesreg.regression import Regression, default, proper, sandwich
from bayesreg.results import Mode, Posterior, checks, supports
from bayesreg.results.inference_data import inference_data
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.replicas import Replicas
from bayesreg.results.saved_rows import Sampled
from bayesreg.sparse_draws import SparseDraws

Sites = dict[str, Floats]
# With so many rows for each column the posterior mean is so near the mode that it is a good start.
_ROWS_TO_START_AT_MEAN = 1000


def gathered(
    regression: Regression, run: Run, name: str, draws: Draws, dense: Regression
) -> Posterior:
    """Return the posterior of the regression, from the draws that engine `name` made of `dense`."""
    is_sandwich = sandwich.applies(regression)
    mixes_terms = dense.basis is not None or is_sandwich
    if mixes_terms or regression.has_baseline or regression.likelihood.predictors:
        draws = draws.dense()
    proper.check_draws(dense, draws.theta, draws.variables.get("sigma"))
    centre, draws = draws.theta.mean(axis=(0, 1)), by_term(regression, dense, draws)
    sampled, medians = default.applied(regression), at_medians(regression, draws.variables)
    info = replace(
        describe(regression, sampled=True),
        mode_at_medians=_mode_needs_medians(sampled),
        loo_bias=sandwich.loo_bias(regression, draws.theta),
        scaled_intercepts=dense.likelihood.scaled_intercepts,
        **influence(medians, draws)._asdict(),
    )
    fixed = at_medians(dense if is_sandwich else sampled, draws.variables)
    mode = mode_of(regression, fixed, info, centre, draws.surrogate)
    info.warnings.extend(draws.doubts)
    if not is_sandwich:
        info.warnings.extend(absorbed_noise.check(sampled, fixed, centre))
    draws.variables.update(_local_scales_of_terms(sampled, draws.variables))
    blocks, ratios = default.term_blocks(regression), medians.likelihood.sigma_ratios({})
    shrinkage = _shrinkage(blocks, info, draws.variables, ratios)
    attrs = {"sampler": name} | draws.attrs
    if run.seed is not None:
        attrs["seed"] = run.seed if run.seed < 2**63 else str(run.seed)  # netCDF's largest integer
    design = regression.design if isinstance(regression.design, Design) else None
    scales = reported_scales(regression, draws.variables, draws.theta.shape[:2], medians)
    info.warnings.extend(_stiff_smooths(medians, scales, draws))
    fit, latent = Sampled(regression, own_sites(regression, draws.variables)), list(draws.latent)
    variables = reported_draws(regression, draws, run.seed) | scales
    for block in regression.random:
        names = dict(zip([*block.scales, *block.partials], block.grouping.statistics, strict=True))
        latent += map(names.__getitem__, block.learned)
    info = replace(info, separation=separation.in_words(regression, info, variables["w"]))
    idata = inference_data(info, variables, draws.stats, attrs, terms_of(blocks, variables), design)
    table, parameters = regression.design, Parameters(info, idata["posterior"].dataset)
    subsample = table.at_random if isinstance(table, TallTable) else None
    if (rows := design if subsample is None else subsample) is not None:
        info.remarks.extend(parameters.remarks(rows))
        info.checks.extend(checks.of_rows(parameters, rows))
    elif getattr(table, "consistency", None) is not None:
        info.remarks.extend(table.notes)  # which explain its n
    posterior = Posterior.of(idata, info, latent, mode, shrinkage, design, name != "ep")
    if subsample is not None:
        posterior = replace(posterior, _replicas=Replicas.of(parameters, subsample))
    correlations = _correlations(regression, posterior)
    return replace(posterior, _correlations=correlations, _fits=(fit,))


def _mode_needs_medians(sampled: Regression) -> bool:
    """Return whether the mode depends on anything that is learned."""
    return (
        any(sampled.lam(block) is None for block in sampled.blocks)
        or any(getattr(block.prior, "learned_settings", ()) for block in sampled.blocks)
        or any(block.learned for block in sampled.random)
        or (bool(sampled.likelihood.learned) and not sampled.likelihood.is_quadratic)
    )


def by_term(regression: Regression, dense: Regression, draws: Draws) -> Draws:
    """Return draws of `dense` as the regression's, with any fixed parameters among them."""
    theta = dense.by_term(draws.theta)
    variables = with_fixed(regression, draws.variables, theta.shape[:2])
    if sandwich.applies(regression):
        variables |= sandwich.followers(regression, theta, draws.variables)
    return replace(draws, theta=theta, variables=variables)


def with_fixed(regression: Regression, sites: Sites, shape: tuple[int, ...]) -> Sites:
    settings = regression.likelihood.settings.items()
    return {k: np.full(shape, v) for k, v in settings if not hyper.is_learned(v)} | sites


def own_sites(regression: Regression, sites: Sites) -> Sites:
    """Return the sites that a `Sampled` keeps: the posterior has them only in the user's units."""
    names = [name for block in regression.random for name in block.learned]
    names += [] if regression.likelihood.spreads is None else ["sigma", SPREADS]
    return {name: sites[name] for name in names}


def reported(regression: Regression, theta: Floats, sites: Sites) -> Sites:
    """Return a posterior's variables, in the user's units. It overwrites theta and each u."""
    variables = _coefficients(regression, theta, sites)
    return variables | reported_scales(regression, sites, theta.shape[:2])


def reported_draws(regression: Regression, draws: Draws, seed: int | None) -> Sites:
    """Return the coefficients, the random effects and any baseline. It overwrites the draws."""
    baseline = baselines.of_draws(regression, draws, seed)
    return _coefficients(regression, draws.theta, draws.variables) | baseline


def reported_scales(
    regression: Regression, sites: Sites, shape: tuple[int, ...], medians: Regression | None = None
) -> Sites:
    """Return the scales and the family's parameters, and given the `medians` each smooth's edf."""
    likelihood = regression.likelihood
    hidden = {*likelihood.nuisance, *(x for b in regression.random for x in (b.site, *b.learned))}
    variables = {name: values for name, values in sites.items() if name not in hidden}
    if likelihood.spreads is not None:
        ratios = likelihood.sigma_ratios(sites) * regression.units.y_scale
        variables["sigma"] = sites["sigma"][..., None] * ratios
    each = [b.fixed({x: sites[x] for x in b.learned}).statistics() for b in regression.random]
    for named in [*each, smooths.degrees_of_freedom(medians, sites) if medians else {}]:
        variables |= {name: np.broadcast_to(v, shape).copy() for name, v in named.items()}
    return variables


def _coefficients(regression: Regression, theta: Any, sites: Sites) -> Sites:
    if isinstance(theta, SparseDraws):
        pairs = map(regression.to_user, theta.pieces())
        each, levels = zip(*((SparseDraws.of(w), level) for w, level in pairs), strict=True)
        w: Any = SparseDraws.joined(list(each), theta.shape[0])
        intercept = np.concatenate(levels, axis=1).reshape(*theta.shape[:2], -1)
    else:
        w, intercept = regression.to_user(theta)
    linear = {"w": w, "intercept": intercept} if regression.has_intercept else {"w": w}
    variables = {k: v if w.shape[-1] > 1 else v.reshape(v.shape[:-1]) for k, v in linear.items()}
    for block in regression.random:
        variables[block.site] = u = sites[block.site]
        if block.classes > 1:
            variables[block.site] = block.reported(u)
        elif not np.array_equal(block.to_user, np.eye(block.shape[1])):
            for chain in u:  # in place, since there may be many levels
                chain[:] = block.reported(chain)
    return variables | baselines.intercepts(regression, variables["w"], sites)


def _stiff_smooths(fixed: Regression, edf: dict[str, Any], draws: Draws) -> list[str]:
    if not fixed.recipe.smooths:
        return []
    effects = {b.site: draws.variables[b.site].mean(axis=(0, 1)) for b in fixed.random}
    return smooths.too_stiff(fixed, edf, draws.theta.mean(axis=(0, 1)), effects)


def at_medians(regression: Regression, variables: dict[str, Floats]) -> Regression:
    """Return the regression with the family's parameters and the scales at their medians."""
    noise = {*regression.likelihood.settings, SPREADS}
    names = [name for name, values in variables.items() if values.ndim == 2 or name in noise]
    medians = {name: np.median(variables[name], axis=(0, 1)) for name in names}
    return regression.given({k: v if v.ndim else float(v) for k, v in medians.items()})


def mode_of(
    regression: Regression,
    fixed: Regression,
    info: ModelInfo,
    mean: Any = None,
    surrogate: Any = None,
) -> Mode | None:
    """Return the mode of `fixed`, the regression as it is sampled and at fixed scales, if any.

    A learned scale can make a non-convex penalty so steep at 0 that the path never lets in a term
    that every draw has. So the search then starts from `mean`, the posterior mean of theta.
    """
    penalty, lam = fixed.penalty(), fixed.lam(fixed.rest)
    if penalty is None or lam is None or any(map(_has_other_penalty, fixed.blocks)):
        return None
    if surrogate:
        fit = surrogate.mode(fixed, lam, mean)
        return modes.as_mode(fit.regression, fit.problem, fit.solution, info)
    problem, start = fixed.problem(penalty), None
    is_tall = problem.X.shape[0] > _ROWS_TO_START_AT_MEAN * problem.X.shape[1]
    if mean is not None and info.mode_at_medians and not penalty.convex:
        start = local_modes.started_at(fixed, problem, mean)
    elif mean is not None and penalty.convex and is_tall and not fixed.random:
        start = fixed.solution(mean, problem)
    solution = proximal.solve(problem, lam, start)
    mode = modes.as_mode(fixed, problem, solution, info)
    if shifts := sandwich.effect_shifts(regression, fixed.by_term(fixed.theta(solution))):
        for block in fixed.random:
            mode._effects[block.grouping.name] += block.reported(shifts[block.site])
    return mode


def _has_other_penalty(block: Block) -> bool:
    """Return whether a subclass has changed the density, but kept its parent's penalty."""
    return block.prior.overrides_density("penalty") and prior_forms.penalty_fault(block) is not None


def _correlations(regression: Regression, posterior: Posterior) -> pd.DataFrame | None:
    """Return the correlations of the terms that a spike-and-slab prior most often includes."""
    if not (spiked := set(supports.spiked(posterior._draws))):
        return None
    terms = pd.Index(regression.names, dtype=str)
    inclusion = regression.units.by_column(posterior._inclusion) * terms.isin(spiked)
    most = min(int(np.count_nonzero(inclusion)), supports.MOST_CORRELATED)
    at = np.sort(np.argsort(-inclusion, kind="stable")[:most])
    X, weights = take(regression.X, at), regression.likelihood.multipliers
    weights = np.ones(X.shape[0]) if weights is None else weights[:, 0]
    gram = cross(X, X, weights, np.zeros(most), np.zeros(most))
    sizes = np.sqrt(gram.diagonal()).clip(1e-150)
    return pd.DataFrame((gram / np.outer(sizes, sizes)).clip(-1, 1), terms[at], terms[at])


def _local_scales_of_terms(sampled: Regression, variables: dict[str, Floats]) -> dict[str, Floats]:
    """Return the blocks' variables by column, without the columns that are no term's."""
    if sampled.basis is None:
        return {}
    return {
        name: variables[name][..., block.columns < sampled.basis.shape[0]]
        for block in sampled.blocks
        for name in map(block.site, ("local_scale", "group_scale", "prior_sd"))
        if name in variables
    }


def _shrinkage(
    blocks: list[Block], info: ModelInfo, variables: dict[str, Floats], ratios: Floats
) -> Floats | None:
    """Return the mean of 1 / (1 + n var(x) prior_sd^2 / sigma^2), of shape (terms, k).

    It takes each block's `prior_sd` out of the variables. A term without one has NaN. The `ratios`
    are those of each response's sigma.
    """
    every = np.full((len(info.recipe.terms), len(info.recipe.responses)), np.nan)
    for block in blocks:
        if (prior_sd := variables.pop(block.site("prior_sd"), None)) is None:
            continue
        sigma = np.broadcast_to(block.unit_of(variables.get("sigma", 1.0)), prior_sd.shape[:2])
        precision = np.sqrt(block.n) * block.column_sd / block.noise_sd
        total = np.full((block.size, len(ratios)), 1.0 * sigma.size)
        if isinstance(prior_sd, SparseDraws):
            sd = prior_sd.matrix.tocoo()
            t = np.outer(sd.data * precision[sd.col] / sigma.ravel()[sd.row], 1 / ratios) ** 2
            np.subtract.at(total, sd.col, t / (1 + t))
        else:
            total[:] = 0.0
            for index in np.ndindex(sigma.shape):
                t = np.outer(prior_sd[index] * precision / sigma[index], 1 / ratios) ** 2
                total += 1 / (1 + t)
        every[block.positions] = total / sigma.size
    return None if np.isnan(every).all() else every


def terms_of(blocks: Sequence[Block], variables: dict[str, Floats]) -> dict[str, Any]:
    """Return, for each variable of a prior, the name of its block's axis and the terms on it."""
    axes: dict[str, Any] = {}
    for block in sorted(blocks, key=lambda block: block.key != REST):
        whole = block.size == len(block.recipe.terms)
        axis = "term" if whole else block.site("penalised_term"), block.terms
        axes |= {name: axis for name in variables if name.endswith(block.site(""))}
    return axes
