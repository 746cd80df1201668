"""The move of a learned shape of the local scales, among the values that have a table.

Given all the local scales, the shape is pinned by the many that only echo it. So those below a
threshold, about which the data say little, keep their quantile within that range, and their
coefficients follow. The threshold depends on nothing that moves, so this is a Metropolis step.
"""

import math

from numpy.random import Generator

from bayesreg.compiled import routine
from bayesreg.sampling.gibbs.kernels.columns import (
    add_column,
    inner,
)
from bayesreg.sampling.gibbs.kernels.density import (
    DensityTable,
    local_log_density,
    table_quantile,
    table_share,
)
from bayesreg.sampling.gibbs.kernels.linear import add, assign
from bayesreg.sampling.gibbs.kernels.state import table_of, typical_share
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem
from bayesreg.sampling.gibbs.kernels.variates import exponential, uniform

_LONGEST_STEP = 6


@routine
def update_shape(rng: Generator, own: Subproblem, b: int) -> None:
    """Propose a neighbouring value."""
    hierarchy, system, state, starts = own.hierarchy, own.system, own.state, own.neighbours.starts
    factors, change, prior, scales = own.subset.sd, own.spare, hierarchy.priors[b], state.scales[b]
    step = 1 + int(_LONGEST_STEP * uniform(rng) ** 2)
    node = scales.node + (step if uniform(rng) < 0.5 else -step)
    if not 0 <= node < prior.nodes:
        return
    row, density, rows = prior.table + node, prior.local, len(change)
    old = table_of(hierarchy, state, b)
    new = DensityTable(hierarchy.tables[row, 0], hierarchy.tables[row, 1])
    threshold = -math.log(typical_share(hierarchy, b, system, state)) / 2
    before, after = table_share(density, old, threshold), table_share(density, new, threshold)
    gain = hierarchy.log_masses[row] - hierarchy.log_masses[prior.table + scales.node]
    assign(change, 0.0, system.residual, rows)
    for group in range(prior.group_start, prior.group_stop):
        log_x, factor = math.log(state.local[starts[group]]), 1.0
        if log_x < threshold:
            share = table_share(density, old, log_x) * after / before
            factor = math.exp(table_quantile(density, new, share) - log_x)
            gain += math.log(after / before)
        else:
            gain += local_log_density(density, new, log_x) - local_log_density(density, old, log_x)
        for j in range(starts[group], starts[group + 1]):
            factors[j] = factor
            add_column(system.columns, j, (factor - 1) * state.w[j], change)
    fit = inner(system.columns, change, system.residual) - inner(system.columns, change, change) / 2
    if gain + fit / state.noise.sigma**2 > -exponential(rng):
        scales.node = node
        add(system.residual, -1.0, change, rows)
        for j in range(prior.start, prior.stop):
            state.w[j] *= factors[j]
            state.local[j] *= factors[j]
