"""Joint draws of many coefficients, and moves of the global scales with those integrated out.

With w integrated out, the likelihood depends on sigma and on each block's ratio: its prior sd over
sigma. A new ratio needs a new factorisation, and a new sigma at the same ratios needs none.
docs/methods.md derives the moves.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from bayesreg.compiled import inlined, kernel, routine
from bayesreg.engines.gibbs.kernels import subset as subsets
from bayesreg.engines.gibbs.kernels.columns import add_column
from bayesreg.engines.gibbs.kernels.density import (
    FIXED,
    log_scales_at,
    multiply_scales,
)
from bayesreg.engines.gibbs.kernels.linear import add
from bayesreg.engines.gibbs.kernels.local import ACTIVE, Evidence, draw_coefficient, update_informed
from bayesreg.engines.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    is_bounded,
    log_sigma_prior,
    shared_variance,
    table_of,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards
from bayesreg.engines.gibbs.kernels.subset import Subset
from bayesreg.engines.gibbs.kernels.variates import (
    WINDOW,
    exponential,
    normal,
    slice_sampler,
    uniform,
)

EVERY_BLOCK = -1
_TRADES, _TRADE_STEP = 3, 0.6


@kernel
def _select_columns(
    hierarchy: Hierarchy, b: int, system: System, state: State, subset: Subset, given: Any
) -> int:
    """Append block b's terms whose variance is at least a share, but for a range or a bound."""
    count, least, (skip, resume) = given
    shared, noise = shared_variance(hierarchy, state, b), 1 / state.noise.sigma**2
    for j in range(hierarchy.priors[b].start, hierarchy.priors[b].stop):
        if not state.local[j]:
            continue
        share = variance(shared, hierarchy.multipliers[j], state.local[j]) * noise
        is_free = not (skip <= j < resume or is_bounded(hierarchy, j))
        if share > 0 and share * system.squares[j] >= least and is_free:
            subset.members[count], subset.sd[count] = j, math.sqrt(share)
            count += 1
    return count


@kernel
def select_active(
    hierarchy: Hierarchy, system: System, state: State, subset: Subset, but: tuple[int, int]
) -> int:
    """Put in the subset the terms that are not shrunk away, `but` for a range. Return how many.

    If they and the range are too many for the subset of a sparse X, it takes none of them.
    """
    count: Any = np.int64(0)
    for b in range(len(hierarchy.priors)):
        count = _select_columns(hierarchy, b, system, state, subset, (count, ACTIVE, but))
    limited = subset.by_term.shape[1] > 0
    return 0 if limited and count + but[1] - but[0] > len(subset.gram) else count


@kernel
def _moves(hierarchy: Hierarchy, b: int, turn: int) -> bool:
    """Return whether block b's ratio moves: in its own turn, or in sigma's, which is the last."""
    tied = hierarchy.priors[b].relative != 0 and hierarchy.priors[b].scale.kind == FIXED
    return b == turn or (turn == len(hierarchy.priors) and not tied)


@kernel
def collapse(
    hierarchy: Hierarchy, system: System, state: State, subset: Subset, turn: int, alone: bool
) -> float:
    """Put in the subset the terms that move in this turn and, unless `alone`, all the others.

    Return their log evidence, up to a function of sigma.
    """
    count = moving = np.int64(0)
    for leading in (True, False):
        for b in range(len(hierarchy.priors)):
            if _moves(hierarchy, b, turn) == leading and (leading or not alone):
                given = (count, 0.0, (count, count))
                count = _select_columns(hierarchy, b, system, state, subset, given)
        moving = count if leading else moving
    subsets.form_gram(subset, system, state.w, count, moving)
    return -(subset.summary.misfit / state.noise.sigma**2 + subset.summary.log_det) / 2


@routine
def draw_collapsed(rng: Generator, own: Subproblem, only: int) -> None:
    """Move the global scales and sigma with w integrated out, and then draw w.

    Unless `only` is EVERY_BLOCK, do so for that block alone, given sigma and the other blocks.
    """
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    priors, summary, alone = hierarchy.priors, subset.summary, only != EVERY_BLOCK
    free_sigma = hierarchy.sigma.kind != FIXED and not alone
    # A scale that is fixed in the units of y cannot follow sigma, so its ratio must change.
    anchored = False
    for b in range(len(priors)):
        anchored |= priors[b].scale.kind == FIXED and not priors[b].relative
    shear, formed = free_sigma and not anchored, False
    # A reversible sweep has no sigma. It takes one block's turn, and one of that turn's two moves.
    chosen = int(uniform(rng) * len(priors)) if own.reversible and not alone else only
    for turn in range(len(priors) + 1):
        last = turn == len(priors)
        if last:
            due = free_sigma and anchored
        else:
            due = priors[turn].scale.kind != FIXED and (turn == chosen or chosen == EVERY_BLOCK)
        if not (due or (last and not formed)):
            continue
        formed = True
        evidence = collapse(hierarchy, system, state, subset, only if alone else turn, alone)
        trades = not last and priors[turn].slab_scale.kind != FIXED
        if trades and not backwards(rng, own.reversible):
            _trade_slab(rng, hierarchy, system, state, subset, turn, alone, evidence)
            due = not own.reversible
        if due:
            move = (hierarchy, state, turn, shear, summary.misfit)
            step = _ratio(rng, WINDOW, (move, subset, system.columns, system.dof))
            subsets.evaluate(subset, system.columns, math.exp(2 * step))
            _shift(hierarchy, state, turn, step, _sigma_step(move, step, summary.misfit))
    if shear:
        step = _sigma(rng, WINDOW, (hierarchy, state, only, system.dof, summary.misfit))
        _shift(hierarchy, state, only, 0.0, step)
    subsets.draw(rng, subset, system, state.w, state.noise.sigma)


