"""The sweep of a model with random effects.

Each factor in turn is integrated out of the rows, the ordinary moves are made on what is left, and
its effects are drawn again. So the factor moves jointly with the intercept and every other
coefficient (Papaspiliopoulos, Roberts and Zanella, 2020), under any prior, at a cost in proportion
to the rows. docs/methods.md derives the move for nested factors.

That would fill in sparse columns. They move given the effects, all but the intercept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.compiled import call, instead_of, kernel
from bayesreg.engines.gibbs.kernels import levels, structured
from bayesreg.engines.gibbs.kernels.columns import Sparse, add_predictor
from bayesreg.engines.gibbs.kernels.covariance import (
    Covariance,
    update_covariance,
    update_sigma_without,
)
from bayesreg.engines.gibbs.kernels.density import FIXED
from bayesreg.engines.gibbs.kernels.latent import draw_flat, reweight
from bayesreg.engines.gibbs.kernels.levels import Factor, LevelSums, add_effects
from bayesreg.engines.gibbs.kernels.linear import add, assign, dot, multiply, solve_lower
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards, make_moves, nth
from bayesreg.engines.gibbs.kernels.variates import normal

# A turn moves one `factor`, whose levels are `start` to `stop` among all. In a nested turn, the
# effects of a `child` factor make up for the change. Otherwise that is -1. A structure has a
# `kind`, and any matrices of its own start `at` an entry of all. A factor is `centred` if
# its first term is the intercept, and the columns are sparse.
TURN = np.dtype(
    [(x, np.int64) for x in ("factor", "start", "stop", "size", "child", "kind", "at", "centred")]
)


class RandomEffects(NamedTuple):
    """The first turns are the factors' own. Arrays by term have room for the largest factor's."""

    turns: Records
    level: Ints  # (factors, rows)
    values: Floats  # (turns, terms, rows)
    weighted: Floats  # the values times the roots of the rows' precisions
    parents: Ints  # (turns, child levels): each one's level of the turn's factor, or -1
    shared: Floats  # (turns, child terms, terms): T, by which a child makes up for its parent
    offset: Floats  # without the effects
    n: float
    wide: bool  # whether there is a turn in which w, and no factor, is integrated out
    u: Floats  # (terms, all levels)
    covariance: Covariance
    classes: int
    by_level: Floats  # these two are as in `Structure`, for all the factors
    matrices: Floats
    rotated: Floats  # (columns, all levels): the second row of b, in dense factors


class Room(NamedTuple):
    sums: LevelSums
    A: Floats  # (2, terms, terms, all levels): for the factors' own turns, and for a nested one
    cross: Floats  # (columns, terms, all levels): Z' X, or empty for sparse columns
    residual: Floats
    roots: Floats
    ones: Floats
    spare: Floats
    before: Floats  # w
    child: Floats  # (3, terms, terms)


class EffectsTrace(NamedTuple):
    """Room for some states, a row for each."""

    u: Floats
    scales: Floats
    partials: Floats


@kernel
def _factor(random: RandomEffects, turn: int, values: Floats, room: Room) -> Factor:
    own = random.turns[turn]
    u = random.u[:, own.start : own.stop]
    A = room.A[int(own.child >= 0), :, :, own.start : own.stop]
    rho, by_level = random.covariance.partials[own.factor, 0], random.by_level[own.start : own.stop]
    structure = structured.Structure(
        own.kind, random.classes, rho, by_level, random.matrices[own.at :]
    )
    return Factor(random.level[own.factor], values[turn, : own.size], u, A, structure)


@kernel
def _covariance(random: RandomEffects, f: int) -> Covariance:
    every = random.covariance
    return Covariance(every.scales[f], every.partials[f], every.densities[f], every.shapes[f])


@kernel
def add_all_effects(target: Floats, random: RandomEffects, room: Room) -> None:
    for f in range(len(random.level)):
        factor = _factor(random, f, random.values, room)
        add_effects(target, 1.0, factor, factor.u)


@kernel
def refresh(rng: Generator, full: Subproblem, random: RandomEffects, room: Room) -> None:
    """Compute the residual afresh, after drawing any latent precisions."""
    data, residual, rows = full.data, room.residual, len(random.offset)
    assign(data.offset, 1.0, random.offset, rows)
    add_all_effects(data.offset, random, room)
    if not data.augmented:
        for i in range(rows):
            residual[i] = data.columns[-1, i] - data.offset[i]
        add_predictor(full.system.columns, data.columns, -1.0, full.state.w, residual)
        return
    call(full.steps[0].address, (rng, full, full.steps[0].block))
    assign(room.roots, 1.0, full.spare, rows)
    assign(residual, 1.0, full.system.residual, rows)
    for turn in range(len(random.turns)):
        for j in range(random.turns[turn].size):
            multiply(random.weighted[turn, j], 1.0, room.roots, random.values[turn, j], rows)


@kernel
def sum_columns(full: Subproblem, random: RandomEffects, room: Room) -> None:
    """Form the sums that change only with the rows' precisions."""
    column, rows = room.spare, len(room.residual)
    for f in range(len(random.level)):
        factor, start = _factor(random, f, random.weighted, room), random.turns[f].start
        levels.form_A(factor)
        for j in range(len(room.cross)):
            multiply(column, 1.0, room.roots, full.data.columns[j], rows)
            levels.sum_by_level(factor, column, room.cross[j, :, start:], len(factor.values))
            if factor.structure.kind == structured.DENSE:
                assign(room.cross[j, 1, start:], 1.0, random.rotated[j, start:], factor.u.shape[1])


