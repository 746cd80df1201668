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


@kernel
def log_evidence(v: float, score: float, precision: float) -> float:
    """The log Bayes factor of w ~ N(0, v) against w = 0."""
    return (score**2 * v / (1 + v * precision) - math.log1p(v * precision)) / 2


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
            local[j] = _update_informed(rng, given, typical)
        else:
            proposal = centre * draw_local(rng, law, prior.table)
            old, new = (
                variance(shared, multiplier, local[j]),
                variance(shared, multiplier, proposal),
            )
            if _accepts(rng, old, new, score, precision):
                local[j] = proposal
        drawn = draw_coefficient(rng, variance(shared, multiplier, local[j]), score, precision)
        add(residual, w[j] - drawn, column, rows)
        w[j] = drawn


@kernel
def _accepts(rng: Generator, old: float, new: float, score: float, precision: float) -> bool:
    """Metropolis on the evidence, squared. exp(x) >= 1 + x settles most cases without exp."""
    before, after = 1 + old * precision, 1 + new * precision
    exponent = score**2 * (new - old) / (before * after)
    level = uniform(rng) ** 2 * after
    return level < before * (1 + exponent) or level < before * math.exp(exponent)


@kernel
def _update_informed(rng: Generator, given: Any, typical: float) -> float:
    """Jump between the prior's bulk and the scale that the data suggest, then refine by a slice.

    The jump is an independence proposal: an even mixture of two logistics in the logarithm.
    """
    law, table, shared, multiplier, score, precision, local = given
    bulk = law.centre - math.log(local)
    suggested = bulk + math.log(max(score**2 / precision, 1.0) / typical) / 2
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


_SPREAD = 0.7


@kernel
def _logistic(x: float) -> float:
    tail = math.exp(-abs(x) / _SPREAD)
    return tail / (1 + tail) ** 2


@kernel
def _log_local(step: float, given: Any) -> float:
    law, table, shared, multiplier, score, precision, local = given
    v = variance(shared, multiplier, local * math.exp(step))
    return local_log_density(law, table, math.log(local) + step) + log_evidence(v, score, precision)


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
