"""Checks that a learned scale has not grown to hold one large effect, and absorbed the noise.

A Laplace or a Gaussian prior has one scale for all its terms. On wide data a large effect raises
it, and the many other terms then fit the noise. The chains converge all the same.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import option
from bayesreg.priors import Block, ScaledPrior
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.regression import Regression, estimates

# The prior gives one of its terms so large a size with a probability of about exp(-_SURPRISE).
_SURPRISE = 4.0
# With fewer terms than rows, there is no harm unless sigma is below this share of a sparse fit's.
_LEAST_RATIO = 0.75


def check(regression: Regression, fixed: Regression, mean: Floats) -> list[str]:
    """Return any warning of absorbed noise. `fixed` has sigma and the scales at their medians."""
    likelihood = regression.likelihood
    if "sigma" not in likelihood.learned or regression.random or likelihood.predictors:
        return []
    sigma = fixed.likelihood.settings["sigma"]
    for block, held in zip(regression.blocks, fixed.blocks, strict=True):
        term = block.prior.learns_scale and _beyond_the_tails(held, mean[block.columns], sigma)
        if not term:
            continue
        sparse = estimates.first_fit(regression)[1]["sigma"]
        if block.size > block.n or sigma < _LEAST_RATIO * sparse:
            heavy = option("leave prior= out", "leave --prior out")
            return [
                f"The scale of {block.prior.name} has grown to hold {term!r}, and lets the other "
                f"terms absorb the noise: sigma is {sigma:.3g}, where a sparse fit gives "
                f"{sparse:.3g}. Large effects are then shrunk, and intervals are too narrow. For "
                f"heavier tails, {heavy}, or use {option('Horseshoe()', '--prior horseshoe')}."
            ]
    return []


def _beyond_the_tails(block: Block, w: Floats, sigma: float) -> str | None:
    """Return the largest term, if its size is a surprise under a convex, separable penalty."""
    prior, cost = block.prior, block.prior.penalty(block)
    if not (isinstance(prior, ScaledPrior) and isinstance(cost, Separable)):
        return None
    largest = np.where(np.abs(w) == np.abs(w).max(), w, 0.0).reshape(block.shape)
    scale = prior.scale * (sigma if prior.relative else 1.0)
    if prior.power == 2:  # ridge shrinks even the largest term, so it is judged beside the others
        scale = np.sqrt(2 * np.mean(block.factors[:, None] * w**2))
    surprising = cost.value(largest) / scale**prior.power > np.log(w.size) + _SURPRISE
    return block.terms[np.abs(w).max(axis=1).argmax()] if surprising else None