def _pose_dense(_: Floats, full: Subproblem, random: RandomEffects, turn: int, room: Room) -> None:
    system, w, rows = full.system, full.state.w, len(room.residual)
    factor = _factor(random, max(turn, 0), random.weighted, room)
    assign(system.residual, 1.0, room.residual, rows)
    if turn >= 0:
        levels.form_mixing(factor, room.sums)
        levels.whiten(system.residual, room.sums.b, factor, room.sums)
    assign(system.columns[-1], 1.0, system.residual, rows)
    for j in range(len(w)):
        multiply(system.columns[j], 1.0, room.roots, full.data.columns[j], rows)
        if turn >= 0:
            cross = room.cross[j, :, random.turns[turn].start :]
            levels.whiten(system.columns[j], cross, factor, room.sums)
        add(system.columns[-1], w[j], system.columns[j], rows)
    reweight(system.columns, system.columns, room.ones, system, full.state.local)


@instead_of(_pose_dense, Sparse)
def _pose(_: Sparse, full: Subproblem, random: RandomEffects, turn: int, room: Room) -> None:
    """Set the system to the regression on the residual, with any turn's factor integrated out."""
    system, rows = full.system, len(full.system.residual)
    assign(system.residual, 1.0, room.residual, rows)
    _weighted_fit(full, full.state.w, room)
    assign(system.response, 1.0, room.residual, rows)
    add(system.response, 1.0, room.spare, rows)
    reweight(system.columns, full.data.columns, room.roots[:rows], system, full.state.local)


@kernel
def _weighted_fit(full: Subproblem, w: Floats, room: Room) -> None:
    assign(room.spare, 0.0, room.roots, len(room.spare))
    add_predictor(full.system.columns, full.data.columns, 1.0, w, room.spare)
    multiply(room.spare, 1.0, room.roots, room.spare, len(room.spare))


def _follow_dense(
    _: Floats, full: Subproblem, random: RandomEffects, turn: int, room: Room
) -> None:
    residual, roots, own = room.residual, room.roots, random.turns[max(turn, 0)]
    for j in range(len(room.before)):
        change, column = full.state.w[j] - room.before[j], full.data.columns[j]
        if change:
            for i in range(len(residual)):
                residual[i] -= change * roots[i] * column[i]
            for k in range(own.size + (own.kind == structured.DENSE)):
                add(room.sums.b[k], -change, room.cross[j, k, own.start :], own.stop - own.start)


@instead_of(_follow_dense, Sparse)
def _follow(_: Sparse, full: Subproblem, random: RandomEffects, turn: int, room: Room) -> None:
    """Bring the residual, and any sums by level, up to date with w."""
    add(room.before, -1.0, full.state.w, len(room.before))
    _weighted_fit(full, room.before, room)
    add(room.residual, 1.0, room.spare, len(room.spare))


