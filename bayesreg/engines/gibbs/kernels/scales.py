"""Moves of the global scales that need no factorisation.

Given all of w, the global scale of a sparse prior is pinned by thousands of terms that only echo
it. So each term is first labelled at random, the more likely non-centred the less the data say
about it. As the scale moves, non-centred terms keep their local scales and their coefficients
follow it, while centred terms keep their coefficients and their prior variances. This interweaves
the two forms (Yu and Meng, 2011) term by term.

With x = (scale local)^2, and t the prior variance without a slab over the sampling variance, a
term is non-centred with probability exp(-t) / sqrt(1 + x / slab_scale^2), to the power of its
width. The root cancels the one in its normal density, so that all such terms enter through sums.
"""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.compiled import kernel, routine
from bayesreg.engines.gibbs.kernels.columns import add_column, inner
from bayesreg.engines.gibbs.kernels.density import (
    FIXED,
    local_log_density,
    log_density_at,
    log_scales_at,
    multiply_scales,
)
from bayesreg.engines.gibbs.kernels.linear import add, assign
from bayesreg.engines.gibbs.kernels.state import (
    Hierarchy,
    State,
    is_within,
    log_sigma_prior,
    shared_variance,
    standardised_squares,
    table_of,
)
from bayesreg.engines.gibbs.kernels.subproblem import Subproblem, backwards
from bayesreg.engines.gibbs.kernels.variates import WINDOW, exponential, slice_sampler, uniform

# With fewer centred terms the scale's density is too skewed to reflect in.
_LEAST_CENTRED, _REFLECTED = 3, 0.9


@routine
def interweave(rng: Generator, own: Subproblem, b: int) -> None:
    """Move block b's slab and global scale. A reversible sweep moves one of the two."""
    hierarchy, system, state, subset = own.hierarchy, own.system, own.state, own.subset
    fit = own.spare  # of the non-centred terms
    w, local, scales, residual = state.w, state.local, state.scales[b], system.residual
    rows, noise, prior = len(residual), 1 / state.noise.sigma**2, hierarchy.priors[b]
    shared, width = shared_variance(hierarchy, state, b), prior.width
    assign(fit, 1.0, system.response, rows)
    add(fit, -1.0, residual, rows)
    count, following_t, following_squares, squares = 0, 0.0, 0.0, 0.0
    for j in range(len(local)):
        if not prior.start <= j < prior.stop:
            add_column(system.columns, j, -w[j], fit)
    for j in range(prior.start, prior.stop, width):
        x, unit = (shared.scale * local[j]) ** 2, shared.noise * hierarchy.multipliers[j]
        t, slab = width * x * unit * system.squares[j] * noise, x * shared.slab_precision
        share, own_squares = uniform(rng), 0.0
        for c in range(width):
            own_squares += w[j + c] ** 2 / unit
        squares += own_squares
        if share < 1 - t - width * slab or share * math.sqrt(1 + slab) ** width < math.exp(-t):
            following_t += t
            following_squares += own_squares
            continue
        subset.members[count], subset.sd[count] = j, t
        count += 1
        for c in range(width):
            add_column(system.columns, j + c, -w[j + c], fit)
    centred = subset.members[:count]
    if prior.slab_scale.kind != FIXED and not backwards(rng, own.reversible):
        step = _slab(rng, WINDOW, (prior, scales, local, centred, subset.sd, squares))
        scales.slab_scale *= math.exp(step)
        if own.reversible:
            return
    pull = following_t + following_squares / scales.slab_scale**2 / 2
    along = inner(system.columns, fit, residual) * noise
    size = inner(system.columns, fit, fit) * noise
    given = (prior, table_of(hierarchy, state, b), scales.scale, local, centred, pull, along, size)
    if count >= _LEAST_CENTRED and pull > 0 and uniform(rng) < _REFLECTED:
        factor = math.exp(_reflect(rng, given))
    else:
        factor = math.exp(_scale(rng, WINDOW, given))
    scales.scale *= factor
    add(residual, 1 - factor, fit, rows)
    assign(w[prior.start :], factor, w[prior.start :], prior.stop - prior.start)
    for j in centred:
        for i in range(j, j + width):
            w[i] /= factor
            local[i] /= factor


@kernel
def _reflect(rng: Generator, given: Any) -> float:
    """Overrelax: propose the mirror image of the log scale in the mode of its density.

    The mode is first found as if each centred term had a Cauchy's tail, and refined by a Newton
    step. Both move with the scale, so the proposal is its own inverse, and Metropolis applies.
    """
    _, _, _, _, centred, pull, along, size = given
    count, linear, square = len(centred) + 1, along + size, 2 * pull + size
    root = math.sqrt(linear**2 + 4 * square * count)
    mode = math.log((linear + root) / (2 * square) if linear > 0 else 2 * count / (root - linear))
    sd = 1 / math.sqrt(count + square * math.exp(2 * mode))
    mode += sd * (_log_scale(mode + sd, given) - _log_scale(mode - sd, given)) / 2
    if not abs(mode) < WINDOW:
        return 0.0
    gain = _log_scale(2 * mode, given) - _log_scale(0.0, given)
    return 2 * mode if gain > -exponential(rng) else 0.0