@routine
def draw_all(rng: Generator, own: Subproblem, only: int) -> None:
    """Draw w given the scales. It is all of `draw_collapsed` where nothing is learned."""
    collapse(own.hierarchy, own.system, own.state, own.subset, only, only != EVERY_BLOCK)
    subsets.draw(rng, own.subset, own.system, own.state.w, own.state.noise.sigma)


@inlined
def _trade_slab(
    rng: Generator,
    hierarchy: Hierarchy,
    system: System,
    state: State,
    subset: Subset,
    b: int,
    alone: bool,
    evidence: float,
) -> None:
    """Raise the global scale and lower the slab by one factor, or the reverse, by Metropolis.

    The total prior variance goes as their product, so the data let them go far that way. Once many
    terms reach the slab, no other move changes their ratio by much.
    """
    prior, scales, accepted = hierarchy.priors[b], state.scales[b], True
    for _ in range(_TRADES):
        scale, slab, step = scales.scale, scales.slab_scale, _TRADE_STEP * normal(rng)
        before = log_scales_at(prior, scales, 0.0) + evidence
        scales.scale, scales.slab_scale = scale * math.exp(step), slab * math.exp(-step)
        proposed = collapse(hierarchy, system, state, subset, b, alone)
        accepted = log_scales_at(prior, scales, 0.0) + proposed - before > -exponential(rng)
        if accepted:
            evidence = proposed
        else:
            scales.scale, scales.slab_scale = scale, slab
    if not accepted:
        collapse(hierarchy, system, state, subset, b, alone)


@routine
def draw_active(rng: Generator, own: Subproblem, _: int) -> None:
    """Move one term's local scale with the active coefficients integrated out, then draw those.

    This finds a term whose effect shows only once the others adjust to it. It goes last in the
    subset, so that the factor's last row holds its score and precision given the rest.
    """
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    w, sigma, rows = state.w, state.noise.sigma, len(system.residual)
    j, b = int(uniform(rng) * len(state.local)), np.int64(0)
    while hierarchy.priors[b].stop <= j:
        b += 1
    prior = hierarchy.priors[b]
    moves = prior.shrunk and prior.width == 1 and not is_bounded(hierarchy, j)
    count = select_active(hierarchy, system, state, subset, (j, j + int(moves)))
    if count >= rows or system.squares[j] == 0 or not moves:
        subsets.form_gram(subset, system, w, count, count)
        subsets.draw(rng, subset, system, w, sigma)
        return
    add_column(system.columns, j, w[j], system.residual)
    sd = 1 / math.sqrt(system.squares[j])
    w[j], subset.members[count], subset.sd[count] = 0.0, j, sd
    subsets.form_gram(subset, system, w, count + 1, count + 1)
    last = subset.factor[count]
    score = subset.solved[count] * last[count] / sd / sigma**2
    precision = max(last[count] ** 2 - 1, 1e-16) / (sd * sigma) ** 2
    shared, multiplier = shared_variance(hierarchy, state, b), hierarchy.multipliers[j]
    table = table_of(hierarchy, state, b)
    evidence = Evidence(score**2, precision, prior.width, np.bool_(False), subset.stretch)
    given = (prior.local, table, shared, multiplier, evidence, state.local[j])
    state.local[j] = update_informed(rng, given, backwards(rng, own.reversible))
    w[j] = draw_coefficient(rng, variance(shared, multiplier, state.local[j]), score, precision)
    add_column(system.columns, j, -w[j], system.residual)
    add(subset.solved, -w[j] / sd, last, count)
    subset.summary.count = count
    subsets.draw(rng, subset, system, w, sigma)


@kernel
def _sigma_step(move: Any, step: float, misfit: float) -> float:
    """Return sigma's step as a ratio moves. In a shear it tracks the misfit, with Jacobian 1."""
    hierarchy, _, turn, shear, misfit_before = move
    if turn == len(hierarchy.priors):
        return -step
    return math.log(misfit / misfit_before) / 2 if shear else 0.0


@kernel
def _scale_step(hierarchy: Hierarchy, b: int, turn: int, step: float, sigma_step: float) -> float:
    ratio_step = step if _moves(hierarchy, b, turn) else 0.0
    return ratio_step if hierarchy.priors[b].relative else ratio_step + sigma_step


@kernel
def _shift(hierarchy: Hierarchy, state: State, turn: int, step: float, sigma_step: float) -> None:
    state.noise.sigma *= math.exp(sigma_step)
    for b in range(len(state.scales)):
        factor = math.exp(_scale_step(hierarchy, b, turn, step, sigma_step))
        multiply_scales(state.scales[b], factor)


@kernel
def _log_shifted(given: Any, step: float, sigma_step: float) -> float:
    hierarchy, state, turn, dof, misfit = given
    total = log_sigma_prior(hierarchy, state, sigma_step) - dof * sigma_step
    for b in range(len(state.scales)):
        scale_step = _scale_step(hierarchy, b, turn, step, sigma_step)
        total += log_scales_at(hierarchy.priors[b], state.scales[b], scale_step)
    return total - misfit / state.noise.sigma**2 * math.exp(-2 * sigma_step) / 2


@slice_sampler
def _ratio(step: float, given: Any) -> float:
    move, subset, columns, dof = given
    subsets.evaluate(subset, columns, math.exp(2 * step))
    misfit = subset.summary.misfit
    shifted = (move[0], move[1], move[2], dof, misfit)
    return _log_shifted(shifted, step, _sigma_step(move, step, misfit)) - subset.summary.log_det / 2


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    return _log_shifted(given, 0.0, step)
