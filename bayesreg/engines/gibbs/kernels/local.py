"""Updates of one local scale at a time, with its own coefficients integrated out.

Given the other coefficients, the log-likelihood of w is score w - precision w^2 / 2.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.compiled import inlined, kernel, routine
from bayesreg.engines.gibbs.kernels import subset as subsets
from bayesreg.engines.gibbs.kernels import visits
from bayesreg.engines.gibbs.kernels.columns import add_column, column_dot
from bayesreg.engines.gibbs.kernels.density import FIXED, TABLE, draw_local, local_log_density
from bayesreg.engines.gibbs.kernels.linear import assign
from bayesreg.engines.gibbs.kernels.state import (
    Hierarchy,
    has_bound,
    is_bounded,
    shared_variance,
    table_of,
    tilt,
    typical_share,
    variance,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards, nth
from bayesreg.engines.gibbs.kernels.subset import Subset
from bayesreg.engines.gibbs.kernels.variates import (
    exponential,
    normal,
    slice_sampler,
    truncated_normal,
    uniform,
)
from bayesreg.families.kernels.special import log_normal_tail

# Of the jump's logistics. Their tails are heavier than those of a horseshoe's large scale.
_SPREAD = 0.7
# A term whose prior variance is below this share of its sampling variance mixes well on its own.
ACTIVE = 0.5
# A small scale gets about so many visits for each scan in which it is large.
_EAGERNESS = 4.0


class Evidence(NamedTuple):
    """What the data say about the `width` coefficients of a lone term, given all the others."""

    squares: float  # of their scores
    precision: float  # of each
    width: int
    signed: Any  # whether they are held to a sign
    scores: Floats  # each times that sign


@kernel
def draw_coefficient(rng: Generator, v: float, score: float, precision: float) -> float:
    posterior_variance = v / (1 + v * precision)
    return posterior_variance * score + math.sqrt(posterior_variance) * normal(rng)


@kernel
def draw_within(
    rng: Generator, hierarchy: Hierarchy, j: int, v: float, score: float, precision: float
) -> float:
    """The same, within column j's bounds."""
    if not is_bounded(hierarchy, j):
        return draw_coefficient(rng, v, score, precision)
    sd = math.sqrt(v / (1 + v * precision))
    lower, upper = hierarchy.bounds[j, 0], hierarchy.bounds[j, 1]
    z = truncated_normal(rng, lower / sd - sd * score, upper / sd - sd * score)
    return min(max(sd * (sd * score + z), lower), upper)


@inlined
def weigh(own: Subproblem, j: int, width: int) -> Evidence:
    """Return the evidence on the columns from j. It lasts until the subset is next used."""
    system, scores, noise = own.system, own.subset.stretch, 1 / own.state.noise.sigma**2
    precision = squares = 0.0
    for c in range(width):
        score = column_dot(system.columns, j + c, system.residual) * noise
        precision = system.squares[j] * noise
        scores[c] = _sign(own.hierarchy, j) * (score + precision * own.state.w[j + c])
        squares += scores[c] ** 2
    return Evidence(squares, precision, width, is_bounded(own.hierarchy, j), scores)


@kernel
def _sign(hierarchy: Hierarchy, j: int) -> float:
    return -1.0 if hierarchy.bounds[j, 1] == 0 else 1.0


@inlined
def redraw(rng: Generator, own: Subproblem, j: int, v: float, evidence: Evidence) -> None:
    """Draw the coefficients that were weighed, under the prior variance v, which may be 0."""
    hierarchy, w = own.hierarchy, own.state.w
    for c in range(evidence.width):
        score = _sign(hierarchy, j) * evidence.scores[c]
        drawn = draw_within(rng, hierarchy, j, v, score, evidence.precision) if v else 0.0
        add_column(own.system.columns, j + c, w[j + c] - drawn, own.system.residual)
        w[j + c] = drawn


