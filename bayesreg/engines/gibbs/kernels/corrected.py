"""The move for any likelihood: a sweep on a working Gaussian, made exact by Metropolis-Hastings.

Let a = A w be the fit in the rows of the working Gaussian, in which the log-likelihood f has a
curvature near 1, and let g be its gradient there. With a damping k, draw the residuals

    e = (g + sqrt(k) z) / (1 + k),       z standard normal,

and regress the response a + e on A with error variance 1 / (1 + k). Without damping that is a step
of iteratively reweighted least squares. The response is an auxiliary variable (Titsias and
Papaspiliopoulos, 2018), so a sweep that is reversible for that regression is a proposal, which is
accepted on the change in

    f - |(1 + k) e - g|^2 / (2 k) + (1 + k) |e|^2 / 2.

Where f ignores a shift that all the classes share, that part of e has the variance 1 / (1 + k),
and so needs no correction.

On reduced rows f may be nearly normal. Then most sweeps take one fixed response, the `anchor`, with
no damping, and are accepted on the change in f + |e|^2 / 2. Their proposals are nearly independent.

Any function of the state may stand for g. In rows that are not reduced, the part of a + g less the
anchor that no column can fit is taken off it: see `span`.

A and k bear only on how quickly the chain mixes. The family's parameters move on f itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints, Record
from bayesreg.compiled import call, kernel
from bayesreg.engines.gibbs.kernels import mixed, ridges, span
from bayesreg.engines.gibbs.kernels.columns import add_fit
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.engines.gibbs.kernels.linear import add, assign, dot, multiply
from bayesreg.engines.gibbs.kernels.scales import (
    log_sigma_at,
    log_stretched,
    move_sigma,
    stretch,
    stretching,
    with_tied_blocks,
)
from bayesreg.engines.gibbs.kernels.state import State, shared_variance, variance
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import exponential, normal, slice_sampler, uniform
from bayesreg.families.base import LOGISTIC_VARIANCE
from bayesreg.families.kernels.densities import Rows

# `damping` is the typical k, and `used` the present proposal's. `value` is f at the chain's state.
# The damping and the slices' widths adapt at the `rate`, and while the chain is `climbing` it
# accepts any gain in f. Both end before the first kept draw. `hits` is the share of anchored
# proposals that are accepted. Those need no g, which is then `stale`.
TUNING = np.dtype(
    [
        (name, float)
        for name in ("damping", "used", "value", "weight", "rate", "climbing", "hits", "stale")
    ]
)
# The sd of the logarithm of k about the typical one. A large k frees a chain from a steep tail.
_JITTER = 0.5
_LEAST_DAMPING, _MOST_DAMPING = 0.003, 1e12
# An anchor adapts to the g of one sweep in so many, since g costs a second pass over the rows.
_SLOPE_PERIOD, _SLICE_PERIOD = 3, 4
# Rows are taken in runs that stay in the processor's cache.
_RUN = 2048


class Exact(NamedTuple):
    """The true likelihood, and how the working rows follow from its own.

    Those are stacked class by class. Either each working row is one of them times a root of its
    precision, or they have been reduced: to a triangle, or by the `span`.
    """

    address: int  # of the routine that evaluates the `rows`
    rows: Rows
    offset: Floats
    scaled_intercepts: int  # as in `Likelihood`
    contrasts: bool  # whether f ignores a shift that all the classes share
    columns: Any  # A, from which nothing is projected out
    basis: Floats  # of the flat columns
    spreads: Floats  # one over each row's root, unless they are reduced
    original: Floats  # if they are, the regression's columns
    pullback: Floats  # and the rows that the gradient in w multiplies to give g
    span: span.Span
    turns: Ints  # the learned parameters, and -1 if there is a stretch
    # The rest is the chain's own. Of two rows, the first is its state's, the second a proposal's.
    fits: Floats
    slopes: Floats
    spare: Floats  # as long as eta
    eta: Floats
    response: Floats
    before: State
    widths: Floats  # of each turn's slice
    anchor: Floats  # the mean of a + g, or empty if no sweep is anchored
    tuning: Record
    ridges: ridges.Ridges


@kernel
def begin(own: Subproblem, effects: Any, exact: Exact) -> None:
    _predict(own, effects, exact)
    _adopt(exact, _evaluate(exact))
    for i in range(len(exact.anchor)):
        if math.isnan(exact.anchor[i]):
            exact.anchor[i] = exact.fits[0, i] + exact.slopes[0, i]


@kernel
def propose(rng: Generator, own: Subproblem, effects: Any, exact: Exact) -> None:
    """Draw the response, and pose the regression on it."""
    tuning, system, noise, size = exact.tuning, own.system, own.state.noise, len(exact.response)
    is_anchored = len(exact.anchor) and uniform(rng) < min(max(4 * tuning.hits - 2, 0.03), 0.97)
    tuning.used = k = 0.0 if is_anchored else tuning.damping * math.exp(_JITTER * normal(rng))
    if tuning.stale and not is_anchored:
        begin(own, effects, exact)
    residual, response, root = system.residual, system.response, math.sqrt(k)
    for i in range(size):
        residual[i] = (exact.slopes[0, i] + root * normal(rng)) / (1 + k)
    classes = len(exact.eta)
    for i in range(size // classes * exact.contrasts):
        shared = normal(rng) / (1 + k) / math.sqrt(classes)
        for c in range(classes):
            residual[c * (size // classes) + i] += shared
    for i in range(size):
        if is_anchored:
            residual[i] = exact.anchor[i] - exact.fits[0, i]
        exact.response[i] = exact.fits[0, i] + residual[i]
    tuning.weight = tuning.value + _remainder(exact, np.int64(0))
    _copy(own.state, exact.before)
    noise.ratio, noise.sigma = noise.sigma * math.sqrt(1 + k), 1 / math.sqrt(1 + k)
    if effects is not None:
        assign(own.data.columns[-1], 1.0, exact.response, size)
        mixed.keep(effects[0], effects[2], len(effects[2].u) - 1, np.bool_(False))
        return
    assign(response, 1.0, exact.response, size)
    for i in range(size, len(residual)):
        residual[i] = 0.0
    for a in range(len(exact.basis)):
        system.loadings[a, -1] = dot(exact.basis[a], response, size)
        add(response, -system.loadings[a, -1], exact.basis[a], size)
        add(residual, -dot(exact.basis[a], residual, size), exact.basis[a], size)


@kernel
def judge(rng: Generator, own: Subproblem, effects: Any, exact: Exact, index: int) -> None:
    """Accept or undo the sweep, and then make the moves that need no working Gaussian."""
    tuning, noise = exact.tuning, own.state.noise
    noise.sigma, noise.ratio = noise.sigma * noise.ratio, 1.0
    _predict(own, effects, exact)
    value = _evaluate(exact)
    if needs_slope := tuning.used > 0 or (tuning.rate > 0 and index % _SLOPE_PERIOD == 0):
        _set_slope(exact)
    gain = value + _remainder(exact, np.int64(1)) - tuning.weight
    if gain > -exponential(rng) or (tuning.climbing and value > tuning.value):
        _keep(exact, value)
        tuning.stale = not needs_slope
        gain = 0.0 if tuning.climbing else gain
    else:
        _copy(exact.before, own.state)
        if effects is not None:
            mixed.keep(effects[0], effects[2], len(effects[2].u) - 1, np.bool_(True))
    _adapt(exact, math.exp(min(gain, 0.0)) if gain == gain else 0.0)
    if exact.contrasts:
        _shift_classes(rng, own, len(exact.rows.eta))
        if effects is not None:
            mixed.shift_classes(rng, effects[0], effects[1], len(exact.rows.eta))
        _predict(own, effects, exact)
        _keep_fit(exact)
    if len(exact.turns):
        turn = index % len(exact.turns)
        k = exact.turns[turn]
        # Of a parameter's turns, one in a few is a slice, which needs no pilot to be right.
        if k >= 0 and exact.ridges.marginals[k, 1] and index // len(exact.turns) % _SLICE_PERIOD:
            _follow_ridge(rng, own, effects, exact, k)
        else:
            _move_parameters(rng, own, exact, turn)


@kernel
def _follow_ridge(rng: Generator, own: Subproblem, effects: Any, exact: Exact, k: int) -> None:
    state, sigma = own.state, own.state.noise.sigma
    _copy(state, exact.before)
    assign(exact.before.parameters, 1.0, state.parameters, len(state.parameters))
    if effects is not None:
        mixed.keep(effects[0], effects[2], len(effects[2].u) - 1, np.bool_(False))
    step, gain = ridges.propose(rng, own, exact.ridges, k)
    gain += ridges.move(own, effects, exact.ridges, k, step)
    if gain > -math.inf:
        _predict(own, effects, exact)
        value = _evaluate(exact)
        if gain + value - exact.tuning.value > -exponential(rng):
            _adopt(exact, value)
            return
    _copy(exact.before, state)
    assign(state.parameters, 1.0, exact.before.parameters, len(state.parameters))
    state.noise.sigma = sigma
    if effects is not None:
        mixed.keep(effects[0], effects[2], len(effects[2].u) - 1, np.bool_(True))


@kernel
def _adapt(exact: Exact, chance: float) -> None:
    """Learn from a proposal that had this chance. A small damping is allowed few rejections."""
    tuning, anchor = exact.tuning, exact.anchor
    if tuning.used:
        aim = 0.45 + 0.5 / (1 + 2 * tuning.damping)
        damping = tuning.damping * math.exp(tuning.rate * (aim - chance))
        tuning.damping = min(max(damping, _LEAST_DAMPING), _MOST_DAMPING)
    else:
        tuning.hits += tuning.rate * (chance - tuning.hits)
    for i in range(len(anchor) if tuning.rate and not tuning.stale else 0):
        anchor[i] += tuning.rate * (exact.fits[0, i] + exact.slopes[0, i] - anchor[i])


@kernel
def _predict(own: Subproblem, effects: Any, exact: Exact) -> None:
    """Set the proposal's fit, and the rows' eta, from the state."""
    w, fit, (classes, n) = own.state.w, exact.fits[1], exact.rows.eta.shape
    for i in range(len(fit)):
        fit[i] = 0.0
    add_fit(fit, 1.0, exact.columns, w, len(w))
    if effects is not None:
        mixed.add_all_effects(fit, effects[0], effects[1])
    for c in range(classes):
        eta = exact.rows.eta[c]
        if exact.span.reduces:
            span.expand(exact.span, fit, exact.spare)
        if len(exact.spreads):
            working = exact.spare if exact.span.reduces else fit[c * n :]
            multiply(eta, 1.0, working, exact.spreads[c], n)
            add(eta, 1.0, exact.offset[c], n)
            continue
        for start in range(0, n, _RUN):
            size = min(_RUN, n - start)
            assign(eta[start:], 1.0, exact.offset[c, start:], size)
            for j in range(len(exact.original)):
                if w[j * classes + c]:
                    add(eta[start:], w[j * classes + c], exact.original[j, start:], size)


@kernel
def _evaluate(exact: Exact) -> float:
    """Return f at the rows' eta, and leave its gradient in their score."""
    rows, (classes, n) = exact.rows, exact.rows.eta.shape
    rows.value[0] = math.nan
    call(exact.address, (rows,))
    value = rows.value[0]
    if exact.scaled_intercepts:
        total, squares = rows.weights.sum(), 0.0
        for c in range(classes):
            sums = 0.0
            for i in range(n):
                eta = rows.eta[c, i] - (rows.eta[:, i].sum() / classes if exact.contrasts else 0.0)
                sums, squares = sums + rows.weights[i] * eta, squares + rows.weights[i] * eta**2
            squares -= sums**2 / total
        spread = squares / total / classes / LOGISTIC_VARIANCE
        value -= exact.scaled_intercepts / 2 * math.log1p(spread)
    return value if value < math.inf else -math.inf


