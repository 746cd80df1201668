"""Updates of one local scale at a time, with its own coefficients integrated out.

Given the other coefficients, the log-likelihood of w is score w - precision w^2 / 2.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import inlined, kernel, routine
from bayesreg.sampling.gibbs.kernels import subset as subsets
from bayesreg.sampling.gibbs.kernels.columns import (
    add_column,
    column_dot,
)
from bayesreg.sampling.gibbs.kernels.density import TABLE, draw_local, local_log_density
from bayesreg.sampling.gibbs.kernels.linear import assign
from bayesreg.sampling.gibbs.kernels.state import (
    shared_variance,
    table_of,
    tilt,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.sampling.gibbs.kernels.subset import Subset
from bayesreg.sampling.gibbs.kernels.variates import exponential, normal, slice_sampler, uniform

# Of the jump's logistics. Their tails are heavier than those of a horseshoe's large scale.
_SPREAD = 0.7


@kernel
def draw_coefficient(rng: Generator, v: float, score: float, precision: float) -> float:
    posterior_variance = v / (1 + v * precision)
    return posterior_variance * score + math.sqrt(posterior_variance) * normal(rng)


@routine
def update_locals(rng: Generator, own: Subproblem, b: int) -> None:
    """Scan block b's lone terms. Where the data say little, a prior draw is mostly accepted."""
    hierarchy, system, state, starts = own.hierarchy, own.system, own.state, own.neighbours.starts
    w, local, residual, prior = state.w, state.local, system.residual, hierarchy.priors[b]
    density, table = prior.local, table_of(hierarchy, state, b)
    shared, centre = shared_variance(hierarchy, state, b), math.exp(density.centre)
    noise, back = 1 / state.noise.sigma**2, backwards(rng, own.reversible)
    for k in range(prior.group_start, prior.group_stop):
        group = nth(k, prior.group_start, prior.group_stop, back)
        j = starts[group]
        if starts[group + 1] - j > 1:
            continue
        multiplier, precision = hierarchy.multipliers[j], system.squares[j] * noise
        score = column_dot(system.columns, j, residual) * noise + precision * w[j]
        typical = shared.noise * multiplier * (shared.scale * centre) ** 2 * precision
        informed = score**2 > 5 * precision or typical > 0.5
        for stage in (back, not back):
            given = (density, table, shared, multiplier, score, precision, local[j])
            if informed and not stage:
                local[j] = update_informed(rng, given, back)
            # A tabulated law may have its mass in places that are far from its median.
            elif stage and (not informed or density.kind == TABLE):
                local[j] = _from_prior(rng, given, centre * draw_local(rng, density, table))
        drawn = draw_coefficient(rng, variance(shared, multiplier, local[j]), score, precision)
        add_column(system.columns, j, w[j] - drawn, residual)
        w[j] = drawn


@inlined
def _from_prior(rng: Generator, given: Any, proposal: float) -> float:
    _, _, shared, multiplier, score, precision, local = given
    old, new = variance(shared, multiplier, local), variance(shared, multiplier, proposal)
    before, after = 1 + old * precision, 1 + new * precision
    gain = score**2 * (new - old) / (before * after)
    before *= tilt(shared, multiplier, local)
    after *= tilt(shared, multiplier, proposal)
    return proposal if exceeds(uniform(rng), gain, before, after) else local