@kernel
def log_bayes_factor(v: float, evidence: Evidence) -> float:
    """Return that of a prior variance v against 0."""
    spread = 1 + v * evidence.precision
    plain = (evidence.squares * v / spread - evidence.width * math.log(spread)) / 2
    return plain + _log_sign_factor(v, evidence)


@kernel
def _log_sign_factor(v: float, evidence: Evidence) -> float:
    """A sign multiplies a Bayes factor by its posterior probability over its prior one."""
    total = 0.0
    for c in range(evidence.width * evidence.signed):
        z = evidence.scores[c] * math.sqrt(v / (1 + v * evidence.precision))
        total += math.log(2.0) + log_normal_tail(-z)
    return total


@routine
def draw_singly(rng: Generator, own: Subproblem, b: int) -> None:
    """Draw one at a time block b's coefficients that have a bound, or have no local scale."""
    hierarchy, state, prior = own.hierarchy, own.state, own.hierarchy.priors[b]
    shared, back = shared_variance(hierarchy, state, b), backwards(rng, own.reversible)
    for k in range(prior.start, prior.stop):
        j = nth(k, prior.start, prior.stop, back)
        if (is_bounded(hierarchy, j) or prior.local.kind == FIXED) and state.local[j]:
            v = variance(shared, hierarchy.multipliers[j], state.local[j])
            redraw(rng, own, j, v, weigh(own, j, np.int64(1)))


@routine
def update_locals(rng: Generator, own: Subproblem, b: int) -> None:
    """Scan block b's lone terms. Where the data say little, a prior draw is mostly accepted."""
    hierarchy, state, starts = own.hierarchy, own.state, own.neighbours.starts
    prior, back = hierarchy.priors[b], backwards(rng, own.reversible)
    density, table, width = prior.local, table_of(hierarchy, state, b), prior.width
    shared, centre = shared_variance(hierarchy, state, b), math.exp(density.centre)
    for k in range(prior.group_start, prior.group_stop):
        group = nth(k, prior.group_start, prior.group_stop, back)
        j = starts[group]
        if starts[group + 1] - j > width:
            continue
        multiplier, local, evidence = hierarchy.multipliers[j], state.local[j], weigh(own, j, width)
        typical = shared.noise * multiplier * (shared.scale * centre) ** 2 * evidence.precision
        informed = evidence.squares > (3 + 2 * width) * evidence.precision or typical > 0.5
        for stage in (back, not back):
            given = (density, table, shared, multiplier, evidence, local)
            if informed and not stage:
                local = update_informed(rng, given, back)
            # A tabulated law may have its mass in places that are far from its median.
            elif stage and (not informed or density.kind == TABLE):
                local = _from_prior(rng, given, centre * draw_local(rng, density, table))
        for c in range(width):
            state.local[j + c] = local
        redraw(rng, own, j, variance(shared, multiplier, local), evidence)


@routine
def update_some_locals(rng: Generator, own: Subproblem, b: int) -> None:
    """Let block b's large local scales jump, and a few of the others: see `visits`."""
    hierarchy, state, starts = own.hierarchy, own.state, own.neighbours.starts
    prior, shared = hierarchy.priors[b], shared_variance(hierarchy, state, b)
    limit = math.sqrt(ACTIVE / typical_share(hierarchy, b, own.system, state))
    scan, group = visits.begin(rng, own, b, limit, _EAGERNESS), -1
    for _ in range(len(starts)):
        group = visits.following(rng, scan, group)
        if group < 0:
            break
        j, log_q = starts[group], visits.log_rate(scan, group)
        multiplier, local, evidence = (
            hierarchy.multipliers[j],
            state.local[j],
            weigh(own, j, prior.width),
        )
        given = (prior.local, table_of(hierarchy, state, b), shared, multiplier, evidence, local)
        if scan.age:
            visits.learn(scan, group, log_q, local > limit, 1.0 * (local > limit))
        step = _jump(rng, given, math.log(limit / local), -log_q)
        if step:
            assign(state.local[j:], math.exp(step), state.local[j:], prior.width)
            redraw(rng, own, j, variance(shared, multiplier, state.local[j]), evidence)


