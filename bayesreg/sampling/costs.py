"""Which engine is likely to finish sooner, where both apply.

Times are rough nanoseconds of one core for a default run. Only their ratio counts.
"""

import numpy as np
from scipy.special import logit

from bayesreg.families.augmentation import Augmentation
from bayesreg.regression import Regression
from bayesreg.sampling.gibbs.surrogate import normal_surrogate
from bayesreg.sampling.gibbs.workspace import size_ratio

_COMPILATION = 8e9
_GIBBS_DRAWS, _NUTS_DRAWS = 5000, 8000
# Leapfrog steps for each draw: with a single scale, and with one for each term.
_FEW_STEPS, _MANY_STEPS = 15, 250


def nuts_is_quicker(dense: Regression) -> bool:
    """Only Polya-Gamma sweeps can lose. Their steps are short where a row has few events."""
    kind, (rows, columns) = dense.family.augmentation, dense.X.shape
    if kind in (Augmentation.NONE, Augmentation.GAMMA) or normal_surrogate(dense) is not None:
        return False
    if dense.random:
        return kind != Augmentation.POLYA_GAMMA
    mixtures = [block.prior.mixture(block) for block in dense.blocks]
    sparse = any(mixture is not None and mixture.sparse for mixture in mixtures)
    small, per_row = min(rows, columns), 200 if kind == Augmentation.POLYA_GAMMA else 600
    sweep = 2e4 + rows * (per_row + columns * (2 + (not sparse) * small / 20))
    gradient = 1e4 + rows * (30 + 0.6 * columns)
    gibbs = _GIBBS_DRAWS * (4 if sparse else 1) * sweep / _step_length(dense)
    return gibbs > _COMPILATION + _NUTS_DRAWS * (_MANY_STEPS if sparse else _FEW_STEPS) * gradient


def _step_length(dense: Regression) -> float:
    """Return a row's information over its mean precision, in the fit with no terms."""
    likelihood, family = dense.likelihood, dense.family
    weights = None if likelihood.weights is None else likelihood.weights[:, 0]
    mean = float(family.smoothed(np.average(likelihood.y, 0, weights), likelihood.n)[0])
    if family.augmentation == Augmentation.POISSON:
        mean /= mean + max(size_ratio(dense) * mean, 1)
    elif family.augmentation == Augmentation.NEGATIVE_BINOMIAL:
        size = 1 / likelihood.first_guess()["dispersion"]
        mean = min(mean, size_ratio(dense) * (1 + size))
        mean /= mean + size
    log_odds = max(abs(float(logit(mean))), 1e-3)
    return float(mean * (1 - mean) * 2 * log_odds / np.tanh(log_odds / 2))
