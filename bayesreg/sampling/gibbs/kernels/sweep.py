"""The compiled function that Python calls for an ordinary chain."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Records
from bayesreg.compiled import entry_point, kernel
from bayesreg.sampling.gibbs.kernels.columns import add_fit
from bayesreg.sampling.gibbs.kernels.latent import NONE, draw_flat
from bayesreg.sampling.gibbs.kernels.linear import assign
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, make_moves

# Interweaving multiplies the rounding error of the residual, so this often it is computed afresh.
FRESH_RESIDUAL = 32


class Trace(NamedTuple):
    """Room for the kept draws, a row for each."""

    w: Floats
    noise: Records
    scales: Records
    local: Floats
    prior_sd: Floats


@kernel
def refresh(system: System, w: Floats) -> None:
    assign(system.residual, 1.0, system.response, len(system.residual))
    add_fit(system.residual, -1.0, system.columns, w, len(system.squares))


@kernel
def record(hierarchy: Hierarchy, state: State, trace: Trace, row: int) -> None:
    assign(trace.w[row], 1.0, state.w, len(state.w))
    trace.noise[row] = state.noise
    for b in range(len(state.scales)):
        trace.scales[row, b] = state.scales[b]
        shared, prior = shared_variance(hierarchy, state, b), hierarchy.priors[b]
        for j in range(prior.start, min(prior.stop, trace.local.shape[1])):
            trace.local[row, j] = local = state.local[j]
            trace.prior_sd[row, j] = math.sqrt(variance(shared, hierarchy.multipliers[j], local))


@entry_point(allocates=False)
def advance(rng: Generator, own: Subproblem, done: int, thin: int, trace: Trace) -> None:
    """Fill the trace with every `thin`-th sweep, after `done` earlier ones."""
    for row in range(len(trace.w)):
        for turn in range(thin):
            if own.data.augmentation == NONE and turn % FRESH_RESIDUAL == 0:
                refresh(own.system, own.state.w)
            make_moves(rng, own, 0, done + row * thin + turn)
            draw_flat(rng, own.system, own.state)
        record(own.hierarchy, own.state, trace, row)
