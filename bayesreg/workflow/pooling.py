"""One posterior from fits to multiply imputed tables: the mixture of their draws.

That is the posterior with the missing values integrated out (Gelman et al., 2013, section 18.2).
Chains of different fits have different targets, so they are never checked against each other.
"""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.engines.posteriors import sample_without_warning
from bayesreg.engines.run import Run
from bayesreg.errors import ConvergenceWarning, InputError, listing, say, warn
from bayesreg.families.parameters import linked, unlinked
from bayesreg.formula import Design, Recipe
from bayesreg.formula.sharing import with_shared_terms
from bayesreg.model import Model
from bayesreg.regression import Regression, on_rows
from bayesreg.results import Posterior, diagnostics
from bayesreg.results.info import ModelInfo

_ADVISED = 10


def pool(posteriors: Iterable[Posterior] | Iterable[Model], **options: Any) -> Posterior:
    """Join the posteriors of one model, each fitted to its own imputation of the same table.

    Given models, it samples them with these `options` of `Model.sample`. Transforms such as `s(x)`
    and `center(x)` are learned once from all the tables, so posteriors that differ in those are
    sampled again. R-hat and the effective sample sizes are the worst within any one fit. The result
    has no mode, and no log-likelihood for LOO.
    """
    import xarray as xr

    fits = _fits([] if isinstance(posteriors, Posterior | Model) else list(posteriors), options)
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        _check_alike(first, fit, number)
        _check_same_terms(first._info.recipe, fit._info.recipe, number)
    draws = [_from_origin(fit._draws, fit._info, first._info) for fit in fits]
    stats = [fit.idata["sample_stats"].to_dataset() for fit in fits]
    chains = np.arange(len(fits) * draws[0].sizes["chain"])
    groups = {
        name: xr.concat(sets, "chain", data_vars="all", join="exact").assign_coords(chain=chains)
        for name, sets in (("posterior", draws), ("sample_stats", stats))
    }
    groups["posterior"].attrs.pop("seed", None)
    caveats = list(dict.fromkeys(text for fit in fits for text in fit._info.warnings))
    if (count := len(fits)) < _ADVISED:
        advice = f"{_ADVISED} or more are advised"
        caveats.append(f"With {count} imputations the intervals are rough: {advice}.")
    binary = set.intersection(*(set(fit._info.recipe.binary or ()) for fit in fits))
    recipe = first._info.recipe
    recipe = replace(recipe, binary=recipe.binary and tuple(sorted(binary)))
    info = replace(first._info, recipe=recipe, fits=len(fits), warnings=caveats)
    for name in ("standard_errors", "moves"):
        by_fit = [getattr(fit._info, name) for fit in fits]
        mean: Any = None if any(x is None for x in by_fit) else np.mean(by_fit, axis=0)
        info = replace(info, **{name: mean})
    checks = diagnostics.worst_of([fit._checks for fit in fits])
    each = [fit._shrinkage for fit in fits if fit._shrinkage is not None]
    kappa = np.mean(each, axis=0) if each else None
    sources = tuple(fit._fits[0] for fit in fits) if all(fit._fits for fit in fits) else ()
    tree = xr.DataTree.from_dict(groups)
    known = [fit._correlations for fit in fits if fit._correlations is not None]
    alike = pd.concat(known).groupby(level=0).mean() if known else None
    pooled = Posterior(tree, None, info, checks, kappa, first._replicas, alike, _fits=sources)
    if pooled.problems:
        warn(f"In at least one of the fits: {' '.join(pooled.problems)}", ConvergenceWarning)
    return pooled


def _fits(given: list[Any], options: dict[str, Any]) -> list[Posterior]:
    """Return posteriors whose transforms have learned the same, if the rows are at hand."""
    if len(given) > 1 and all(isinstance(model, Model) for model in given):
        sampler, run = options.pop("sampler", "auto"), Run.of(options)
        runs = [(replace(x, progress=run.progress), sampler) for x in run.spawn(len(given))]
        return _sampled(_shared([model._regression for model in given]), runs)
    if len(given) < 2 or any(type(fit) is not Posterior or fit._info.fits > 1 for fit in given):
        raise InputError(
            "pool takes a list of two or more posteriors from model.sample(), or of models."
        )
    if options:
        raise InputError(f"{listing(options)} is for sampling, so give pool the models.")
    regressions = [fit._fits[0].regression for fit in given if fit._fits]
    if len(regressions) < len(given) or (shared := _shared(regressions)) is regressions:
        return given
    for number, fit in enumerate(given[1:], 2):
        _check_alike(given[0], fit, number)
    say("Sampling the fits again, on terms that they share. To sample once, give pool the models.")
    return _sampled(shared, [(_run_of(fit), fit.sampler) for fit in given])


