"""The one compiled function that Python calls. It is compiled for the parts that a chain has."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Records
from bayesreg.compiled import entry_point, kernel
from bayesreg.engines.gibbs.kernels import corrected, mixed
from bayesreg.engines.gibbs.kernels.latent import draw_flat, refresh
from bayesreg.engines.gibbs.kernels.linear import assign
from bayesreg.engines.gibbs.kernels.state import Hierarchy, State, shared_variance, variance
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, make_moves

# The residual is computed afresh after about so many moves, or for sparse columns in every sweep.
_FRESH_RESIDUAL = 200


class Trace(NamedTuple):
    """Room for the kept draws, a row for each."""

    w: Floats
    noise: Records
    scales: Records
    parameters: Floats
    local: Floats
    prior_sd: Floats
    group_scale: Floats


@entry_point(allocates=False)
def advance(
    rng: Generator,
    own: Subproblem,
    effects: Any,
    exact: Any,
    when: tuple[int, int],
    trace: Trace,
) -> None:
    """After so many sweeps, fill the trace with every so-manyth.

    Either part may be None: the random `effects`, their room and their trace, which has a spare
    last row; and the `exact` likelihood that corrects a sweep.
    """
    done, thin = when
    period = 1 if own.subset.by_term.size else 1 + _FRESH_RESIDUAL // max(len(own.steps), 6)
    if exact is not None:
        corrected.begin(own, effects, exact)
    for row in range(len(trace.w)):
        for index in range(done + row * thin, done + (row + 1) * thin):
            is_due = (index - done) % period == 0
            if exact is not None:
                corrected.propose(rng, own, effects, exact)
            elif is_due and not own.data.augmented and effects is None:
                refresh(own.system, own.state.w)
            if effects is not None:
                if is_due or own.data.augmented or exact is not None:
                    mixed.refresh(rng, own, effects[0], effects[1])
                if index == done or own.data.augmented:
                    mixed.sum_columns(own, effects[0], effects[1])
                mixed.sweep(rng, own, effects[0], effects[1], index)
            else:
                make_moves(rng, own, np.int64(0), index)
                draw_flat(rng, own.system, own.state)
            if exact is not None:
                corrected.judge(rng, own, effects, exact, index)
        _record(own.hierarchy, own.state, trace, row)
        if effects is not None:
            mixed.keep(effects[0], effects[2], row, np.bool_(False))


@kernel
def _record(hierarchy: Hierarchy, state: State, trace: Trace, row: int) -> None:
    assign(trace.w[row], 1.0, state.w, len(state.w))
    assign(trace.parameters[row], 1.0, state.parameters, len(state.parameters))
    assign(trace.group_scale[row], 1.0, state.grouped[0], trace.group_scale.shape[1])
    trace.noise[row] = state.noise
    for b in range(len(state.scales)):
        trace.scales[row, b] = state.scales[b]
        shared, prior = shared_variance(hierarchy, state, b), hierarchy.priors[b]
        for j in range(prior.start, min(prior.stop, trace.local.shape[1])):
            trace.local[row, j] = local = state.local[j]
            v = variance(shared, hierarchy.multipliers[j], local) if local else 0.0
            trace.prior_sd[row, j] = math.sqrt(v)
