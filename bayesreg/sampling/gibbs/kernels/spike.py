"""Each group's move into or out of the model, with its coefficients integrated out."""

import math

from numpy.random import Generator

from bayesreg.arrays import Ints
from bayesreg.sampling.gibbs.kernels import block as blocks
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.compiled import exponential, gamma, kernel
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
    included = 0
    for group in range(groups):
        j, stop = starts[group], starts[group + 1]
        # A Gibbs step: the group is in if its log Bayes factor is above a logistic draw.
        needed = math.log(exponential(rng) / exponential(rng)) - log_odds
        if stop - j > 1:
            _update_group(rng, prior, system, state, block, j, stop, slab, needed)
        else:
            v, precision = slab * prior.multipliers[j], system.squares[j] * noise
            score = dot(system.columns[j], residual, rows) * noise + precision * w[j]
            fit = score**2 * v / (1 + v * precision) / 2
            local[j] = fit > needed and fit - math.log1p(v * precision) / 2 > needed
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
def _update_group(
    rng: Generator,
    prior: Hierarchy,
    system: System,
    state: State,
    block: Block,
    start: int,
    stop: int,
    slab: float,
    needed: float,
) -> None:
    sigma, residual = state.scalars.sigma, system.residual
    for j in range(start, stop):
        add(residual, state.w[j], system.columns[j], len(residual))
        state.w[j] = 0.0
        block.members[j - start] = j
        block.sd[j - start] = math.sqrt(slab * prior.multipliers[j]) / sigma
    blocks.gather(block, system, state.w, stop - start)
    blocks.evaluate(block, system.columns, 1.0)
    explained = dot(residual, residual, len(residual)) - block.summary.misfit
    included = (explained / sigma**2 - block.summary.log_det) / 2 > needed
    for j in range(start, stop):
        state.local[j] = included
    if included:
        blocks.draw(rng, block, system, state.w, sigma)