@routine
def update_shared_locals(rng: Generator, own: Subproblem, b: int) -> None:
    """Scan the groups of block b that share a local scale."""
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    w, local, starts, prior = state.w, state.local, own.neighbours.starts, hierarchy.priors[b]
    density, table, columns = prior.local, table_of(hierarchy, state, b), system.columns
    shared, centre = shared_variance(hierarchy, state, b), math.exp(density.centre)
    noise, back = 1 / state.noise.sigma**2, backwards(rng, own.reversible)
    for k in range(prior.group_start, prior.group_stop):
        group = nth(k, prior.group_start, prior.group_stop, back)
        j, size = starts[group], starts[group + 1] - starts[group]
        if size == 1:
            continue
        sd = math.sqrt(variance(shared, noise, local[j]))
        for i in range(j, j + size):
            subset.members[i - j], subset.sd[i - j] = i, sd * hierarchy.multipliers[i] ** 0.5
            if density.kind == TABLE:  # a leap from the table's floor would swamp w's digits
                add_column(columns, i, w[i], system.residual)
                w[i] = 0.0
        subsets.form_gram(subset, system, w, size, size)
        if density.kind == TABLE and uniform(rng) < 0.5:
            step = math.log(centre * draw_local(rng, density, table) / local[j])
            gain = -_evidence(0.0, subset, columns, noise) + _evidence(step, subset, columns, noise)
            step = step if gain > -exponential(rng) else 0.0
        else:
            power = (size - 1) * prior.by_size
            step = _shared(rng, 6.0, (density, table, local[j], subset, columns, noise, power))
        subsets.evaluate(subset, columns, math.exp(2 * step))
        subsets.draw(rng, subset, system, w, state.noise.sigma)
        assign(local[j:], math.exp(step), local[j:], size)


@slice_sampler
def _shared(step: float, given: Any) -> float:
    """The log density of a local scale that a group shares, with the group integrated out."""
    density, table, local, subset, columns, noise, power = given
    log_prior = local_log_density(density, table, math.log(local) + step) + power * step
    return log_prior + _evidence(step, subset, columns, noise)


@kernel
def _evidence(step: float, subset: Subset, columns: Floats, noise: float) -> float:
    subsets.evaluate(subset, columns, math.exp(2 * step))
    return -(subset.summary.misfit * noise + subset.summary.log_det) / 2


@kernel
def exceeds(level: float, gain: float, before: float, after: float) -> bool:
    """Return whether a ratio of evidences, sqrt(exp(gain) before / after), is above the level."""
    bound = level**2 * after
    return bound < before * (1 + gain) or bound < before * math.exp(gain)


@kernel
def update_informed(rng: Generator, given: Any, back: bool) -> float:
    """Jump between the prior's bulk and the scale that the data suggest, and refine by a slice."""
    density, table, shared, multiplier, score, precision, local = given
    for refine in (back, not back):
        at = (density, table, shared, multiplier, score, precision, local)
        local *= math.exp(_refine(rng, 6.0, at) if refine else _jump(rng, at))
    return local


@inlined
def _jump(rng: Generator, given: Any) -> float:
    """An independence proposal: an even mixture of two logistics in the logarithm."""
    density, _, shared, multiplier, score, precision, local = given
    bulk = density.centre - math.log(local)
    at_present = shared.noise * multiplier * (shared.scale * local) ** 2 * precision
    suggested = math.log(max(score**2 / precision, 1.0) / at_present) / 2
    share = uniform(rng)
    step = (bulk if uniform(rng) < 0.5 else suggested) + _SPREAD * math.log(share / (1 - share))
    forth = _logistic(step - bulk) + _logistic(step - suggested)
    back = _logistic(bulk) + _logistic(suggested)
    gain = _log_local(step, given) - _log_local(0.0, given) + math.log(back / forth)
    return step if gain > -exponential(rng) else 0.0


@kernel
def _logistic(x: float) -> float:
    tail = math.exp(-abs(x) / _SPREAD)
    return tail / (1 + tail) ** 2


@kernel
def _log_local(step: float, given: Any) -> float:
    density, table, shared, multiplier, score, precision, local = given
    moved = local * math.exp(step)
    v = variance(shared, multiplier, moved)
    log_prior = local_log_density(density, table, math.log(local) + step)
    spread = (1 + v * precision) * tilt(shared, multiplier, moved)
    return log_prior + (score**2 * v / (1 + v * precision) - math.log(spread)) / 2


@slice_sampler
def _refine(step: float, given: Any) -> float:
    return _log_local(step, given)
