"""Updates of one local scale at a time, with its own coefficients integrated out.

Given the other coefficients, the log-likelihood of w is score w - precision w^2 / 2.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.sampling.gibbs.kernels import subset as subsets
from bayesreg.sampling.gibbs.kernels.density import TABLE, draw_local, local_log_density
from bayesreg.sampling.gibbs.kernels.linear import add, assign, dot
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    table_of,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subset import Subset
from bayesreg.sampling.gibbs.kernels.variates import exponential, normal, slice_sampler, uniform

# Of the jump's logistics. Their tails are heavier than those of a horseshoe's large scale.
_SPREAD = 0.7


@kernel
def draw_coefficient(rng: Generator, v: float, score: float, precision: float) -> float:
    posterior_variance = v / (1 + v * precision)
    return posterior_variance * score + math.sqrt(posterior_variance) * normal(rng)


@kernel
def update_locals(
    rng: Generator,
    hierarchy: Hierarchy,
    b: int,
    starts: Ints,
    system: System,
    state: State,
    subset: Subset,
) -> None:
    """Scan block b. Where the data say little, a draw from the prior is nearly always accepted."""
    w, local, residual, prior = state.w, state.local, system.residual, hierarchy.priors[b]
    density, table = prior.local, table_of(hierarchy, state, b)
    shared, centre = shared_variance(hierarchy, state, b), math.exp(density.centre)
    rows, noise = len(residual), 1 / state.noise.sigma**2
    for group in range(prior.group_start, prior.group_stop):
        j, stop = starts[group], starts[group + 1]
        if stop - j > 1:
            sd = math.sqrt(variance(shared, noise, local[j]))
            for i in range(j, stop):
                subset.members[i - j], subset.sd[i - j] = i, sd * hierarchy.multipliers[i] ** 0.5
                if density.kind == TABLE:  # a leap from the table's floor would swamp w's digits
                    add(residual, w[i], system.columns[i], rows)
                    w[i] = 0.0
            subsets.form_gram(subset, system, w, stop - j, stop - j)
            step = _shared(rng, 6.0, (density, table, local[j], subset, system.columns, noise))
            if density.kind == TABLE:
                leap = math.log(centre * draw_local(rng, density, table) / local[j])
                gain = _evidence(leap, subset, system.columns, noise)
                gain -= _evidence(step, subset, system.columns, noise)
                step = leap if gain > -exponential(rng) else step
            subsets.evaluate(subset, system.columns, math.exp(2 * step))
            subsets.draw(rng, subset, system, w, state.noise.sigma)
            assign(local[j:], math.exp(step), local[j:], stop - j)
            continue
        column, multiplier = system.columns[j], hierarchy.multipliers[j]
        precision = system.squares[j] * noise
        score = dot(column, residual, rows) * noise + precision * w[j]
        typical = shared.noise * multiplier * (shared.scale * centre) ** 2 * precision
        informed = score**2 > 5 * precision or typical > 0.5
        if informed:
            given = (density, table, shared, multiplier, score, precision, local[j])
            local[j] = update_informed(rng, given)
        # A tabulated law may have its mass in places that are far from its median.
        if not informed or density.kind == TABLE:
            proposal = centre * draw_local(rng, density, table)
            old = variance(shared, multiplier, local[j])
            new = variance(shared, multiplier, proposal)
            before, after = 1 + old * precision, 1 + new * precision
            if exceeds(uniform(rng), score**2 * (new - old) / (before * after), before, after):
                local[j] = proposal
        drawn = draw_coefficient(rng, variance(shared, multiplier, local[j]), score, precision)
        add(residual, w[j] - drawn, column, rows)
        w[j] = drawn


@slice_sampler
def _shared(step: float, given: Any) -> float:
    """The log density of a local scale that a group shares, with the group integrated out."""
    density, table, local, subset, columns, noise = given
    log_prior = local_log_density(density, table, math.log(local) + step)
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
def update_informed(rng: Generator, given: Any) -> float:
    """Jump between the prior's bulk and the scale that the data suggest, then refine by a slice.

    The jump is an independence proposal: an even mixture of two logistics in the logarithm.
    """
    density, table, shared, multiplier, score, precision, local = given
    bulk = density.centre - math.log(local)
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
        _refine(rng, 6.0, (density, table, shared, multiplier, score, precision, local))
    )


@kernel
def _logistic(x: float) -> float:
    tail = math.exp(-abs(x) / _SPREAD)
    return tail / (1 + tail) ** 2


@kernel
def _log_local(step: float, given: Any) -> float:
    density, table, shared, multiplier, score, precision, local = given
    v = variance(shared, multiplier, local * math.exp(step))
    log_prior = local_log_density(density, table, math.log(local) + step)
    return log_prior + (score**2 * v / (1 + v * precision) - math.log(1 + v * precision)) / 2


@slice_sampler
def _refine(step: float, given: Any) -> float:
    return _log_local(step, given)
