"""A regression in the words that its results keep."""

import numpy as np

from bayesreg import hyper
from bayesreg.errors import listing
from bayesreg.priors import Block, ScaledPrior, Uniform
from bayesreg.priors.block import REST
from bayesreg.regression import Regression
from bayesreg.regression.construction import UNPENALISED
from bayesreg.results.info import BlockInfo, ModelInfo


def describe(regression: Regression, sampled: bool = False) -> ModelInfo:
    """Unless the model is `sampled`, it is a mode's: lam then stands for the rest's scale."""
    arguments, terms, units = regression.arguments, regression.recipe.terms, regression.units
    column_sd = np.zeros(len(terms))
    column_sd[units.kept] = units.sd
    noise = regression.likelihood.hyperpriors() if sampled else {}
    factors = np.flatnonzero(~np.isin(arguments.factors, (0, 1)))
    return ModelInfo(
        regression.recipe,
        regression.family.name,
        " + ".join(dict.fromkeys(prior.name for prior in arguments.priors.values())),
        regression.likelihood.n,
        column_sd,
        [_block(block, "sigma" in arguments.settings, sampled) for block in regression.blocks],
        {name: hyper.describe(setting) for name, setting in noise.items()},
        {terms[j]: float(arguments.factors[j]) for j in factors},
        {terms[j]: int(arguments.signs[j]) for j in np.flatnonzero(arguments.signs)},
        list(regression.design.notes),
        regression.design.weight_type,
    )


def _block(block: Block, has_sigma: bool, sampled: bool) -> BlockInfo:
    prior, key = block.prior, block.key
    by_lam = key == REST and not sampled and isinstance(prior, ScaledPrior)
    settings = (prior if has_sigma and not by_lam else prior.with_values(relative=False)).settings()
    settings |= {"scale": "set by lam"} if by_lam else {}
    names = block.terms if key == UNPENALISED else [key] if isinstance(key, str) else key
    standardized = block.standardized and not isinstance(prior, Uniform)  # as its bounds are not
    words = prior.name, prior.description, prior.equation, settings, standardized, prior.selects
    return BlockInfo(REST if key == REST else listing(names), block.size, *words)
