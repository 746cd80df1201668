"""Each group's move into or out of the model, with its coefficients integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.sampling.gibbs.kernels import subset as subsets
from bayesreg.sampling.gibbs.kernels.columns import (
    add_column,
    column_dot,
)
from bayesreg.sampling.gibbs.kernels.joint import select_active
from bayesreg.sampling.gibbs.kernels.local import draw_coefficient
from bayesreg.sampling.gibbs.kernels.state import (
    State,
    shared_variance,
    variance,
)
from bayesreg.sampling.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.sampling.gibbs.kernels.variates import exponential, gamma, uniform


@routine
def find_masked(rng: Generator, own: Subproblem, b: int) -> None:
    """For one group at random the active terms may adjust too, which finds a masked effect."""
    prior, starts = own.hierarchy.priors[b], own.neighbours.starts
    chosen = prior.group_start + int(uniform(rng) * (prior.group_stop - prior.group_start))
    terms = starts[chosen], starts[chosen + 1]
    others = select_active(own.hierarchy, own.system, own.state, own.subset, terms)
    _update_group(rng, own, b, terms, others)


@routine
def update_spikes(rng: Generator, own: Subproblem, b: int) -> None:
    hierarchy, system, state, starts = own.hierarchy, own.system, own.state, own.neighbours.starts
    w, local, noise, prior = state.w, state.local, 1 / state.noise.sigma**2, hierarchy.priors[b]
    slab = variance(shared_variance(hierarchy, state, b), 1.0, 1.0)
    log_odds, back = _log_odds(state, b), backwards(rng, own.reversible)
    for k in range(prior.group_start, prior.group_stop):
        group = nth(k, prior.group_start, prior.group_stop, back)
        j, stop = starts[group], starts[group + 1]
        if stop - j > 1:
            _update_group(rng, own, b, (j, stop), np.int64(0))
            continue
        needed = _needed(rng, log_odds + hierarchy.log_odds[j])
        v, precision = slab * hierarchy.multipliers[j], system.squares[j] * noise
        score = column_dot(system.columns, j, system.residual) * noise + precision * w[j]
        fit = score**2 * v / (1 + v * precision) / 2
        local[j] = fit > needed and fit - math.log(1 + v * precision) / 2 > needed
        if local[j] or w[j]:
            drawn = draw_coefficient(rng, v, score, precision) if local[j] else 0.0
            add_column(system.columns, j, w[j] - drawn, system.residual)
            w[j] = drawn


@routine
def draw_inclusion(rng: Generator, own: Subproblem, b: int) -> None:
    prior, included = own.hierarchy.priors[b], 0
    for group in range(prior.group_start, prior.group_stop):
        included += own.state.local[own.neighbours.starts[group]] > 0
    inside = gamma(rng, prior.a + included)
    outside = gamma(rng, prior.b + prior.group_stop - prior.group_start - included)
    own.state.scales[b].inclusion = inside / (inside + outside)


@kernel
def _log_odds(state: State, b: int) -> float:
    return math.log(state.scales[b].inclusion / (1 - state.scales[b].inclusion))


@kernel
def _needed(rng: Generator, log_odds: float) -> float:
    """A group is in if its log Bayes factor is above this logistic draw, which is a Gibbs step."""
    return math.log(exponential(rng) / exponential(rng)) - log_odds


@kernel
def _update_group(
    rng: Generator, own: Subproblem, b: int, terms: tuple[int, int], others: int
) -> None:
    """The first `others` members of the subset are integrated out as well."""
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    (start, stop), multipliers = terms, hierarchy.multipliers
    slab = variance(shared_variance(hierarchy, state, b), 1.0, 1.0)
    needed = _needed(rng, _log_odds(state, b) + hierarchy.log_odds[start])
    sigma, summary, count = state.noise.sigma, subset.summary, others + stop - start
    for j in range(start, stop):
        add_column(system.columns, j, state.w[j], system.residual)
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
