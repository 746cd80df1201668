"""A move of one of the family's parameters, with all that follows it along a ridge.

A dispersion may trade against the intercept, or `zero` against the mean of its random effects. A
move of the parameter alone is then short. This one draws it from near its marginal, moves the rest
along their regression on it, and is accepted by Metropolis-Hastings.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels import mixed
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density
from bayesreg.engines.gibbs.kernels.scales import log_sigma_at, move_sigma, with_tied_blocks
from bayesreg.engines.gibbs.kernels.state import is_within, shared_variance, variance
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import uniform


class Ridges(NamedTuple):
    """Each array but the first has a row for each parameter. Slopes are on its link's scale."""

    odds: Ints  # whether a parameter's link is the logit, and not the logarithm
    marginals: Floats  # the centre and scale of a logistic law. A scale of 0 means no ridge.
    parameters: Floats
    w: Floats
    effects: Floats  # of the first term of each factor, in all its levels


@kernel
def _linked(value: float, odds: int) -> float:
    return math.log(value) - (math.log1p(-value) if odds else 0.0)


@kernel
def propose(rng: Generator, own: Subproblem, ridges: Ridges, k: int) -> tuple[float, float]:
    """Return a step, and the log of the ratio of the proposal's densities."""
    centre, scale = ridges.marginals[k, 0], ridges.marginals[k, 1]
    old = (_linked(own.state.parameters[k], ridges.odds[k]) - centre) / scale
    new = _linked(uniform(rng), 1)
    return scale * (new - old), _log_logistic(old) - _log_logistic(new)


@kernel
def _log_logistic(x: float) -> float:
    return -abs(x) - 2 * math.log1p(math.exp(-abs(x)))


@kernel
def move(own: Subproblem, effects: Any, ridges: Ridges, k: int, step: float) -> float:
    """Take the step, and return the change in the log prior."""
    hierarchy, state, total, of_sigma = own.hierarchy, own.state, 0.0, 0.0
    for i in range(len(state.parameters)):
        change = step * ridges.parameters[k, i]
        if change:
            parameter, old, odds = hierarchy.parameters[i], state.parameters[i], ridges.odds[i]
            new = math.exp(_linked(old, odds) + change)
            state.parameters[i] = new = min(new / (1 + new), 1 - 1e-16) if odds else new
            total += log_density(parameter.density, math.log(new))
            total -= log_density(parameter.density, math.log(old))
            total += math.log1p(-new) - math.log1p(-old) if odds else 0.0
            of_sigma += parameter.share * change
    for b in range(len(hierarchy.priors)):
        prior, shared = hierarchy.priors[b], shared_variance(hierarchy, state, b)
        is_tied = of_sigma != 0 and prior.relative and prior.scale.kind == FIXED
        for j in range(prior.start, prior.start if is_tied else prior.stop):
            change = step * ridges.w[k, j]
            if state.local[j] and change:
                v = variance(shared, hierarchy.multipliers[j], state.local[j])
                total -= change * (state.w[j] + change / 2) / v
                state.w[j] += change
                total = total if is_within(hierarchy, j, state.w[j]) else -math.inf
    for j in range(len(state.local), len(state.w)):
        state.w[j] += step * ridges.w[k, j]
    if of_sigma:
        dof, misfit = with_tied_blocks(hierarchy, state, 0.0, 0.0)
        given = hierarchy, state, dof, misfit
        total += log_sigma_at(of_sigma, given) - log_sigma_at(0.0, given)
        move_sigma(hierarchy, state, math.exp(of_sigma))
    if effects is not None:
        for f in range(ridges.effects.shape[1]):
            total += mixed.shift_levels(effects[0], effects[1], f, step * ridges.effects[k, f])
    return total
