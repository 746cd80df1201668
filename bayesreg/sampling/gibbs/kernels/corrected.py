"""Sweeps under a surrogate for the likelihood, made exact by Metropolis-Hastings.

A sweep that is reversible for the posterior under the surrogate is a proposal. It is accepted on
the change in the remainder: the log of the true likelihood over the surrogate (Liu's, 2001,
surrogate transitions). The surrogate is a fixed normal likelihood if the rows are many, so that a
draw costs one pass over them. For other counts it is a negative binomial, given its precisions.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import call, entry_point, kernel, vectorised
from bayesreg.families.augmentation import Augmentation
from bayesreg.sampling.gibbs.kernels.counts import (
    POISSON,
    count_surrogate,
    spread,
    update_dispersion,
)
from bayesreg.sampling.gibbs.kernels.density import FIXED
from bayesreg.sampling.gibbs.kernels.latent import NONE, draw_flat
from bayesreg.sampling.gibbs.kernels.linear import add, assign, dot
from bayesreg.sampling.gibbs.kernels.state import Observations, State
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, make_moves
from bayesreg.sampling.gibbs.kernels.sweep import Trace, record, refresh
from bayesreg.sampling.gibbs.kernels.variates import exponential

_LOGISTIC = Augmentation.POLYA_GAMMA.value
# A chain starts far in the tails, where a normal surrogate is too light to ever let it leave.
UNCORRECTED = 10
# Rows are taken in runs that stay in the processor's cache.
_RUN = 1024
# Above this the odds would overflow, and log(1 + odds) is linear in eta.
_LARGEST_LOG_ODDS = 700.0


class Exact(NamedTuple):
    """The true rows, and room for what a rejection restores."""

    data: Observations
    before: State
    means: Floats  # exp(eta) for each row: two vectors, of which one is the current state's
    width: float  # of the slice for a dispersion


@entry_point(allocates=False)
def advance(
    rng: Generator, own: Subproblem, exact: Exact, done: int, thin: int, trace: Trace
) -> None:
    """Fill the trace with every `thin`-th sweep, after `done` earlier ones."""
    state, first, current = own.state, 0 if own.data.augmentation == NONE else 2, 0
    learns = exact.data.parameter.kind != FIXED
    refresh(own.system, state.w)
    remainder = _remainder(own, exact, exact.means[current])
    for row in range(len(trace.w)):
        for index in range(done + row * thin, done + (row + 1) * thin):
            for step in own.steps[:first]:
                call(step.address, (rng, own, step.block))
            if first and learns:  # the first step has drawn the dispersion
                remainder = _remainder(own, exact, exact.means[current])
            _copy(state, exact.before)
            make_moves(rng, own, first, index)
            draw_flat(rng, own.system, state)
            proposed = _remainder(own, exact, exact.means[1 - current])
            if proposed - remainder > -exponential(rng) or (index < UNCORRECTED and not first):
                current, remainder = 1 - current, proposed
            else:
                _copy(exact.before, state)
            refresh(own.system, state.w)
            if learns and not first:
                means = exact.means[current]
                remainder += spread(exact.data, means, 1 / state.noise.dispersion)
                update_dispersion(rng, exact.data, state.noise, means, exact.width)
                remainder -= spread(exact.data, means, 1 / state.noise.dispersion)
        record(own.hierarchy, state, trace, row)


@kernel
def _copy(source: State, target: State) -> None:
    assign(target.w, 1.0, source.w, len(source.w))
    assign(target.local, 1.0, source.local, len(source.local))
    for b in range(len(source.scales)):
        target.scales[b] = source.scales[b]


@kernel
def _remainder(own: Subproblem, exact: Exact, means: Floats) -> float:
    """Return it up to terms in the dispersion alone, and leave exp(eta) in `means`."""
    data, w, system, total = exact.data, own.state.w, own.system, 0.0
    for start in range(0, len(data.weights), _RUN):
        size, eta = min(_RUN, len(data.weights) - start), means[start:]
        assign(eta, 1.0, data.offset[start:], size)
        for j in range(len(w)):
            if w[j]:
                add(eta, w[j], data.columns[j, start:], size)
        y, weights = data.columns[-1, start:], data.weights[start:]
        if own.data.augmentation == NONE:
            total += _weighted_dot(weights, y, eta, size)
        for i in range(size):
            if eta[i] > _LARGEST_LOG_ODDS and data.augmentation == _LOGISTIC:
                total -= weights[i] * (eta[i] - _LARGEST_LOG_ODDS)
                eta[i] = _LARGEST_LOG_ODDS
            eta[i] = math.exp(eta[i])
    if own.data.augmentation != NONE:
        return _count_remainder(data, means, own.state.noise.dispersion)
    if data.augmentation == _LOGISTIC:
        total -= _sum_log1p(data.weights, means)
    elif data.augmentation == POISSON:
        total -= dot(data.weights, means, len(data.weights))
    else:
        total -= spread(data, means, 1 / own.state.noise.dispersion)
    for loadings in system.loadings:
        total += (loadings[-1] - dot(loadings, w, len(w))) ** 2 / 2
    return total + dot(system.residual, system.residual, len(system.residual)) / 2


@kernel
def _count_remainder(data: Observations, means: Floats, dispersion: float) -> float:
    """A negative binomial and its surrogate share a right tail, which is cancelled beforehand."""
    total, size = 0.0, 1 / dispersion
    for i in range(len(data.weights)):
        _, trials, pivot = count_surrogate(data, i, dispersion)
        if data.augmentation == POISSON:
            total += data.weights[i] * (trials * math.log1p(means[i] / pivot) - means[i])
        elif pivot > size:
            exact = (data.columns[-1, i] + size) * math.log1p(size / means[i])
            total += data.weights[i] * (trials * math.log1p(pivot / means[i]) - exact)
    return total


@vectorised
def _weighted_dot(weights: Floats, a: Floats, b: Floats, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += weights[i] * a[i] * b[i]
    return total


@kernel
def _sum_log1p(weights: Floats, odds: Floats) -> float:
    """Rows of weight 1 share a logarithm, for as long as their product is far from overflow."""
    total, product = 0.0, 1.0
    for i in range(len(weights)):
        if weights[i] != 1 or odds[i] > 1e100:
            total += weights[i] * math.log1p(odds[i])
        else:
            product *= 1 + odds[i]
            if product > 1e100:
                total, product = total + math.log(product), 1.0
    return total + math.log(product)
