"""Each group's move into or out of the model, with its coefficients integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.sampling.gibbs.kernels import subset as subsets
from bayesreg.sampling.gibbs.kernels.joint import select_active
from bayesreg.sampling.gibbs.kernels.linear import add, dot
from bayesreg.sampling.gibbs.kernels.local import draw_coefficient
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subset import Subset
from bayesreg.sampling.gibbs.kernels.variates import exponential, gamma, uniform


@kernel
def update_spikes(
    rng: Generator,
    hierarchy: Hierarchy,
    b: int,
    starts: Ints,
    system: System,
    state: State,
    subset: Subset,
) -> None:
    w, local, scales, residual = state.w, state.local, state.scales[b], system.residual
    rows, noise, prior = len(residual), 1 / state.noise.sigma**2, hierarchy.priors[b]
    slab = variance(shared_variance(hierarchy, state, b), 1.0, 1.0)
    log_odds = math.log(scales.inclusion / (1 - scales.inclusion))
    groups, given = prior.group_stop - prior.group_start, (hierarchy.multipliers, slab)
    # For one group at random the active terms may adjust too, which finds a masked effect.
    chosen = prior.group_start + int(uniform(rng) * groups)
    terms = starts[chosen], starts[chosen + 1]
    others = select_active(hierarchy, system, state, subset, terms)
    needed = _needed(rng, log_odds + hierarchy.log_odds[terms[0]])
    _update_group(rng, given, system, state, subset, terms, others, needed)
    included = 0
    for group in range(prior.group_start, prior.group_stop):
        j, stop = starts[group], starts[group + 1]
        needed = _needed(rng, log_odds + hierarchy.log_odds[j])
        if stop - j > 1:
            _update_group(rng, given, system, state, subset, (j, stop), np.int64(0), needed)
        else:
            v, precision = slab * hierarchy.multipliers[j], system.squares[j] * noise
            score = dot(system.columns[j], residual, rows) * noise + precision * w[j]
            fit = score**2 * v / (1 + v * precision) / 2
            local[j] = fit > needed and fit - math.log(1 + v * precision) / 2 > needed
            if local[j] or w[j]:
                drawn = draw_coefficient(rng, v, score, precision) if local[j] else 0.0
                add(residual, w[j] - drawn, system.columns[j], rows)
                w[j] = drawn
        included += local[j] > 0
    if prior.a > 0:
        inside = gamma(rng, prior.a + included)
        scales.inclusion = inside / (inside + gamma(rng, prior.b + groups - included))


@kernel
def _needed(rng: Generator, log_odds: float) -> float:
    """A group is in if its log Bayes factor is above this logistic draw, which is a Gibbs step."""
    return math.log(exponential(rng) / exponential(rng)) - log_odds


@kernel
def _update_group(
    rng: Generator,
    given: tuple[Floats, float],
    system: System,
    state: State,
    subset: Subset,
    terms: tuple[int, int],
    others: int,
    needed: float,
) -> None:
    """The first `others` members of the subset are integrated out as well."""
    (start, stop), (multipliers, slab) = terms, given
    sigma, summary, count = state.noise.sigma, subset.summary, others + stop - start
    for j in range(start, stop):
        add(system.residual, state.w[j], system.columns[j], len(system.residual))
        state.w[j] = 0.0
        subset.members[others + j - start] = j
        subset.sd[others + j - start] = math.sqrt(slab * multipliers[j]) / sigma
    subsets.form_gram(subset, system, state.w, count, count)
    with_group = summary.misfit / sigma**2 + summary.log_det
    subsets.form_gram(subset, system, state.w, others, others)
    included = (summary.misfit / sigma**2 + summary.log_det - with_group) / 2 > needed
    for j in range(start, stop):
        state.local[j] = included
    if included:
        subsets.form_gram(subset, system, state.w, count, count)
    subsets.draw(rng, subset, system, state.w, sigma)
