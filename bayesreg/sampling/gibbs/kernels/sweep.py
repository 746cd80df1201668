"""The order of the moves, and the compiled function that Python calls."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.compiled import entry_point, inlined, kernel
from bayesreg.sampling.gibbs.kernels.density import FIXED, SPIKE
from bayesreg.sampling.gibbs.kernels.joint import EVERY_BLOCK, draw_active, draw_collapsed
from bayesreg.sampling.gibbs.kernels.latent import NONE, draw_flat, draw_precisions, reweight
from bayesreg.sampling.gibbs.kernels.linear import add_fit, assign
from bayesreg.sampling.gibbs.kernels.local import update_locals
from bayesreg.sampling.gibbs.kernels.scales import interweave, update_sigma
from bayesreg.sampling.gibbs.kernels.shapes import update_shape
from bayesreg.sampling.gibbs.kernels.spike import update_spikes
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    Neighbours,
    Observations,
    State,
    System,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subset import Subset
from bayesreg.sampling.gibbs.kernels.swaps import move_neighbours

FOCUS_SWEEPS = 8
# Interweaving multiplies the rounding error of the residual, so this often it is computed afresh.
_FRESH_RESIDUAL = 32


class Schedule(NamedTuple):
    """Which moves a sweep makes, where they apply.

    Every `whole`-th one draws all of w, unless that is 0. The local scales and the global one take
    `rounds` turns each.
    """

    locals: bool
    spikes: bool
    swaps: bool
    interweave: bool
    sigma: bool
    active: bool
    whole: int
    rounds: int = 1


class Subproblem(NamedTuple):
    """A regression and a chain's place in it: the whole problem, or its focus."""

    data: Observations
    hierarchy: Hierarchy
    neighbours: Neighbours
    system: System
    state: State
    schedule: Schedule


class Trace(NamedTuple):
    """Room for the kept draws, a row for each."""

    w: Floats
    noise: Records
    scales: Records
    local: Floats
    prior_sd: Floats


@inlined
def make_moves(
    rng: Generator, subproblem: Subproblem, subset: Subset, spare: Floats, index: int
) -> None:
    """Make the moves of sweep number `index` on the system as it stands."""
    _, hierarchy, neighbours, system, state, schedule = subproblem
    priors, whole = hierarchy.priors, schedule.whole > 0 and index % schedule.whole == 0
    # Between whole draws, a block that is not shrunk is drawn given the others.
    for b in range(EVERY_BLOCK, 0 if whole else len(priors)):
        if whole or (schedule.active and b != EVERY_BLOCK and not priors[b].shrunk):
            draw_collapsed(rng, hierarchy, system, state, subset, b)
    if schedule.active and not whole:
        draw_active(rng, hierarchy, system, state, subset)
    for turn in range(schedule.rounds):
        for b in range(len(priors)):
            prior = priors[b]
            if prior.local.kind == SPIKE:
                if schedule.spikes and turn == 0 and prior.start < prior.stop:
                    update_spikes(rng, hierarchy, b, neighbours.starts, system, state, subset)
            elif schedule.locals and prior.local.kind != FIXED:
                update_locals(rng, hierarchy, b, neighbours.starts, system, state, subset)
            if schedule.locals and prior.nodes > 1:
                update_shape(
                    rng, hierarchy, b, neighbours.starts, system, state, (subset.sd, spare)
                )
            if schedule.swaps and turn == 0 and prior.pair_start < prior.pair_stop:
                pairs = neighbours.pairs[prior.pair_start : prior.pair_stop]
                move_neighbours(rng, hierarchy, b, pairs, system, state)
            if schedule.interweave and prior.shrunk and prior.scale.kind != FIXED:
                interweave(rng, hierarchy, b, system, state, subset, spare)
    if schedule.sigma:
        update_sigma(rng, hierarchy, system, state)
    draw_flat(rng, system, state)


@kernel
def _enter(full: Subproblem, focus: Subproblem, members: Ints) -> None:
    """Pose the regression on the focus, with the other terms' fit as a known part of the mean."""
    w, inner = full.state.w, focus.state
    for i, j in enumerate(members):
        inner.w[i] = w[j]
    for i in range(len(inner.local)):
        inner.local[i] = full.state.local[members[i]]
    if full.data.augmentation == NONE:
        response = focus.system.columns[-1]
        assign(response, 1.0, full.system.residual, len(response))
        add_fit(response, 1.0, focus.system.columns, inner.w, len(focus.system.squares))
        return
    offset = focus.data.offset
    assign(offset, 1.0, full.data.offset, len(offset))
    add_fit(offset, 1.0, full.data.columns, w, len(w))
    add_fit(offset, -1.0, focus.data.columns, inner.w, len(inner.w))


@kernel
def _leave(state: State, inner: State, members: Ints) -> None:
    for i, j in enumerate(members):
        state.w[j] = inner.w[i]
    for i in range(len(inner.local)):
        state.local[members[i]] = inner.local[i]


@kernel
def _refresh(system: System, w: Floats) -> None:
    assign(system.residual, 1.0, system.columns[-1], len(system.residual))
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
def advance(
    rng: Generator,
    full: Subproblem,
    focus: Subproblem,
    members: Ints,
    subset: Subset,
    spare: Floats,
    done: int,
    thin: int,
    trace: Trace,
) -> None:
    """Fill the trace with every `thin`-th sweep, after `done` earlier ones.

    If the focus has any `members`, its own sweeps come before each full one. The two share
    their residual, sigma and global scales.
    """
    inner = FOCUS_SWEEPS if len(members) else 0
    for row in range(len(trace.w)):
        first = done + row * thin
        for index in range(first, first + thin):
            if full.data.augmentation == NONE and (index - first) % _FRESH_RESIDUAL == 0:
                _refresh(full.system, full.state.w)
            for step in range(inner + 1):
                if inner and step == 0:
                    _enter(full, focus, members)
                if inner and step == inner:
                    _leave(full.state, focus.state, members)
                own = focus if step < inner else full
                if own.data.augmentation != NONE:
                    draw_precisions(rng, own.data, own.hierarchy, own.system, own.state, spare)
                    reweight(own.data.columns, spare, own.system)
                make_moves(rng, own, subset, spare, index)
        record(full.hierarchy, full.state, trace, row)
