"""What the data alone say about each coefficient, and how far its prior has moved it from that.

On average over the posterior, the likelihood's score g balances the prior's pull. With H for the
likelihood's curvature, lifting the prior of one group of terms would move them by about H^-1 g.
The other terms are held still, so among correlated terms the true move is larger.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.engines.run import Draws
from bayesreg.priors.curvature import Curvature
from bayesreg.proximal.columns import cross, square_sums, take
from bayesreg.regression import Regression

# The score is averaged over so many draws, which leaves an error of a tenth of a standard error.
_DRAWS, _FEW_DRAWS = 100, 10
# With so many rows for each column the score is so nearly linear that a few draws serve.
_ROWS_FOR_FEW_DRAWS = 2000
_LARGEST_GROUP = 200


class Influence(NamedTuple):
    """Both have the shape (terms, k), in the user's units. A term that is not estimated has 0."""

    standard_errors: Floats  # given the other terms
    moves: Floats


def influence(fixed: Regression, draws: Draws) -> Influence:
    """`fixed` has the family's parameters at their medians."""
    X, units, (score, curvature) = fixed.X, fixed.units, _averages(fixed, draws)
    groups = units.by_column(pd.factorize(np.array(fixed.recipe.groups, dtype=object))[0] + 1)
    for block in (b for b in fixed.blocks if isinstance(b.prior, Curvature)):
        groups[block.columns] = 0  # a smooth's penalty is part of what is asked for
    is_centred = fixed.likelihood.is_quadratic  # at the curvature, which is then the weights
    sizes = np.bincount(groups[groups > 0])
    errors, moves = np.zeros((2, *fixed.shape))
    rows = np.arange(len(score)) // len(fixed.likelihood.y)
    predictors = units.by_column(fixed.recipe.predictor_of)
    for k, j in np.ndindex(score.shape[1], 1 + len(fixed.likelihood.predictors)):
        h, own_score = curvature[:, k] * (rows == j), score[:, k] * (rows == j)
        means = X.T @ h / h.sum() * (j > 0 or (units.first and not is_centred))
        g = X.T @ own_score - means * own_score.sum()
        if draws.surrogate:  # these rows are a subsample, whose score is mostly noise
            g = draws.surrogate.expansion.slope(draws.theta.mean(axis=(0, 1)))[:, k]
        precision = square_sums(X, h, means)
        variance = np.divide(1, precision, np.zeros(len(g)), where=precision > 0)
        step = variance * g * (groups > 0)
        for group in np.flatnonzero((sizes > 1) & (sizes <= _LARGEST_GROUP)):
            own = take(X, at := np.flatnonzero(groups == group))
            step[at] = np.linalg.lstsq(cross(own, own, h, means[at], means[at]), g[at], 1e-8)[0]
        errors[:, k] += variance**0.5 * (predictors == j)
        moves[:, k] -= step * (predictors == j)
    # Of k classes' coefficients, only the part that they do not share is moved or measured.
    share = fixed.likelihood.free_columns / score.shape[1]
    unit = share * units.y_scale / units.scale[:, None]
    errors, moves = units.by_root(errors**2, np, np.square) ** 0.5, units.by_root(moves)
    return Influence(units.by_term(errors) * unit, units.by_term(moves) * unit)


def _averages(fixed: Regression, draws: Draws) -> Floats:
    """Return each row's score and curvature. In a quadratic family the mean draw serves."""
    likelihood = fixed.likelihood
    values = {"theta": draws.theta} | {b.site: draws.variables[b.site] for b in fixed.random}
    count = draws.theta.shape[0] * draws.theta.shape[1]
    is_plain = isinstance(fixed.X, np.ndarray) and not fixed.random
    takes_few = is_plain and fixed.X.shape[0] > _ROWS_FOR_FEW_DRAWS * fixed.shape[0]
    step = -(-count // (_FEW_DRAWS if takes_few else _DRAWS))
    chosen = np.unravel_index(np.arange(0, count, step), draws.theta.shape[:2])
    points = [{name: v[at] for name, v in values.items()} for at in zip(*chosen, strict=True)]
    if takes_few:  # they must then have the mean of all the draws
        shift = draws.theta.mean(axis=(0, 1)) - np.mean([x["theta"] for x in points], axis=0)
        points = [{"theta": x["theta"] + shift} for x in points]
    if likelihood.is_quadratic:
        points = [{name: v.mean(axis=(0, 1)) for name, v in values.items()}]
    total = np.zeros((2, *likelihood.shape))
    for point in points:
        eta = fixed.eta(point["theta"], point)
        total[0] += likelihood.score(eta, likelihood.settings)
        total[1] += likelihood.curvature(eta, likelihood.settings) + 1e-300
    return total / len(points)
