"""The order of the moves, and the one compiled function that Python calls."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import entry_point, inlined, kernel
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.joint import draw_active, draw_whole
from bayesreg.sampling.gibbs.kernels.latent import NONE, augment, draw_flat
from bayesreg.sampling.gibbs.kernels.linear import add_fit, assign
from bayesreg.sampling.gibbs.kernels.local import update_intercept, update_locals
from bayesreg.sampling.gibbs.kernels.scales import interweave, update_sigma
from bayesreg.sampling.gibbs.kernels.spike import update_spikes
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    Neighbours,
    Rows,
    Scalars,
    State,
    System,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.swaps import move_neighbours

FOCUS_SWEEPS = 8
# Interweaving multiplies the rounding error of the residual, so this often it is computed afresh.
_FRESH_RESIDUAL = 32


class Schedule(NamedTuple):
    """Which moves a sweep makes. Every `whole`-th one draws all of w at once, unless that is 0.

    The local scales and the global one take `rounds` turns each.
    """

    locals: bool
    spikes: bool
    swaps: bool
    interweave: bool
    sigma: bool
    active: bool
    whole: int
    rounds: int = 1


class Level(NamedTuple):
    """A regression and a chain's place in it: the whole problem, or its focus."""

    data: Rows
    prior: Hierarchy
    neighbours: Neighbours
    system: System
    state: State
    schedule: Schedule


class Trace(NamedTuple):
    """Room for the kept draws, a row for each."""

    w: Floats
    scalars: Scalars
    local: Floats
    prior_sd: Floats


@inlined
def _sweep(rng: Generator, level: Level, block: Block, spare: Floats, index: int) -> None:
    data, prior, neighbours, system, state, schedule = level
    if data.augmentation != NONE:
        augment(rng, data, prior, system, state, spare)
    if schedule.whole > 0 and index % schedule.whole == 0:
        draw_whole(rng, prior, system, state, block)
    elif schedule.active:
        draw_active(rng, prior, system, state, block)
    update_intercept(rng, prior, system, state)
    if schedule.spikes:
        update_spikes(rng, prior, neighbours.starts, system, state, block)
    for turn in range(schedule.rounds):
        if schedule.locals:
            update_locals(rng, prior, system, state)
        if schedule.swaps and turn == 0:
            move_neighbours(rng, prior, neighbours.pairs, system, state)
        if schedule.interweave:
            interweave(rng, prior, system, state, block, spare)
    if schedule.sigma:
        update_sigma(rng, prior, system, state)
    draw_flat(rng, system, state)


@kernel
def _enter(full: Level, focus: Level, members: Ints) -> None:
    """Pose the regression on the focus, with the other terms' fit as a known part of the mean."""
    w, own = full.state.w, focus.state
    for i, j in enumerate(members):
        own.w[i] = w[j]
    for i in range(len(own.local)):
        own.local[i] = full.state.local[members[i]]
    if full.data.augmentation == NONE:
        response = focus.system.columns[-1]
        assign(response, 1.0, full.system.residual, len(response))
        add_fit(response, 1.0, focus.system.columns, own.w, len(focus.system.squares))
        return
    offset = focus.data.offset
    assign(offset, 1.0, full.data.offset, len(offset))
    add_fit(offset, 1.0, full.data.columns, w, len(w))
    add_fit(offset, -1.0, focus.data.columns, own.w, len(own.w))


@kernel
def _leave(state: State, own: State, members: Ints) -> None:
    for i, j in enumerate(members):
        state.w[j] = own.w[i]
    for i in range(len(own.local)):
        state.local[members[i]] = own.local[i]


@kernel
def _refresh(system: System, w: Floats) -> None:
    assign(system.residual, 1.0, system.columns[-1], len(system.residual))
    add_fit(system.residual, -1.0, system.columns, w, len(system.squares))


@kernel
def _record(prior: Hierarchy, state: State, trace: Trace, row: int) -> None:
    assign(trace.w[row], 1.0, state.w, len(state.w))
    trace.scalars[row] = state.scalars
    shared = shared_variance(prior.relative, state.scalars)
    for j in range(trace.local.shape[1]):
        trace.local[row, j] = state.local[j]
        trace.prior_sd[row, j] = math.sqrt(variance(shared, prior.multipliers[j], state.local[j]))


@entry_point(allocates=False)
def advance(
    rng: Generator,
    full: Level,
    focus: Level,
    members: Ints,
    block: Block,
    spare: Floats,
    done: int,
    thin: int,
    trace: Trace,
) -> None:
    """Fill the trace with every `thin`-th sweep, after `done` earlier ones.

    If the focus has any `members`, its own sweeps come before each full one. The two levels
    share their residual and their scalars.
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
                _sweep(rng, focus if step < inner else full, block, spare, index)
        _record(full.prior, full.state, trace, row)
