"""A regression in the words that its results keep."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg import hyper
from bayesreg.engines import baselines
from bayesreg.errors import listing, option
from bayesreg.formula.names import prefixed
from bayesreg.formula.syntax import quoted
from bayesreg.priors import LKJ, Block, ScaledPrior, Uniform
from bayesreg.priors.block import REST
from bayesreg.priors.curvature import Curvature
from bayesreg.regression import Regression, default
from bayesreg.regression.arguments import Arguments
from bayesreg.regression.construction import UNPENALISED
from bayesreg.regression.random_block import RandomBlock
from bayesreg.results import wording
from bayesreg.results.info import BlockInfo, ModelInfo


def describe(regression: Regression, sampled: bool = False) -> ModelInfo:
    """Unless the model is `sampled`, it is a mode's: lam then stands for the rest's scale."""
    arguments, terms, units = regression.arguments, regression.recipe.terms, regression.units
    blocks = regression.blocks
    if sampled:
        blocks = tuple(block for block in default.term_blocks(regression) if block.size)
    noise = regression.likelihood.hyperpriors() if sampled else {}
    factors = np.flatnonzero(~np.isin(arguments.factors, (0, 1)))
    return ModelInfo(
        regression.recipe,
        regression.family.name,
        _prior_name(arguments, sampled),
        regression.likelihood.n,
        units.sd,
        [_block(block, "sigma" in arguments.settings, sampled) for block in blocks],
        {name: hyper.describe(setting) for name, setting in noise.items()},
        {terms[j]: float(arguments.factors[j]) for j in factors},
        {terms[j]: int(arguments.signs[j]) for j in np.flatnonzero(arguments.signs)},
        list(regression.design.notes),
        regression.design.weight_type,
        random=[_random(block, arguments.random) for block in regression.random],
        baseline=_baseline(regression),
        held=regression.likelihood.held,
        default=_default(regression) if sampled else [],
        unshrunk=[term for block in blocks if default.is_unshrunk(block) for term in block.terms],
    )


def heading(regression: Regression) -> str:
    """Return the line that names the model that is sampled."""
    name = _prior_name(regression.arguments, True)
    return wording.heading(replace(describe(regression), prior_name=name))


def _prior_name(arguments: Arguments, sampled: bool) -> str:
    names = {
        key: prior.name
        for key, prior in arguments.priors.items()
        if not (isinstance(prior, Curvature) or key in arguments.unstated)
    }
    if sampled and arguments.named is not None:
        names[REST] = "default"
    return " + ".join(dict.fromkeys(names.values()))


def _default(regression: Regression) -> list[str]:
    """Say which terms the default prior shrinks, and how to change that."""
    named, rest, recipe = regression.arguments.named, regression.rest, regression.recipe
    if named is None or rest is None:
        return []
    weak, shrunk = rest.take(named[rest.positions]), rest.take(~named[rest.positions])
    if not shrunk.size:
        return [
            "The default prior leaves the terms almost unshrunk, since the formula names them.",
            "To shrink terms, bring them in with a `.` in the formula, or name a prior such as "
            f"{option('Horseshoe()', '--prior horseshoe')}.",
        ]
    spared = f", and leaves {listing(weak.terms, 4)} almost unshrunk" if weak.size else ""
    first = recipe.groups[shrunk.positions[0]]
    how = option(f"prior={{{first!r}: Uniform()}}", f"--prior {first}=uniform")
    if overflow := set(recipe.named).intersection(recipe.groups[j] for j in shrunk.positions):
        spared += ", since the formula names more terms than a third of the rows"
    if overflow or recipe.formula is None:
        how = f"give it a flat prior, as in {how}."
    else:
        first = quoted(first) if first in recipe.columns else first
        how = f"name it in the formula, as in {recipe.formula.partition('~')[0]}~ {first} + ."
    return [
        f"The default prior shrinks {listing(shrunk.terms, 4)} by as much as the data call for"
        f"{spared}.",
        f"To ask about the effect of a shrunk term, {how}",
    ]


def _baseline(regression: Regression) -> dict[str, list[Any]]:
    axis = regression.family.baseline_axis(regression.likelihood.given, regression.recipe)
    origin = baselines.origin(regression)
    return axis | {"origin": origin.tolist()} if origin.any() else axis


def _random(block: RandomBlock, stated: dict[str, Any]) -> BlockInfo:
    """The sds are stated in the user's units, an intercept's at the slopes' means."""
    grouping, settings = block.grouping, {}
    units = np.diag(block.to_user)
    for name, setting, unit in zip(grouping.statistics, block.scales.values(), units, strict=False):
        if isinstance(setting, hyper.HalfT):
            setting = setting._replace(scale=setting.scale * unit)
        settings[name] = hyper.describe(setting if hyper.is_learned(setting) else setting * unit)
    if grouping.clock:
        settings[grouping.statistics[-1]] = "~ uniform(-1, 1)"
    elif block.partials:
        settings["correlations"] = f"~ LKJ({stated.get(grouping.name, LKJ()).concentration:g})"
    centred = [grouping.varying[j] for j in np.flatnonzero(block.to_user[0])[1:]]
    where = f"these priors are for the levels' effects at the mean of {listing(centred)}"
    where = f"{where}, and the results are for those at 0" if centred else ""
    if not block.learned:
        settings, where = {k: f"= {v:.4g}" for k, v in block.statistics().items()}, ""
    equation = f"u[{grouping.name}] ~ Normal(0, Σ), for each level"
    if block.structure:
        K = f"rho^|s - t|, in steps of {grouping.clock}" if grouping.clock else "the given K"
        equation = f"u[{grouping.name}] ~ Normal(0, sd² K), where the levels have {K}"
        where = f"the levels have {K}"
    return BlockInfo(
        listing([grouping.name]), len(grouping.levels), "Gaussian", where, equation, settings
    )


def _block(block: Block, has_sigma: bool, sampled: bool) -> BlockInfo:
    prior, key = block.prior, block.key
    by_lam = key == REST and not sampled and isinstance(prior, ScaledPrior)
    settings = (prior if has_sigma and not by_lam else prior.with_values(relative=False)).settings()
    settings |= {"scale": "set by lam"} if by_lam else {}
    keys = [key] if isinstance(key, str) else key
    names = block.terms if key in (UNPENALISED, prefixed(block.predictor, default.NAMED)) else keys
    standardized = block.standardized and not isinstance(prior, Uniform)  # as its bounds are not
    words = prior.name, prior.description, prior.equation, settings, standardized, prior.selects
    name = f"the curvature of {key}" if isinstance(prior, Curvature) else listing(names)
    convex = getattr(prior.penalty(block), "convex", True)
    return BlockInfo(REST if key == REST else name, block.size, *words, convex)
