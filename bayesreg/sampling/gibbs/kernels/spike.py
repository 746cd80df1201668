"""Each group's move into or out of the model, with its coefficients integrated out."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.sampling.gibbs.kernels import block as blocks
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.compiled import exponential, gamma, kernel, uniform
from bayesreg.sampling.gibbs.kernels.joint import enlist
from bayesreg.sampling.gibbs.kernels.linear import add, dot
from bayesreg.sampling.gibbs.kernels.local import draw_coefficient
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)


@kernel
def update_spikes(
    rng: Generator, prior: Hierarchy, starts: Ints, system: System, state: State, block: Block
) -> None:
    w, local, scalars, residual = state.w, state.local, state.scalars, system.residual
    rows, noise, groups = len(residual), 1 / scalars.sigma**2, len(starts) - 1
    slab = variance(shared_variance(prior.relative, scalars), 1.0, 1.0)
    log_odds = math.log(scalars.inclusion / (1 - scalars.inclusion))
    # For one group at random the included terms may adjust too, which finds a masked effect.
    chosen = int(uniform(rng) * groups)
    terms = starts[chosen], starts[chosen + 1]
    others = enlist(prior, system, state, block, 0.0, terms)
    _update_group(rng, prior, system, state, block, terms, others, _needed(rng, log_odds))
    included = 0
    for group in range(groups):
        j, stop = starts[group], starts[group + 1]
        needed = _needed(rng, log_odds)
        if stop - j > 1:
            _update_group(rng, prior, system, state, block, (j, stop), np.int64(0), needed)
        else:
            v, precision = slab * prior.multipliers[j], system.squares[j] * noise
            score = dot(system.columns[j], residual, rows) * noise + precision * w[j]
            fit = score**2 * v / (1 + v * precision) / 2
            local[j] = fit > needed and fit - math.log(1 + v * precision) / 2 > needed
            if local[j] or w[j]:
                drawn = draw_coefficient(rng, v, score, precision) if local[j] else 0.0
                add(residual, w[j] - drawn, system.columns[j], rows)
                w[j] = drawn
        included += local[j] > 0
    a, b = prior.inclusion
    if a > 0:
        inside = gamma(rng, a + included)
        scalars.inclusion = inside / (inside + gamma(rng, b + groups - included))


@kernel
def _needed(rng: Generator, log_odds: float) -> float:
    """A group is in if its log Bayes factor is above this logistic draw, which is a Gibbs step."""
    return math.log(exponential(rng) / exponential(rng)) - log_odds


@kernel
def _update_group(
    rng: Generator,
    prior: Hierarchy,
    system: System,
    state: State,
    block: Block,
    terms: tuple[int, int],
    others: int,
    needed: float,
) -> None:
    """The first `others` members of the block are integrated out as well."""
    (start, stop), sigma, summary = terms, state.scalars.sigma, block.summary
    slab = variance(shared_variance(prior.relative, state.scalars), 1.0, 1.0)
    for j in range(start, stop):
        add(system.residual, state.w[j], system.columns[j], len(system.residual))
        state.w[j] = 0.0
        block.members[others + j - start] = j
        block.sd[others + j - start] = math.sqrt(slab * prior.multipliers[j]) / sigma
    blocks.gather(block, system, state.w, others + stop - start)
    with_group = summary.misfit / sigma**2 + summary.log_det
    blocks.gather(block, system, state.w, others)
    included = (summary.misfit / sigma**2 + summary.log_det - with_group) / 2 > needed
    for j in range(start, stop):
        state.local[j] = included
    if included:
        blocks.gather(block, system, state.w, others + stop - start)
    blocks.draw(rng, block, system, state.w, sigma)
