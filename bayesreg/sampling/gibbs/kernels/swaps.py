"""Moves that pass an effect from a column to a correlated one.

The two terms exchange their local scales, which leaves the prior as it was, with both
coefficients integrated out. One term at a time, the effect would have to be held twice or not
at all on the way.
"""

import math

from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.sampling.gibbs.kernels.compiled import kernel
from bayesreg.sampling.gibbs.kernels.linear import add, dot
from bayesreg.sampling.gibbs.kernels.local import accepts, draw_coefficient
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)

# The log-likelihood of the pair: two scores, two precisions and the cross term.
Pair = tuple[float, float, float, float, float]


@kernel
def swap_neighbours(
    rng: Generator, prior: Hierarchy, pairs: Ints, system: System, state: State
) -> None:
    """Try each pair in which one scale matters and is much the larger, as it is after a swap."""
    w, local, columns, residual = state.w, state.local, system.columns, system.residual
    shared = shared_variance(prior.relative, state.scalars)
    rows, noise, terms = len(residual), 1 / state.scalars.sigma**2, len(local)
    typical = dot(prior.multipliers, system.squares, terms) / terms * noise * shared.noise
    matters = 1 / (shared.scale * math.sqrt(typical))
    for index in range(len(pairs)):
        j, k = pairs[index, 0], pairs[index, 1]
        larger = max(local[j], local[k])
        if larger < matters or larger < 3 * min(local[j], local[k]):
            continue
        first, second = system.squares[j] * noise, system.squares[k] * noise
        cross = dot(columns[j], columns[k], rows) * noise
        score_j = dot(columns[j], residual, rows) * noise + first * w[j] + cross * w[k]
        score_k = dot(columns[k], residual, rows) * noise + second * w[k] + cross * w[j]
        pair = (score_j, score_k, first, second, cross)
        of_j, of_k = prior.multipliers[j], prior.multipliers[k]
        v_j, v_k = variance(shared, of_j, local[k]), variance(shared, of_k, local[j])
        old_j, old_k = variance(shared, of_j, local[j]), variance(shared, of_k, local[k])
        old_fit, before = _evidence(old_j, old_k, pair)
        new_fit, after = _evidence(v_j, v_k, pair)
        if not accepts(rng, new_fit - old_fit, before, after):
            continue
        local[j], local[k] = local[k], local[j]
        w_k = draw_coefficient(rng, v_k, *_without_first(v_j, pair))
        w_j = draw_coefficient(rng, v_j, score_j - cross * w_k, first)
        add(residual, w[j] - w_j, columns[j], rows)
        add(residual, w[k] - w_k, columns[k], rows)
        w[j], w[k] = w_j, w_k


@kernel
def _without_first(v: float, pair: Pair) -> tuple[float, float]:
    """The second term's score and precision, once the first is integrated out."""
    score_j, score_k, first, second, cross = pair
    taken = cross * v / (1 + v * first)
    return score_k - taken * score_j, max(second - taken * cross, 0.0)


@kernel
def _evidence(v_j: float, v_k: float, pair: Pair) -> tuple[float, float]:
    """The pair's Bayes factor against zeros is sqrt(exp(fit) / determinant)."""
    score, precision = _without_first(v_j, pair)
    first, second = 1 + v_j * pair[2], 1 + v_k * precision
    return pair[0] ** 2 * v_j / first + score**2 * v_k / second, first * second