def _shared(regressions: list[Regression]) -> list[Regression]:
    """Return the very same list unless they are one model, whose terms have learned differently."""
    designs: list[Any] = [x.design for x in regressions]
    recipes = [x.recipe for x in regressions]
    is_one_model = len({(x.formula, x.terms, x.predictors) for x in recipes}) == 1
    differ = any(x.variables != recipes[0].variables for x in recipes)
    if not (is_one_model and differ and all(isinstance(x, Design) for x in designs)):
        return regressions
    pairs = zip(regressions, with_shared_terms(designs), strict=True)
    shared = [on_rows(regression, design, sampled=True) for regression, design in pairs]
    for number, regression in enumerate(shared[1:], 2):
        _check_same_terms(shared[0].recipe, regression.recipe, number)
    return shared


def _sampled(regressions: list[Regression], runs: list[tuple[Run, str]]) -> list[Posterior]:
    pairs = zip(regressions, runs, strict=True)
    fits = [sample_without_warning(regression, *run) for regression, run in pairs]
    for warning in dict.fromkeys(text for fit in fits for text in fit._info.warnings):
        warn(warning)
    return fits


def _run_of(fit: Posterior) -> Run:
    draws = fit._draws
    names = draws.attrs.keys() & {"warmup", "thin", "max_tree_depth", "seed"}
    run = Run.of({x: int(draws.attrs[x]) for x in names})
    run = replace(run, draws=draws.sizes["draw"], chains=draws.sizes["chain"])
    return replace(run, target_accept=draws.attrs.get("target_accept"))


def _check_alike(first: Posterior, other: Posterior, number: int) -> None:
    vectors = attrgetter("has_offset", "trials", "intercept")
    responses = attrgetter("responses", "labels", "outcome", "joined_by")

    def facts(fit: Posterior) -> dict[str, Any]:
        info, draws = fit._info, fit._draws
        return {
            "family": info.family_name,
            "quantile": info.held.get("quantile"),
            "robust= or cluster=": (info.recipe.robust, bool(info.recipe.cluster)),
            "responses, or the order of their levels": responses(info.recipe),
            "terms": (info.recipe.terms, info.not_estimated, len(info.recipe.variables)),
            "rows or weights": round(info.n, 6),
            "prior": [(block.name, block.prior, block.standardized) for block in info.blocks],
            "signs or penalty factors": (info.signs, info.factors),
            "offsets, trials or weights": (*map(bool, vectors(info.recipe)), info.weight_type),
            "strata": info.recipe.strata,
            "sampler": fit.sampler,
            "times of the events": info.baseline.get("time"),
            "number of chains or draws": (draws.sizes["chain"], draws.sizes["draw"]),
            "variables": {name: values.shape[2:] for name, values in draws.items()},
        }

    ours, theirs = facts(first), facts(other)
    differ = next((name for name in ours if ours[name] != theirs[name]), None)
    if differ is None and first._fits and other._fits:
        # at(lam) fixes them at estimates, which move a little from one table to the next.
        a, b = np.log(_fixed(first)), np.log(_fixed(other))
        if not np.allclose(a, b, rtol=0, atol=0.5, equal_nan=True):
            differ = "fixed scales or parameters"
    if differ:
        raise InputError(
            f"Posteriors 1 and {number} differ in their {differ}. Fit one model, with the same "
            "options, to each imputed table."
        )


def _check_same_terms(first: Recipe, other: Recipe, number: int) -> None:
    pairs = [*zip(first.variables, other.variables, strict=True)]
    pairs += zip(first.observed, other.observed, strict=False)
    if learned := [a.name for a, b in pairs if a != b]:
        raise InputError(
            f"{listing(learned)} learned other centres, knots or levels in fit {number} than in "
            "fit 1, so its coefficients do not mean the same. Give pool the models, or fits that "
            "were saved with rows=True. Each table needs the same levels, response and offset."
        )


def _fixed(fit: Posterior) -> list[float]:
    """Return the family's parameters and the priors' scales, with NaN for one that is learned."""
    regression = fit._fits[0].regression
    scales = (getattr(block.prior, "scale", None) for block in regression.blocks)
    settings = *regression.likelihood.settings.values(), *scales
    return [x if isinstance(x, float) else np.nan for x in settings]


def _from_origin(draws: Any, own: ModelInfo, common: ModelInfo) -> Any:
    """Return the draws with any baseline hazard, or sigma with a formula, at a common origin."""
    w, moved = draws["w"].values.reshape(*draws["w"].shape[:3], -1), {}
    for name in own.recipe.predictor_names:
        shift = (own.centring(w, name) - common.centring(w, name))[..., 0]
        if name:
            values = unlinked(name, linked(name, draws[name].values) + shift)
            moved[name] = draws[name].copy(data=values)
        elif shift.any():
            hazard = own.family.variables[-1]
            moved[hazard] = draws[hazard] + shift[..., None]
    return draws.assign(moved)
