"""Moves of the global scales that need no factorisation.

Given all of w, the global scale of a sparse prior is pinned by thousands of terms that only echo
it. So each term is first labelled at random, the more likely `loose` the less the data say about
it. As the scale moves, loose terms keep their local scales and their coefficients follow it,
while held terms keep their coefficients and their prior variances. This interweaves the centred
and non-centred forms (Yu and Meng, 2011) term by term.

With x = (scale local)^2, and t the prior variance without a slab over the sampling variance, a
term is loose with probability exp(-t) / sqrt(1 + x / slab_scale^2). The root cancels the one in
its normal density, so that all loose terms enter through sums.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.arrays import Floats
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.compiled import WINDOW, kernel, slice_sampler, uniform
from bayesreg.sampling.gibbs.kernels.law import FIXED, local_log_density, log_density_at
from bayesreg.sampling.gibbs.kernels.linear import add, assign, dot
from bayesreg.sampling.gibbs.kernels.state import Hierarchy, State, System, shared_variance


@kernel
def interweave(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block, fit: Floats
) -> None:
    """Move the slab and the global scale. `fit` is room for the loose terms' share of the fit."""
    w, local, scalars, residual = state.w, state.local, state.scalars, system.residual
    rows, noise, terms = len(residual), 1 / scalars.sigma**2, len(local)
    shared = shared_variance(prior.relative, scalars)
    assign(fit, 1.0, system.columns[-1], rows)
    add(fit, -1.0, residual, rows)
    for j in range(terms, len(system.squares)):
        add(fit, -w[j], system.columns[j], rows)
    count, loose_t, loose_squares, squares = 0, 0.0, 0.0, 0.0
    for j in range(terms):
        x, unit = (shared.scale * local[j]) ** 2, shared.noise * prior.multipliers[j]
        t, share = x * unit * system.squares[j] * noise, uniform(rng)
        slab = x * shared.slab_precision
        squares += w[j] ** 2 / unit
        if share < 1 - t - slab or share * math.sqrt(1 + slab) < math.exp(-t):
            loose_t += t
            loose_squares += w[j] ** 2 / unit
        else:
            block.members[count], block.sd[count] = j, t
            add(fit, -w[j], system.columns[j], rows)
            count += 1
    held = block.members[:count]
    if prior.slab.kind != FIXED:
        step = _slab(rng, WINDOW, (prior.slab, scalars, local, held, block.sd, squares))
        scalars.slab_scale *= math.exp(step)
    pull = loose_t + loose_squares / scalars.slab_scale**2 / 2
    along, size = dot(fit, residual, rows) * noise, dot(fit, fit, rows) * noise
    given = (prior.scale, prior.local, prior.table, scalars.scale, local, held, pull, along, size)
    factor = math.exp(_scale(rng, WINDOW, given))
    scalars.scale *= factor
    add(residual, 1 - factor, fit, rows)
    assign(w, factor, w, terms)
    for j in held:
        w[j] /= factor
        local[j] /= factor


@slice_sampler
def _scale(step: float, given: Any) -> float:
    law, local_law, table, scale, local, held, pull, along, size = given
    change = math.expm1(step)
    total = log_density_at(law, scale, step) - pull * (1 + change) ** 2
    for j in held:
        total += local_log_density(local_law, table, math.log(local[j]) - step)
    return total + change * along - change**2 * size / 2


@slice_sampler
def _slab(step: float, given: Any) -> float:
    law, scalars, local, held, t, squares = given
    precision = math.exp(-2 * step) / scalars.slab_scale**2
    total = log_density_at(law, scalars.slab_scale, step) - precision * squares / 2
    for i in range(len(held)):
        slab = (scalars.scale * local[held[i]]) ** 2 * precision
        total += math.log(slab / (1 + math.sqrt(1 + slab)) - math.expm1(-t[i]))
    return total


@kernel
def update_sigma(rng: Generator, prior: Hierarchy, system: System, state: State) -> None:
    """Sigma given w and its prior variances, which a relative scale keeps by moving against it."""
    scalars, residual = state.scalars, system.residual
    if prior.sigma.kind == FIXED or (prior.relative and prior.scale.kind == FIXED):
        return
    misfit = dot(residual, residual, len(residual)) / scalars.sigma**2
    given = (prior.sigma, prior.scale, prior.slab, prior.relative, scalars, system.dof, misfit)
    factor = math.exp(_sigma(rng, WINDOW, given))
    scalars.sigma *= factor
    if prior.relative:
        scalars.scale /= factor
        scalars.slab_scale /= factor


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    law, scale_law, slab_law, relative, scalars, dof, misfit = given
    total = log_density_at(law, scalars.sigma, step) - dof * step - misfit * math.exp(-2 * step) / 2
    if relative:
        total += log_density_at(scale_law, scalars.scale, -step)
        total += log_density_at(slab_law, scalars.slab_scale, -step)
    return total
