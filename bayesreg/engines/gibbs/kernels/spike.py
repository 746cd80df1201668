"""Each group's move into or out of the model, with its coefficients integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.compiled import inlined, kernel, routine
from bayesreg.engines.gibbs.kernels import subset as subsets
from bayesreg.engines.gibbs.kernels import visits
from bayesreg.engines.gibbs.kernels.columns import add_column
from bayesreg.engines.gibbs.kernels.joint import select_active
from bayesreg.engines.gibbs.kernels.local import log_bayes_factor, redraw, weigh
from bayesreg.engines.gibbs.kernels.state import (
    State,
    has_bound,
    shared_variance,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem
from bayesreg.engines.gibbs.kernels.variates import exponential, gamma, uniform

# A term that is out gets about so many visits for each sweep that it spends in the model.
EAGERNESS = 40.0


@routine
def find_masked(rng: Generator, own: Subproblem, b: int) -> None:
    """For one group at random the active terms may adjust too, which finds a masked effect."""
    prior, starts = own.hierarchy.priors[b], own.neighbours.starts
    chosen = prior.group_start + int(uniform(rng) * (prior.group_stop - prior.group_start))
    terms = starts[chosen], starts[chosen + 1]
    if not has_bound(own.hierarchy, terms):
        others = select_active(own.hierarchy, own.system, own.state, own.subset, terms)
        odds = log_odds_of(own.state, b) + own.hierarchy.log_odds[terms[0]]
        _update_group(rng, own, b, terms, others, threshold(rng, odds))


@routine
def update_spikes(rng: Generator, own: Subproblem, b: int) -> None:
    hierarchy, state, starts = own.hierarchy, own.state, own.neighbours.starts
    slab, prior = variance(shared_variance(hierarchy, state, b), 1.0, 1.0), hierarchy.priors[b]
    log_odds, scan, group = (
        log_odds_of(state, b),
        visits.begin(rng, own, b, 0.0, EAGERNESS),
        -1,
    )
    for _ in range(len(starts)):
        group = visits.following(rng, scan, group)
        if group < 0:
            break
        j, stop, log_q = starts[group], starts[group + 1], visits.log_rate(scan, group)
        odds, was_in = log_odds + hierarchy.log_odds[j], state.local[j] > 0
        needed = threshold(rng, odds - log_q)
        if stop - j == prior.width:
            v, evidence = slab * hierarchy.multipliers[j], weigh(own, j, prior.width)
            gain = log_bayes_factor(v, evidence)
            if gain > needed or was_in:
                redraw(rng, own, j, v * (gain > needed), evidence)
                for i in range(j, stop):
                    state.local[i] = gain > needed
        elif has_bound(hierarchy, (j, stop)):
            gain = _update_in_turn(rng, own, b, (j, stop), needed)
        else:
            gain = _update_group(rng, own, b, (j, stop), np.int64(0), needed)
        if scan.age:
            visits.learn(scan, group, log_q, was_in, 1 / (1 + math.exp(-odds - gain)))


@inlined
def _update_in_turn(
    rng: Generator, own: Subproblem, b: int, terms: tuple[int, int], needed: float
) -> float:
    """A group with a sign has no closed Bayes factor, so its terms are put in one after another.

    Each is drawn given those before it, unless the group is in already. The product of their
    Bayes factors is then the ratio of the posterior to that proposal.
    """
    system, state, (start, stop), kept = own.system, own.state, terms, own.subset.sd
    slab = variance(shared_variance(own.hierarchy, state, b), 1.0, 1.0)
    gain = 0.0
    for j in range(start, stop):
        add_column(system.columns, j, state.w[j], system.residual)
        kept[j], state.w[j] = state.w[j], 0.0
    for j in range(start, stop):
        v, evidence = slab * own.hierarchy.multipliers[j], weigh(own, j, np.int64(1))
        gain += log_bayes_factor(v, evidence)
        if state.local[j]:
            add_column(system.columns, j, -kept[j], system.residual)
            state.w[j] = kept[j]
        else:
            redraw(rng, own, j, v, evidence)
    for j in range(start, stop):
        state.local[j] = gain > needed
        if not state.local[j]:
            add_column(system.columns, j, state.w[j], system.residual)
            state.w[j] = 0.0
    return gain


@routine
def draw_inclusion(rng: Generator, own: Subproblem, b: int) -> None:
    prior, included = own.hierarchy.priors[b], 0
    for group in range(prior.group_start, prior.group_stop):
        included += own.state.local[own.neighbours.starts[group]] > 0
    inside = gamma(rng, prior.a + included)
    outside = gamma(rng, prior.b + prior.group_stop - prior.group_start - included)
    own.state.scales[b].inclusion = inside / (inside + outside)


@kernel
def log_odds_of(state: State, b: int) -> float:
    return math.log(state.scales[b].inclusion / (1 - state.scales[b].inclusion))


@kernel
def threshold(rng: Generator, log_odds: float) -> float:
    """A group is in if its log Bayes factor is above this logistic draw, which is a Gibbs step."""
    return math.log(exponential(rng) / exponential(rng)) - log_odds


@kernel
def _update_group(
    rng: Generator, own: Subproblem, b: int, terms: tuple[int, int], others: int, needed: float
) -> float:
    """Return its log Bayes factor, with the first `others` in the subset integrated out too."""
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    (start, stop), multipliers = terms, hierarchy.multipliers
    slab = variance(shared_variance(hierarchy, state, b), 1.0, 1.0)
    sigma, summary, count = state.noise.sigma, subset.summary, others + stop - start
    for j in range(start, stop):
        add_column(system.columns, j, state.w[j], system.residual)
        state.w[j] = 0.0
        subset.members[others + j - start] = j
        subset.sd[others + j - start] = math.sqrt(slab * multipliers[j]) / sigma
    subsets.form_gram(subset, system, state.w, count, count)
    with_group = summary.misfit / sigma**2 + summary.log_det
    subsets.form_gram(subset, system, state.w, others, others)
    gain = (summary.misfit / sigma**2 + summary.log_det - with_group) / 2
    for j in range(start, stop):
        state.local[j] = gain > needed
    if gain > needed:
        subsets.form_gram(subset, system, state.w, count, count)
    subsets.draw(rng, subset, system, state.w, sigma)
    return gain
