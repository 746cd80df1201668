"""Updates of one local scale at a time, with its own coefficient integrated out.

Given the other coefficients, the log-likelihood of w is score w - precision w^2 / 2.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.sampling.gibbs.kernels.compiled import (
    exponential,
    kernel,
    normal,
    slice_sampler,
    uniform,
)
from bayesreg.sampling.gibbs.kernels.law import draw_local, local_log_density
from bayesreg.sampling.gibbs.kernels.linear import add, dot
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)

# Of the jump's logistics. Their tails are heavier than those of a horseshoe's large scale.
_SPREAD = 0.7


@kernel
def draw_coefficient(rng: Generator, v: float, score: float, precision: float) -> float:
    posterior_variance = v / (1 + v * precision)
    return posterior_variance * score + math.sqrt(posterior_variance) * normal(rng)


@kernel
def update_locals(rng: Generator, prior: Hierarchy, system: System, state: State) -> None:
    """Where the data say little, a draw from the prior is nearly always accepted."""
    w, local, residual, law = state.w, state.local, system.residual, prior.local
    shared, centre = shared_variance(prior.relative, state.scalars), math.exp(law.centre)
    rows, noise = len(residual), 1 / state.scalars.sigma**2
    for j in range(len(local)):
        column, multiplier = system.columns[j], prior.multipliers[j]
        precision = system.squares[j] * noise
        score = dot(column, residual, rows) * noise + precision * w[j]
        typical = shared.noise * multiplier * (shared.scale * centre) ** 2 * precision
        if score**2 > 5 * precision or typical > 0.5:
            given = (law, prior.table, shared, multiplier, score, precision, local[j])
            local[j] = update_informed(rng, given)
        else:
            proposal = centre * draw_local(rng, law, prior.table)
            old = variance(shared, multiplier, local[j])
            new = variance(shared, multiplier, proposal)
            before, after = 1 + old * precision, 1 + new * precision
            if exceeds(uniform(rng), score**2 * (new - old) / (before * after), before, after):
                local[j] = proposal
        drawn = draw_coefficient(rng, variance(shared, multiplier, local[j]), score, precision)
        add(residual, w[j] - drawn, column, rows)
        w[j] = drawn


@kernel
def exceeds(level: float, gain: float, before: float, after: float) -> bool:
    """Whether a ratio of evidences, sqrt(exp(gain) before / after), is above the level."""
    bound = level**2 * after
    return bound < before * (1 + gain) or bound < before * math.exp(gain)


@kernel
def update_informed(rng: Generator, given: Any) -> float:
    """Jump between the prior's bulk and the scale that the data suggest, then refine by a slice.

    The jump is an independence proposal: an even mixture of two logistics in the logarithm.
    """
    law, table, shared, multiplier, score, precision, local = given
    bulk = law.centre - math.log(local)
    at_present = shared.noise * multiplier * (shared.scale * local) ** 2 * precision
    suggested = math.log(max(score**2 / precision, 1.0) / at_present) / 2
    share = uniform(rng)
    step = (bulk if uniform(rng) < 0.5 else suggested) + _SPREAD * math.log(share / (1 - share))
    forth = _logistic(step - bulk) + _logistic(step - suggested)
    back = _logistic(bulk) + _logistic(suggested)
    gain = _log_local(step, given) - _log_local(0.0, given) + math.log(back / forth)
    if gain > -exponential(rng):
        local *= math.exp(step)
    return local * math.exp(
        _refine(rng, 6.0, (law, table, shared, multiplier, score, precision, local))
    )


@kernel
def _logistic(x: float) -> float:
    tail = math.exp(-abs(x) / _SPREAD)
    return tail / (1 + tail) ** 2


@kernel
def _log_local(step: float, given: Any) -> float:
    law, table, shared, multiplier, score, precision, local = given
    v = variance(shared, multiplier, local * math.exp(step))
    log_prior = local_log_density(law, table, math.log(local) + step)
    return log_prior + (score**2 * v / (1 + v * precision) - math.log(1 + v * precision)) / 2


@slice_sampler
def _refine(step: float, given: Any) -> float:
    return _log_local(step, given)


@kernel
def update_intercept(rng: Generator, prior: Hierarchy, system: System, state: State) -> None:
    """An intercept with a normal prior, if there is one, follows the penalised terms."""
    rows, noise = len(system.residual), 1 / state.scalars.sigma**2
    for j in range(len(state.local), len(system.squares)):
        precision = system.squares[j] * noise
        score = dot(system.columns[j], system.residual, rows) * noise + precision * state.w[j]
        drawn = draw_coefficient(rng, prior.intercept_variance, score, precision)
        add(system.residual, state.w[j] - drawn, system.columns[j], rows)
        state.w[j] = drawn