@inlined
def _from_prior(rng: Generator, given: Any, proposal: float) -> float:
    _, _, shared, multiplier, evidence, local = given
    old, new = variance(shared, multiplier, local), variance(shared, multiplier, proposal)
    before, after = 1 + old * evidence.precision, 1 + new * evidence.precision
    gain = evidence.squares * (new - old) / (before * after)
    if evidence.signed or evidence.width > 1:
        gain = 2 * (log_bayes_factor(new, evidence) - log_bayes_factor(old, evidence))
        before = after = 1.0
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
        if size == prior.width:
            continue
        power = (size - 1) * prior.by_size
        if has_bound(hierarchy, (j, j + size)):  # which cannot be integrated out
            squares = 0.0
            for i in range(j, j + size):
                squares += w[i] ** 2 / variance(shared, hierarchy.multipliers[i], local[i])
            step = move_given_w(rng, 6.0, (density, table, local[j], squares, power - size))
            assign(local[j:], math.exp(step), local[j:], size)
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
            step = move_integrated(
                rng, 6.0, (density, table, local[j], subset, columns, noise, power)
            )
        subsets.evaluate(subset, columns, math.exp(2 * step))
        subsets.draw(rng, subset, system, w, state.noise.sigma)
        assign(local[j:], math.exp(step), local[j:], size)


@slice_sampler
def move_integrated(step: float, given: Any) -> float:
    """The log density of a local scale that a group shares, with the group integrated out."""
    density, table, local, subset, columns, noise, power = given
    log_prior = local_log_density(density, table, math.log(local) + step) + power * step
    return log_prior + _evidence(step, subset, columns, noise)


@slice_sampler
def move_given_w(step: float, given: Any) -> float:
    density, table, local, squares, power = given
    log_prior = local_log_density(density, table, math.log(local) + step)
    return log_prior + power * step - squares * math.exp(-2 * step) / 2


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
    density, table, shared, multiplier, evidence, local = given
    for refine in (back, not back):
        at = (density, table, shared, multiplier, evidence, local)
        local *= math.exp(_refine(rng, 6.0, at) if refine else _jump(rng, at, 0.0, 0.0))
    return local


@inlined
def _jump(rng: Generator, given: Any, limit: float, bonus: float) -> float:
    """An independence proposal: an even mixture of two logistics in the logarithm.

    The log density has a `bonus` where the step is above the `limit`.
    """
    density, _, shared, multiplier, evidence, local = given
    bulk, precision = density.centre - math.log(local), evidence.precision
    at_present = shared.noise * multiplier * (shared.scale * local) ** 2 * precision
    suggested = math.log(max(evidence.squares / evidence.width / precision, 1.0) / at_present) / 2
    share = uniform(rng)
    step = (bulk if uniform(rng) < 0.5 else suggested) + _SPREAD * math.log(share / (1 - share))
    forth = _logistic(step - bulk) + _logistic(step - suggested)
    back = _logistic(bulk) + _logistic(suggested)
    gain = _log_local(step, given) - _log_local(0.0, given) + math.log(back / forth)
    gain += bonus * (int(step > limit) - int(limit < 0))
    return step if gain > -exponential(rng) else 0.0


@kernel
def _logistic(x: float) -> float:
    tail = math.exp(-abs(x) / _SPREAD)
    return tail / (1 + tail) ** 2


@kernel
def _log_local(step: float, given: Any) -> float:
    density, table, shared, multiplier, evidence, local = given
    moved = local * math.exp(step)
    log_prior = local_log_density(density, table, math.log(local) + step)
    if shared.net:
        log_prior -= math.log(tilt(shared, multiplier, moved)) / 2
    return log_prior + log_bayes_factor(variance(shared, multiplier, moved), evidence)


@slice_sampler
def _refine(step: float, given: Any) -> float:
    return _log_local(step, given)