@kernel
def _set_slope(exact: Exact) -> None:
    slope, score, (classes, n) = exact.slopes[1], exact.rows.score, exact.rows.eta.shape
    for i in range(len(slope)):
        slope[i] = 0.0
    for c in range(classes):
        if len(exact.spreads):
            working = exact.spare if exact.span.reduces else slope[c * n :]
            multiply(working, 1.0, score[c], exact.spreads[c], n)
        for j in range(len(exact.original)):
            gradient = dot(exact.original[j], score[c], n)
            add(slope, gradient, exact.pullback[j * classes + c], len(exact.response))
    if exact.span.reduces:
        span.reduce(exact.span, exact.spare, slope)
    elif len(exact.span.level) and not math.isnan(exact.anchor[0]):
        missed, size = exact.spare, len(exact.anchor)
        for i in range(size):
            missed[i] = slope[i] + exact.fits[1, i] - exact.anchor[i]
        span.remove(exact.span, missed)
        add(slope, -1.0, missed, size)


@kernel
def _remainder(exact: Exact, at: int) -> float:
    k, total = exact.tuning.used, 0.0
    for i in range(len(exact.response)):
        e = exact.response[i] - exact.fits[at, i]
        total += (1 + k) * e**2 - (((1 + k) * e - exact.slopes[at, i]) ** 2 / k if k else 0.0)
    classes = len(exact.eta)
    for i in range(len(exact.response) // classes * exact.contrasts):
        shared = 0.0
        for entry in range(i, len(exact.response), len(exact.response) // classes):
            shared += exact.response[entry] - exact.fits[at, entry]
        total += (1 + k) / k * shared**2 / classes
    return total / 2


@kernel
def _adopt(exact: Exact, value: float) -> None:
    _set_slope(exact)
    _keep(exact, value)
    exact.tuning.stale = False


@kernel
def _keep(exact: Exact, value: float) -> None:
    exact.tuning.value = value
    assign(exact.slopes[0], 1.0, exact.slopes[1], exact.slopes.shape[1])
    _keep_fit(exact)


@kernel
def _keep_fit(exact: Exact) -> None:
    assign(exact.fits[0], 1.0, exact.fits[1], exact.fits.shape[1])
    for c in range(len(exact.eta) if len(exact.turns) else 0):
        assign(exact.eta[c], 1.0, exact.rows.eta[c], exact.eta.shape[1])


@kernel
def _copy(source: State, target: State) -> None:
    assign(target.w, 1.0, source.w, len(source.w))
    assign(target.local, 1.0, source.local, len(source.local))
    for row in range(2):
        assign(target.grouped[row], 1.0, source.grouped[row], source.grouped.shape[1])
    for b in range(len(source.scales)):
        target.scales[b] = source.scales[b]


@kernel
def _shift_classes(rng: Generator, own: Subproblem, classes: int) -> None:
    """Draw from its prior the part of each term that all the classes share: 0 if that is flat."""
    hierarchy, state, b = own.hierarchy, own.state, np.int64(0)
    for first in range(0, len(state.w), classes):
        w, precision, pull = state.w[first : first + classes], 0.0, 0.0
        if first >= len(state.local):
            shift = -w.sum() / classes
        elif state.local[first]:
            while hierarchy.priors[b].stop <= first:
                b += 1
            shared = shared_variance(hierarchy, state, b)
            for c in range(classes):
                v = variance(shared, hierarchy.multipliers[first], state.local[first + c])
                precision, pull = precision + 1 / v, pull - w[c] / v
            shift = pull / precision + normal(rng) / math.sqrt(precision)
        else:
            continue
        for c in range(classes):
            w[c] += shift


@kernel
def _move_parameters(rng: Generator, own: Subproblem, exact: Exact, turn: int) -> None:
    """Take a slice step in the logarithm of one parameter, or in a stretch of the whole fit."""
    hierarchy, state, k = own.hierarchy, own.state, exact.turns[turn]
    flat = len(state.w) - len(state.local)
    flat -= exact.contrasts * flat // len(exact.eta)
    priors = stretching(hierarchy, state, flat), with_tied_blocks(hierarchy, state, 0.0, 0.0)
    assign(exact.before.parameters, 1.0, state.parameters, len(state.parameters))
    step = _step(rng, exact.widths[turn], (own, exact, k, priors))
    exact.widths[turn] *= math.exp(exact.tuning.rate * (abs(step) / exact.widths[turn] - 0.17))
    exact.widths[turn] = min(exact.widths[turn], 8.0)
    if step == 0:
        assign(state.parameters, 1.0, exact.before.parameters, len(state.parameters))
        return
    if k < 0:
        stretch(hierarchy, state, math.exp(step))
    else:
        move_sigma(hierarchy, state, math.exp(hierarchy.parameters[k].share * step))
    assign(exact.fits[1], math.exp(step) if k < 0 else 1.0, exact.fits[0], exact.fits.shape[1])
    if len(exact.anchor) and not exact.tuning.rate:
        _keep(exact, exact.tuning.weight)
        exact.tuning.stale = True
    else:
        _adopt(exact, exact.tuning.weight)


@slice_sampler
def _step(step: float, given: Any) -> float:
    """It leaves the parameters and the rows at this step, and f in the tuning's `weight`."""
    own, exact, k, (stretched, (dof, misfit)) = given
    hierarchy, state, start = own.hierarchy, own.state, exact.before.parameters
    if k < 0:
        total = log_stretched(step, (hierarchy, state, stretched))
    else:
        total = log_sigma_at(hierarchy.parameters[k].share * step, (hierarchy, state, dof, misfit))
    for i in range(len(start)):
        parameter = hierarchy.parameters[i]
        if i == k or (k < 0 and parameter.stretches and parameter.density.kind != FIXED):
            total += log_density_at(parameter.density, start[i], step)
            state.parameters[i] = start[i] * math.exp(step)
    if step == 0 or total == -math.inf:
        return total + exact.tuning.value
    factor, n = math.exp(step) if k < 0 else 1.0, exact.eta.shape[1]
    for c in range(len(exact.eta)):
        assign(exact.rows.eta[c], factor, exact.eta[c], n)
        add(exact.rows.eta[c], 1 - factor, exact.offset[c], n)
    exact.tuning.weight = _evaluate(exact)
    return total + exact.tuning.weight