@kernel
def _centre(rng: Generator, full: Subproblem, random: RandomEffects, f: int, room: Room) -> None:
    """Draw a shift of all a factor's intercepts, which the flat intercept takes back."""
    own, covariance, classes = random.turns[f], _covariance(random, f), random.classes
    root, mean, unit = room.child[0], room.child[1, 0], room.child[2, 0]
    levels.set_root(root, covariance.scales, covariance.partials, own.size, 1.0)
    for c in range(classes * own.centred):
        for j in range(own.size):
            unit[j], mean[j] = j == 0, random.u[j, own.start + c : own.stop : classes].mean()
        solve_lower(root, unit, own.size)
        solve_lower(root, mean, own.size)
        precision, count = dot(unit, unit, own.size), (own.stop - own.start) // classes
        shift = normal(rng) / math.sqrt(count * precision) - dot(unit, mean, own.size) / precision
        for level in range(own.start + c, own.stop, classes):
            random.u[0, level] += shift
        full.state.w[len(full.state.local) + c] -= shift


@kernel
def _exchange(random: RandomEffects, turn: int, times: float) -> None:
    """Add `times` T u to the effects of each level's children."""
    own, T, u = random.turns[turn], random.shared[turn], random.u
    child = random.turns[own.child]
    for level in range(child.stop - child.start):
        parent = random.parents[turn, level]
        for j in range(child.size if parent >= 0 else 0):
            for k in range(own.size):
                u[j, child.start + level] += times * T[j, k] * u[k, own.start + parent]


@kernel
def _add_children(random: RandomEffects, turn: int, A: Floats, room: Room, sigma: float) -> None:
    """Add to the sums the prior of the children's effects, which counts like further rows."""
    own = random.turns[turn]
    child, prior = random.turns[own.child], _covariance(random, own.child)
    root, columns, standard = room.child[0], room.child[1], room.child[2, 0]
    levels.set_root(root, prior.scales, prior.partials, child.size, 1 / sigma)
    for k in range(own.size):
        for j in range(child.size):
            columns[k, j] = random.shared[turn, j, k]
        solve_lower(root, columns[k], child.size)
    for level in range(child.stop - child.start):
        parent = random.parents[turn, level]
        for j in range(child.size):
            standard[j] = random.u[j, child.start + level]
        solve_lower(root, standard, child.size)
        for j in range(own.size if parent >= 0 else 0):
            room.sums.b[j, parent] += dot(columns[j], standard, child.size)
            for k in range(j + 1):
                A[j, k, parent] += dot(columns[j], columns[k], child.size)


@kernel
def _begin(rng: Generator, full: Subproblem, random: RandomEffects, turn: int, room: Room) -> None:
    """Take the factor's effects out of the fit, and in the first turn move sigma."""
    factor, state = _factor(random, turn, random.weighted, room), full.state
    covariance = _covariance(random, random.turns[turn].factor)
    add_effects(room.residual, 1.0, factor, factor.u)
    levels.sum_by_level(factor, room.residual, room.sums.b, len(factor.values))
    if factor.structure.kind == structured.DENSE:
        structured.rotate(factor.structure, factor.A[0, 0], room.sums.b, room.sums.mixed[0])
    if random.turns[turn].child >= 0:
        levels.form_A(factor)
        _exchange(random, turn, 1.0)
        _add_children(random, turn, factor.A, room, state.noise.sigma)
    elif (turn == 0 or factor.structure.kind) and full.hierarchy.sigma.kind != FIXED:
        misfit = (random.n, dot(room.residual, room.residual, len(room.residual)))
        update_sigma_without(rng, full.hierarchy, state, covariance, factor, room.sums, misfit)
    size, sigma = len(factor.values), state.noise.sigma
    levels.set_root(room.sums.K, covariance.scales, covariance.partials, size, 1 / sigma)


