"""Moves of the scales that multiply the local scales of a whole group of terms.

To every other move they are part of the terms' multipliers. Each moves with its coefficients
integrated out, and then against its terms' local scales, and all of them against the global scale.
The last two keep every prior variance, so only the scales' own priors decide them.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels import subset as subsets
from bayesreg.engines.gibbs.kernels.density import FIXED, local_log_density, log_density_at
from bayesreg.engines.gibbs.kernels.local import move_given_w, move_integrated
from bayesreg.engines.gibbs.kernels.state import (
    State,
    is_bounded,
    shared_variance,
    table_of,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.engines.gibbs.kernels.variates import WINDOW, slice_sampler


@routine
def update_group_scales(rng: Generator, own: Subproblem, b: int) -> None:
    (members, starts), prior = own.hierarchy.scaled_groups, own.hierarchy.priors[b]
    first, stop, back = prior.scaled_start, prior.scaled_stop, backwards(rng, own.reversible)
    for k in range(2 * first, 2 * stop + 1):
        turn = nth(k, 2 * first, 2 * stop + 1, back)
        if turn < 2 * stop:
            terms = members[starts[turn // 2] : starts[turn // 2 + 1]]
            step = _against_locals(rng, own, b, terms) if turn % 2 else _alone(rng, own, b, terms)
            _multiply(own.state, terms, step)
        elif prior.scale.kind != FIXED:
            given = prior, own.state, b, members, starts[first:stop]
            step = _against_scale(rng, WINDOW, given)
            own.state.scales[b].scale *= math.exp(-step)
            _multiply(own.state, members[starts[first] : starts[stop]], step)


@kernel
def _multiply(state: State, terms: Ints, step: float) -> None:
    for j in terms:
        state.grouped[0, j] *= math.exp(step)
        state.grouped[1, j] *= math.exp(2 * step)


@kernel
def _alone(rng: Generator, own: Subproblem, b: int, terms: Ints) -> float:
    hierarchy, state, subset = own.hierarchy, own.state, own.subset
    shared, squares, has_bound = shared_variance(hierarchy, state, b), 0.0, False
    for i, j in enumerate(terms):
        v = variance(shared, hierarchy.multipliers[j], state.local[j])
        subset.members[i], subset.sd[i] = j, math.sqrt(v) / state.noise.sigma
        squares, has_bound = squares + state.w[j] ** 2 / v, has_bound or is_bounded(hierarchy, j)
    density, table = hierarchy.priors[b].group_scale, table_of(hierarchy, state, b)
    scale, noise, size = state.grouped[0, terms[0]], 1 / state.noise.sigma**2, len(terms)
    if has_bound:
        return move_given_w(rng, 6.0, (density, table, scale, squares, -size))
    subsets.form_gram(subset, own.system, state.w, size, size)
    step = move_integrated(rng, 6.0, (density, table, scale, subset, own.system.columns, noise, 0))
    subsets.evaluate(subset, own.system.columns, math.exp(2 * step))
    subsets.draw(rng, subset, own.system, state.w, state.noise.sigma)
    return step


@kernel
def _against_locals(rng: Generator, own: Subproblem, b: int, terms: Ints) -> float:
    given = own.hierarchy.priors[b], table_of(own.hierarchy, own.state, b), own.state, terms
    step = _of_locals(rng, WINDOW, given)
    for j in terms:
        own.state.local[j] *= math.exp(-step)
    return step


@slice_sampler
def _of_locals(step: float, given: Any) -> float:
    prior, table, state, terms = given
    total = log_density_at(prior.group_scale, state.grouped[0, terms[0]], step)
    for j in terms[:: prior.width]:
        total += local_log_density(prior.local, table, math.log(state.local[j]) - step)
    return total


@slice_sampler
def _against_scale(step: float, given: Any) -> float:
    prior, state, b, members, starts = given
    total = log_density_at(prior.scale, state.scales[b].scale, -step)
    for start in starts:
        total += log_density_at(prior.group_scale, state.grouped[0, members[start]], step)
    return total
