"""A logistic coefficient that nearly separates the few rows of its sparse column.

Latent precisions pin such a coefficient, although the likelihood is almost flat as it grows. So it
also takes Metropolis steps in its logarithm, on the likelihood itself. A step that would leave the
large coefficients is rejected, so choosing those by their size keeps the move reversible.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import instead_of, kernel
from bayesreg.engines.gibbs.kernels.columns import Sparse
from bayesreg.engines.gibbs.kernels.linear import dot
from bayesreg.engines.gibbs.kernels.state import is_within, shared_variance, variance
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import exponential, normal, uniform
from bayesreg.families.base import LOGISTIC_VARIANCE

_STEPS, _MOST_ROWS = 6, 2000


@kernel
def logistic_loss(y: float, eta: float) -> float:
    return max(eta, 0.0) - y * eta + math.log(1 + math.exp(-abs(eta)))


def _not_for_dense(columns: Any, rng: Generator, own: Subproblem, spread: Any) -> None:
    """A step would read every row, and so many rows seldom leave a coefficient that free."""


@instead_of(_not_for_dense, Sparse)
def move_large_terms(columns: Sparse, rng: Generator, own: Subproblem, spread: Any) -> None:
    """The residual holds the fit. `spread` has the total weight, and the mean and v of eta."""
    hierarchy, state, (total, mean, v) = own.hierarchy, own.state, spread
    for b in range(len(hierarchy.priors)):
        shared = shared_variance(hierarchy, state, np.int64(b))
        for j in range(hierarchy.priors[b].start, hierarchy.priors[b].stop):
            start, count = columns.starts[j], columns.starts[j + 1] - columns.starts[j]
            size = dot(columns.original[start:], columns.original[start:], count) / max(count, 1)
            for _ in range(_STEPS if size * state.w[j] ** 2 > 1 and count < _MOST_ROWS else 0):
                w, step = state.w[j], normal(rng) * math.exp(-2 * uniform(rng))
                new = w * math.exp(step)
                if size * new**2 <= 1 or not is_within(hierarchy, j, new):
                    continue
                gain, sums, squares = _change(columns, own, j, new - w, mean)
                wider = v + (squares / total - (sums / total) ** 2) / LOGISTIC_VARIANCE
                gain -= own.data.scaled_intercepts / 2 * math.log((1 + wider) / (1 + v))
                prior = variance(shared, hierarchy.multipliers[j], state.local[j])
                if gain + step + (w**2 - new**2) / (2 * prior) > -exponential(rng):
                    state.w[j], mean, v = new, mean + sums / total, wider
                    _add(columns, j, new - w, own.system.residual)


@kernel
def _change(columns: Sparse, own: Subproblem, j: int, times: float, mean: float) -> Any:
    """Return those in the log-likelihood, and in the sums of eta less its mean and its square."""
    data, gain, sums, squares = own.data, 0.0, 0.0, 0.0
    for at in range(columns.starts[j], columns.starts[j + 1]):
        i, move = columns.rows[at], times * columns.original[at]
        eta, y = data.offset[i] + own.system.residual[i], data.columns[-1, i]
        gain += data.weights[i] * (logistic_loss(y, eta) - logistic_loss(y, eta + move))
        sums += data.weights[i] * move
        squares += data.weights[i] * move * (2 * (eta - mean) + move)
    return gain, sums, squares


@kernel
def _add(columns: Sparse, j: int, times: float, fit: Floats) -> None:
    for at in range(columns.starts[j], columns.starts[j + 1]):
        fit[columns.rows[at]] += times * columns.original[at]
