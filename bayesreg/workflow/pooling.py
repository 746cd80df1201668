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

from bayesreg.errors import ConvergenceWarning, InputError, listing, warn
from bayesreg.results import Posterior, diagnostics
from bayesreg.results.info import ModelInfo

_ADVISED = 10


def pool(posteriors: Iterable[Posterior]) -> Posterior:
    """Join posteriors of one model, each fitted to its own imputation of the same table.

    R-hat and the effective sample sizes are the worst within any one fit. The result has no mode,
    and no log-likelihood for LOO.
    """
    import xarray as xr

    fits = [] if isinstance(posteriors, Posterior) else list(posteriors)
    if len(fits) < 2 or any(type(fit) is not Posterior or fit._info.fits > 1 for fit in fits):
        raise InputError("pool takes a list of two or more posteriors, each from model.sample().")
    first = fits[0]
    for number, fit in enumerate(fits[1:], 2):
        _check_alike(first, fit, number)
    draws = [_from_origin(fit._draws, fit._info, first._info) for fit in fits]
    stats = [fit.idata["sample_stats"].to_dataset() for fit in fits]
    chains = np.arange(len(fits) * draws[0].sizes["chain"])
    groups = {
        name: xr.concat(sets, "chain", data_vars="all", join="exact").assign_coords(chain=chains)
        for name, sets in (("posterior", draws), ("sample_stats", stats))
    }
    groups["posterior"].attrs.pop("seed", None)
    caveats = [text for fit in fits for text in fit._info.warnings]
    few = f"With {len(fits)} imputations the intervals are rough: {_ADVISED} or more are advised."
    caveats = list(dict.fromkeys(caveats)) + [few] * (len(fits) < _ADVISED)
    binary = set.intersection(*(set(fit._info.recipe.binary or ()) for fit in fits))
    recipe = first._info.recipe
    recipe = replace(recipe, binary=recipe.binary and tuple(sorted(binary)))
    info = replace(first._info, recipe=recipe, fits=len(fits), warnings=caveats)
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


def _check_alike(first: Posterior, other: Posterior, number: int) -> None:
    vectors = attrgetter("has_offset", "trials", "intercept")
    responses = attrgetter("responses", "labels", "outcome", "joined_by")

    def facts(fit: Posterior) -> dict[str, Any]:
        info, draws = fit._info, fit._draws
        return {
            "family": info.family_name,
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
        a, b = _fixed(first), _fixed(other)
        differ = (
            None
            if np.allclose(np.log(a), np.log(b), 0, 0.5, True)
            else "fixed scales or parameters"
        )
    if differ:
        raise InputError(
            f"Posteriors 1 and {number} differ in their {differ}. Fit one model, with the same "
            "options, to each imputed table."
        )
    pairs = zip(first._info.recipe.variables, other._info.recipe.variables, strict=True)
    if learned := [a.name for a, b in pairs if a != b]:
        raise InputError(
            f"{listing(learned)} learned other centres, knots or levels in fit {number} than in "
            "fit 1, so its coefficients do not mean the same. Write in the numbers, as in "
            "I(x - 50), or a spline with knots=, lower_bound= and upper_bound=."
        )


def _fixed(fit: Posterior) -> list[float]:
    """Return the family's parameters and the priors' scales, with NaN for one that is learned."""
    regression = fit._fits[0].regression
    scales = (getattr(block.prior, "scale", None) for block in regression.blocks)
    settings = *regression.likelihood.settings.values(), *scales
    return [x if isinstance(x, float) else np.nan for x in settings]


def _from_origin(draws: Any, own: ModelInfo, common: ModelInfo) -> Any:
    """Return the draws with any baseline hazard moved to the common origin of the terms."""
    if own.baseline == common.baseline:
        return draws
    w, name = draws["w"].values[..., None], own.family.variables[-1]
    return draws.assign({name: draws[name] + own.centring(w) - common.centring(w)})
