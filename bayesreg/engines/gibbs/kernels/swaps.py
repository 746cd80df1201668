"""Moves of two correlated terms' local scales, with both coefficients integrated out.

A swap passes an effect from one column to the other. One term at a time, the effect would have to
be held twice or not at all on the way. A pair scale move raises or lowers both, for an effect
that lies in the difference of the two columns. A move whose draws break a sign is rejected.
"""

import math

from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels.columns import add_column, column_dot, column_product
from bayesreg.engines.gibbs.kernels.density import SPIKE, local_log_density
from bayesreg.engines.gibbs.kernels.local import draw_coefficient, exceeds
from bayesreg.engines.gibbs.kernels.state import (
    Hierarchy,
    State,
    is_bounded,
    is_within,
    shared_variance,
    table_of,
    typical_share,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.engines.gibbs.kernels.variates import WINDOW, normal, uniform

# The log-likelihood of the pair: two scores, two precisions and the cross term.
Pair = tuple[float, float, float, float, float]


@routine
def move_neighbours(rng: Generator, own: Subproblem, b: int) -> None:
    """Swap where one scale matters and is much the larger, as it still is after. Scale a few."""
    hierarchy, system, state = own.hierarchy, own.system, own.state
    w, local, columns, residual = state.w, state.local, system.columns, system.residual
    shared, prior = shared_variance(hierarchy, state, b), hierarchy.priors[b]
    pairs = own.neighbours.pairs[prior.pair_start : prior.pair_stop]
    noise = 1 / state.noise.sigma**2
    matters, scalings = 1.0, 0
    if prior.local.kind != SPIKE:
        matters = 1 / math.sqrt(typical_share(hierarchy, b, system, state))
        scalings = min((len(pairs) + 63) // 64, 16)
    back = backwards(rng, own.reversible)
    of_a, of_b = own.subset.sd, own.subset.stretch  # the two terms' scores, and then their draws
    for position in range(len(pairs) + scalings):
        turn = nth(position, 0, len(pairs) + scalings, back)
        swap = turn < len(pairs)
        index = turn if swap else int(uniform(rng) * len(pairs))
        j, k = pairs[index, 0], pairs[index, 1]
        if swap and max(local[j], local[k]) < max(matters, 3 * min(local[j], local[k])):
            continue
        new_j, new_k, tilt = local[k], local[j], hierarchy.log_odds[j] - hierarchy.log_odds[k]
        odds = math.exp(tilt * (new_j - new_k)) if tilt else 1.0
        if prior.local.kind == SPIKE:  # a sign doubles the density of a term that is in
            signs = prior.width * (int(is_bounded(hierarchy, j)) - int(is_bounded(hierarchy, k)))
            odds *= 2.0 ** (signs * (new_j - new_k))
        if not swap:
            new_j, new_k, odds = _pair_scale_move(rng, hierarchy, state, b, local[j], local[k])
        cross = column_product(columns, j, k) * noise
        first, second = system.squares[j] * noise, system.squares[k] * noise
        of_j, of_k = hierarchy.multipliers[j], hierarchy.multipliers[k]
        old_j, old_k = variance(shared, of_j, local[j]), variance(shared, of_k, local[k])
        v_j, v_k = variance(shared, of_j, new_j), variance(shared, of_k, new_k)
        gain, ratio = 0.0, 1.0
        for c in range(prior.width):
            one, other = j + c, k + c
            of_a[c] = column_dot(columns, one, residual) * noise + first * w[one] + cross * w[other]
            of_b[c] = column_dot(columns, other, residual) * noise + second * w[other]
            of_b[c] += cross * w[one]
            pair = (of_a[c], of_b[c], first, second, cross)
            old_fit, before = _evidence(old_j, old_k, pair)
            new_fit, after = _evidence(v_j, v_k, pair)
            gain, ratio = gain + new_fit - old_fit, ratio * after / before
        # Barker's rule. Metropolis would always swap exact copies, and so go round in a cycle.
        share = uniform(rng)
        if not exceeds(share / ((1 - share) * odds), gain, 1.0, ratio):
            continue
        within = True
        for c in range(prior.width):
            pair = (of_a[c], of_b[c], first, second, cross)
            of_b[c] = draw_coefficient(rng, v_k, *_without_first(v_j, pair))
            of_a[c] = draw_coefficient(rng, v_j, of_a[c] - cross * of_b[c], first)
            within &= is_within(hierarchy, j, of_a[c]) and is_within(hierarchy, k, of_b[c])
        for c in range(prior.width * within):
            add_column(columns, j + c, w[j + c] - of_a[c], residual)
            add_column(columns, k + c, w[k + c] - of_b[c], residual)
            w[j + c], w[k + c], local[j + c], local[k + c] = of_a[c], of_b[c], new_j, new_k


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