@slice_sampler
def _scale(step: float, given: Any) -> float:
    return _log_scale(step, given)


@kernel
def _log_scale(step: float, given: Any) -> float:
    prior, table, scale, local, centred, pull, along, size = given
    change = math.expm1(step)
    total = log_density_at(prior.scale, scale, step) - pull * (1 + change) ** 2
    for j in centred:
        total += local_log_density(prior.local, table, math.log(local[j]) - step)
    return total + change * along - change**2 * size / 2


@slice_sampler
def _slab(step: float, given: Any) -> float:
    prior, scales, local, centred, t, squares = given
    precision = math.exp(-2 * step) / scales.slab_scale**2
    total = log_density_at(prior.slab_scale, scales.slab_scale, step) - precision * squares / 2
    for i in range(len(centred)):
        slab = (scales.scale * local[centred[i]]) ** 2 * precision
        total += math.log(math.expm1(prior.width / 2 * math.log1p(slab)) - math.expm1(-t[i]))
    return total


@routine
def update_sigma(rng: Generator, own: Subproblem, _: int) -> None:
    """Move sigma given w. A learned relative scale moves against it, and keeps w's prior."""
    hierarchy, system, state = own.hierarchy, own.system, own.state
    if hierarchy.sigma.kind != FIXED:
        misfit = inner(system.columns, system.residual, system.residual) / state.noise.sigma**2
        dof, misfit = with_tied_blocks(hierarchy, state, system.dof, misfit)
        move_sigma(hierarchy, state, math.exp(_sigma(rng, WINDOW, (hierarchy, state, dof, misfit))))


@routine
def update_scale(rng: Generator, own: Subproblem, b: int) -> None:
    """Move block b's scale given its coefficients, where they cannot be integrated out."""
    scales, (count, squares) = (
        own.state.scales[b],
        standardised_squares(own.hierarchy, own.state, b),
    )
    given = (own.hierarchy.priors[b].scale, scales.scale, count, squares)
    scales.scale *= math.exp(_centred(rng, WINDOW, given))


@slice_sampler
def _centred(step: float, given: Any) -> float:
    density, scale, count, squares = given
    return log_density_at(density, scale, step) - count * step - squares * math.exp(-2 * step) / 2


@kernel
def with_tied_blocks(
    hierarchy: Hierarchy, state: State, dof: float, misfit: float
) -> tuple[float, float]:
    """Under a fixed relative scale the coefficients count as further residuals."""
    for b in range(len(hierarchy.priors)):
        if hierarchy.priors[b].relative and hierarchy.priors[b].scale.kind == FIXED:
            count, squares = standardised_squares(hierarchy, state, b)
            dof, misfit = dof + count, misfit + squares
    return dof, misfit


@kernel
def move_sigma(hierarchy: Hierarchy, state: State, factor: float) -> None:
    state.noise.sigma *= factor
    for b in range(len(hierarchy.priors)):
        if hierarchy.priors[b].relative and hierarchy.priors[b].scale.kind != FIXED:
            multiply_scales(state.scales[b], 1 / factor)


@kernel
def log_sigma_at(step: float, given: Any) -> float:
    hierarchy, state, dof, misfit = given
    total = log_sigma_prior(hierarchy, state, step)
    for b in range(len(state.scales)):
        if hierarchy.priors[b].relative:
            total += log_scales_at(hierarchy.priors[b], state.scales[b], -step)
    return total - dof * step - misfit * math.exp(-2 * step) / 2


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    return log_sigma_at(step, given)


@kernel
def stretching(hierarchy: Hierarchy, state: State, flat: int) -> tuple[int, float]:
    """Return how many coefficients, `flat` or under a fixed scale, stretch, and their penalty."""
    dimensions, penalty = flat, 0.0
    for b in range(len(hierarchy.priors)):
        if hierarchy.priors[b].scale.kind == FIXED:
            count, squares = standardised_squares(hierarchy, state, b)
            dimensions, penalty = dimensions + count, penalty + squares
    return dimensions, penalty


@kernel
def log_stretched(step: float, given: Any) -> float:
    """Return the log of the prior times the Jacobian, after a `stretch` by exp(step)."""
    hierarchy, state, (dimensions, penalty) = given
    factor = math.exp(step)
    total = dimensions * step - factor**2 * penalty / 2
    for b in range(len(hierarchy.priors)):
        total += log_scales_at(hierarchy.priors[b], state.scales[b], step)
    for j in range(len(state.local)):
        if state.w[j] and not is_within(hierarchy, j, factor * state.w[j]):
            return -math.inf
    return total


@kernel
def stretch(hierarchy: Hierarchy, state: State, factor: float) -> None:
    """Multiply every coefficient and learned scale by one factor (Liu and Sabatti, 2000)."""
    assign(state.w, factor, state.w, len(state.w))
    for b in range(len(hierarchy.priors)):
        if hierarchy.priors[b].scale.kind != FIXED:
            multiply_scales(state.scales[b], factor)
