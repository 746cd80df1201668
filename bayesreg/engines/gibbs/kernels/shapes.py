"""The move of a learned shape of the local scales, among the values that have a table.

Given all the local scales, the shape is pinned by the many that only echo it. So those below a
threshold, about which the data say little, keep their quantile within that range, and their
coefficients follow. The threshold depends on nothing that moves, so this is a slice step in
the shape alone. The data may say much or little about it, and a slice needs no tuning for that.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import routine
from bayesreg.engines.gibbs.kernels.columns import add_column, inner
from bayesreg.engines.gibbs.kernels.density import (
    local_log_density,
    table_quantile,
    table_share,
)
from bayesreg.engines.gibbs.kernels.linear import add, assign
from bayesreg.engines.gibbs.kernels.state import table_at, table_of, typical_share
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import slice_sampler, uniform


@routine
def update_shape(rng: Generator, own: Subproblem, b: int) -> None:
    """Each value stands for a cell of width 1, in which the shape has a uniform place."""
    hierarchy, system, state = own.hierarchy, own.system, own.state
    prior, scales, factors = hierarchy.priors[b], state.scales[b], own.subset.sd
    threshold = -math.log(typical_share(hierarchy, b, system, state)) / 2
    place = scales.node + uniform(rng)
    node = int(place + _step(rng, 2.0 * prior.nodes, (own, b, threshold, place)))
    if node != scales.node:  # and so the last to be tried
        scales.node = node
        add(system.residual, -1.0, own.spare, len(own.spare))
        for j in range(prior.start, prior.stop):
            state.w[j] *= factors[j]
            state.local[j] *= factors[j]


@slice_sampler
def _step(step: float, given: Any) -> float:
    """Return the gain in log density. It leaves each term's factor, and the change in the fit."""
    own, b, threshold, place = given
    hierarchy, system, state, starts = own.hierarchy, own.system, own.state, own.neighbours.starts
    factors, change, prior, scales = own.subset.sd, own.spare, hierarchy.priors[b], state.scales[b]
    if not 0 <= place + step < prior.nodes:
        return -math.inf
    node = int(place + step)
    if node == scales.node:
        return 0.0
    row, density = prior.table + node, prior.local
    old, new = table_of(hierarchy, state, b), table_at(hierarchy, row)
    before, after = table_share(density, old, threshold), table_share(density, new, threshold)
    gain = hierarchy.log_masses[row] - hierarchy.log_masses[prior.table + scales.node]
    below = 0
    assign(change, 0.0, system.residual, len(change))
    for group in range(prior.group_start, prior.group_stop):
        log_x, factor = math.log(state.local[starts[group]]), 1.0
        if log_x < threshold:
            share = table_share(density, old, log_x) * after / before
            factor, below = math.exp(table_quantile(density, new, share) - log_x), below + 1
        else:
            gain += local_log_density(density, new, log_x) - local_log_density(density, old, log_x)
        for j in range(starts[group], starts[group + 1]):
            factors[j] = factor
            if factor != 1:
                add_column(system.columns, j, (factor - 1) * state.w[j], change)
    gain += below * math.log(after / before) if below else 0.0
    fit = inner(system.columns, change, system.residual) - inner(system.columns, change, change) / 2
    return gain + fit / state.noise.sigma**2
