"""The move of a learned shape of the local scales, among the values that have a table.

Given all the local scales, the shape is pinned by the many that only echo it. So those below a
threshold, about which the data say little, keep their quantile within that range, and their
coefficients follow. The others keep their prior variances. Their number ties the shape to the
global scale, so that moves too, and holds still the quantile above which so many are expected.
Neither the threshold's variance nor the number changes, so this is a slice step in the shape alone.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels.columns import add_column, inner
from bayesreg.engines.gibbs.kernels.density import (
    FIXED,
    local_log_density,
    log_density_at,
    table_quantile,
    table_share,
)
from bayesreg.engines.gibbs.kernels.linear import add, assign
from bayesreg.engines.gibbs.kernels.state import table_at, table_of, typical_share
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import slice_sampler, uniform

# With fewer terms above the threshold, the global scale stays.
_LEAST_ABOVE = 3


@routine
def update_shape(rng: Generator, own: Subproblem, b: int) -> None:
    """Each value stands for a cell of width 1, in which the shape has a uniform place."""
    hierarchy, system, state = own.hierarchy, own.system, own.state
    prior, scales, factors = hierarchy.priors[b], state.scales[b], own.subset.sd
    threshold = -math.log(typical_share(hierarchy, b, system, state)) / 2
    old, starts, shares = table_of(hierarchy, state, b), own.neighbours.starts, own.subset.stretch
    before, above = table_share(prior.local, old, threshold), 0
    for group in range(prior.group_start, prior.group_stop):
        log_x = math.log(state.local[starts[group]])
        shares[group] = table_share(prior.local, old, log_x) / before if log_x < threshold else -1
        above += log_x >= threshold
    follows = above >= _LEAST_ABOVE and prior.scale.kind != FIXED
    held = follows * (1 - above / (prior.group_stop - prior.group_start + 1))
    place = scales.node + uniform(rng)
    node = int(place + _step(rng, 2.0 * prior.nodes, (own, b, threshold, held, place)))
    if node != scales.node:  # and so the last to be tried
        factor = math.exp(_scale_step(own, b, held, node))
        scales.node, scales.scale = node, scales.scale * factor
        add(system.residual, -1.0, own.spare, len(own.spare))
        for j in range(prior.start, prior.stop):
            state.w[j] *= factors[j]
            state.local[j] *= factors[j] / factor


@kernel
def _scale_step(own: Subproblem, b: int, held: float, node: int) -> float:
    """Return that of the global scale's logarithm, if a quantile of the prior sds is `held`."""
    prior = own.hierarchy.priors[b]
    old, new = table_of(own.hierarchy, own.state, b), table_at(own.hierarchy, prior.table + node)
    return held and table_quantile(prior.local, old, held) - table_quantile(prior.local, new, held)


@slice_sampler
def _step(step: float, given: Any) -> float:
    """Return the gain in log density. It leaves the factor of each w, and the change in the fit."""
    own, b, threshold, held, place = given
    hierarchy, system, state, starts = own.hierarchy, own.system, own.state, own.neighbours.starts
    factors, change, prior, scales = own.subset.sd, own.spare, hierarchy.priors[b], state.scales[b]
    if not 0 <= place + step < prior.nodes:
        return -math.inf
    node = int(place + step)
    if node == scales.node:
        return 0.0
    row, density, shift = prior.table + node, prior.local, _scale_step(own, b, held, node)
    old, new, shares = table_of(hierarchy, state, b), table_at(hierarchy, row), own.subset.stretch
    before = table_share(density, old, threshold)
    after = table_share(density, new, threshold - shift)
    gain = hierarchy.log_masses[row] - hierarchy.log_masses[prior.table + scales.node]
    gain += log_density_at(prior.scale, scales.scale, shift)
    gain -= log_density_at(prior.scale, scales.scale, 0.0)
    below = 0
    assign(change, 0.0, system.residual, len(change))
    for group in range(prior.group_start, prior.group_stop):
        x, factor = state.local[starts[group]], 1.0
        if shares[group] >= 0:
            factor = math.exp(table_quantile(density, new, shares[group] * after) + shift) / x
            below += 1
        else:
            gain += local_log_density(density, new, math.log(x) - shift)
            gain -= local_log_density(density, old, math.log(x))
        for j in range(starts[group], starts[group + 1]):
            factors[j] = factor
            if factor != 1:
                add_column(system.columns, j, (factor - 1) * state.w[j], change)
    gain += below * math.log(after / before) if below else 0.0
    fit = inner(system.columns, change, system.residual) - inner(system.columns, change, change) / 2
    return gain + fit / state.noise.sigma**2
