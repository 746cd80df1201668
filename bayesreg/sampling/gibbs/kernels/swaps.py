"""Moves of two correlated terms' local scales, with both coefficients integrated out.

A swap passes an effect from one column to the other. One term at a time, the effect would have to
be held twice or not at all on the way. A pair scale move raises or lowers both, for an effect
that lies in the difference of the two columns.
"""

import math

from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.sampling.gibbs.kernels.columns import (
    add_column,
    column_dot,
    column_product,
)
from bayesreg.sampling.gibbs.kernels.density import SPIKE, local_log_density
from bayesreg.sampling.gibbs.kernels.local import draw_coefficient, exceeds
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    shared_variance,
    table_of,
    typical_share,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.sampling.gibbs.kernels.variates import WINDOW, normal, uniform

# The log-likelihood of the pair: two scores, two precisions and the cross term.
Pair = tuple[float, float, float, float, float]


@routine
def move_neighbours(rng: Generator, own: Subproblem, b: int) -> None:
    """Swap where one scale matters and is much the larger, as it still is after. Scale a few."""
    hierarchy, system, state = own.hierarchy, own.system, own.state
    w, local, columns, residual = state.w, state.local, system.columns, system.residual
    shared, prior = shared_variance(hierarchy, state, b), hierarchy.priors[b]
    pairs, noise = (
        own.neighbours.pairs[prior.pair_start : prior.pair_stop],
        1 / state.noise.sigma**2,
    )
    matters = 1 / math.sqrt(typical_share(hierarchy, b, system, state))
    scalings = 0 if prior.local.kind == SPIKE else min((len(pairs) + 63) // 64, 16)
    back = backwards(rng, own.reversible)
    for position in range(len(pairs) + scalings):
        turn = nth(position, 0, len(pairs) + scalings, back)
        swap = turn < len(pairs)
        index = turn if swap else int(uniform(rng) * len(pairs))
        j, k = pairs[index, 0], pairs[index, 1]
        if swap and max(local[j], local[k]) < max(matters, 3 * min(local[j], local[k])):
            continue
        new_j, new_k, tilt = local[k], local[j], hierarchy.log_odds[j] - hierarchy.log_odds[k]
        odds = math.exp(tilt * (new_j - new_k)) if tilt else 1.0
        if not swap:
            new_j, new_k, odds = _pair_scale_move(rng, hierarchy, state, b, local[j], local[k])
        first, second = system.squares[j] * noise, system.squares[k] * noise
        cross = column_product(columns, j, k) * noise
        score_j = column_dot(columns, j, residual) * noise + first * w[j] + cross * w[k]
        score_k = column_dot(columns, k, residual) * noise + second * w[k] + cross * w[j]
        pair = (score_j, score_k, first, second, cross)
        of_j, of_k = hierarchy.multipliers[j], hierarchy.multipliers[k]
        old_j, old_k = variance(shared, of_j, local[j]), variance(shared, of_k, local[k])
        v_j, v_k = variance(shared, of_j, new_j), variance(shared, of_k, new_k)
        old_fit, before = _evidence(old_j, old_k, pair)
        new_fit, after = _evidence(v_j, v_k, pair)
        # Barker's rule. Metropolis would always swap exact copies, and so go round in a cycle.
        share = uniform(rng)
        if not exceeds(share / ((1 - share) * odds), new_fit - old_fit, before, after):
            continue
        local[j], local[k] = new_j, new_k
        w_k = draw_coefficient(rng, v_k, *_without_first(v_j, pair))
        w_j = draw_coefficient(rng, v_j, score_j - cross * w_k, first)
        add_column(columns, j, w[j] - w_j, residual)
        add_column(columns, k, w[k] - w_k, residual)
        w[j], w[k] = w_j, w_k


@kernel
def _pair_scale_move(
    rng: Generator, hierarchy: Hierarchy, state: State, b: int, first: float, second: float
) -> tuple[float, float, float]:
    """Return both scales times one random factor, and the ratio of their prior densities."""
    step, log_odds = WINDOW * normal(rng), 0.0
    density, table = hierarchy.priors[b].local, table_of(hierarchy, state, b)
    for log_x in (math.log(first), math.log(second)):
        log_odds += local_log_density(density, table, log_x + step)
        log_odds -= local_log_density(density, table, log_x)
    return first * math.exp(step), second * math.exp(step), math.exp(log_odds)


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