@kernel
def _end(rng: Generator, full: Subproblem, random: RandomEffects, turn: int, room: Room) -> None:
    factor = _factor(random, turn, random.weighted, room)
    levels.draw_effects(rng, factor, room.sums, full.state.noise.sigma)
    add_effects(room.residual, -1.0, factor, factor.u)
    if random.turns[turn].child >= 0:
        _exchange(random, turn, -1.0)


@kernel
def _move_terms(
    rng: Generator, full: Subproblem, random: RandomEffects, turn: int, room: Room, index: int
) -> None:
    sigma, kind = full.hierarchy.sigma, full.hierarchy.sigma.kind
    _pose(full.system.columns, full, random, turn, room)
    assign(room.before, 1.0, full.state.w, len(room.before))
    # The whitened rows hold for one sigma only.
    sigma.kind = FIXED if turn >= 0 else kind
    make_moves(rng, full, 2 * int(full.data.augmented), index)
    draw_flat(rng, full.system, full.state)
    sigma.kind = kind
    _follow(full.system.columns, full, random, turn, room)


@kernel
def sweep(rng: Generator, full: Subproblem, random: RandomEffects, room: Room, index: int) -> None:
    turns, back = len(random.turns), backwards(rng, full.reversible)
    first, factors = -1 if random.wide else 0, len(random.level)
    for k in range(first, turns):
        turn = nth(k, first, turns, back)
        if turn >= 0:
            _begin(rng, full, random, turn, room)
        for moves_terms in (back, not back):
            if moves_terms and turn < (factors if len(room.cross) else 0):
                _move_terms(rng, full, random, turn, room, index)
            elif not moves_terms and turn >= 0:
                covariance = _covariance(random, random.turns[turn].factor)
                factor, sigma = _factor(random, turn, random.weighted, room), full.state.noise.sigma
                update_covariance(rng, covariance, factor, room.sums, sigma, back)
            elif not moves_terms:
                for f in range(factors):
                    _centre(rng, full, random, nth(f, 0, factors, back), room)
        if turn >= 0:
            _end(rng, full, random, turn, room)


@kernel
def shift_classes(rng: Generator, random: RandomEffects, room: Room, classes: int) -> None:
    """Draw from its prior the part of each level's effects that all the classes share."""
    root, z = room.child[0], room.child[1, 0]
    for f in range(len(random.level)):
        own, covariance = random.turns[f], _covariance(random, f)
        levels.set_root(root, covariance.scales, covariance.partials, own.size, classes**-0.5)
        for first in range(own.start, own.start if own.kind else own.stop, classes):
            for j in range(own.size):
                z[j], u = normal(rng), random.u[j, first : first + classes]
                shift = dot(root[j], z, j + 1) - u.sum() / classes
                for c in range(classes):
                    u[c] += shift


@kernel
def shift_levels(random: RandomEffects, room: Room, f: int, change: float) -> float:
    """Add to the first effect of all a factor's levels, and return the change in the log prior."""
    own, covariance = random.turns[f], _covariance(random, f)
    root, mean, unit = room.child[0], room.child[1, 0], room.child[2, 0]
    levels.set_root(root, covariance.scales, covariance.partials, own.size, 1.0)
    for j in range(own.size):
        unit[j] = change if j == 0 else 0.0
        mean[j] = random.u[j, own.start : own.stop].mean() + unit[j] / 2
    solve_lower(root, unit, own.size)
    solve_lower(root, mean, own.size)
    for level in range(own.start, own.stop):
        random.u[0, level] += change
    return -(own.stop - own.start) * dot(unit, mean, own.size)


@kernel
def keep(random: RandomEffects, trace: EffectsTrace, row: int, restore: bool) -> None:
    """Copy the state to a row of the trace, or `restore` it from there."""
    _copy(random.u, trace.u[row], restore)
    _copy(random.covariance.scales, trace.scales[row], restore)
    for f in range(len(random.level)):
        _copy(random.covariance.partials[f], trace.partials[row, f], restore)


@kernel
def _copy(a: Floats, b: Floats, back: bool) -> None:
    source, target = (b, a) if back else (a, b)
    for i in range(len(source)):
        assign(target[i], 1.0, source[i], source.shape[1])
