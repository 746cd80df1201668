"""Moves of a factor's sds and correlations, and of sigma, with its effects integrated out.

Nothing then ties an sd to the effects, so one near zero mixes as well as any other.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from bayesreg.arrays import Floats, Records
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.density import FIXED, log_density_at
from bayesreg.engines.gibbs.kernels.levels import Factor, LevelSums, integrate, set_root
from bayesreg.engines.gibbs.kernels.linear import assign
from bayesreg.engines.gibbs.kernels.scales import log_sigma_at, move_sigma, with_tied_blocks
from bayesreg.engines.gibbs.kernels.state import Hierarchy, State
from bayesreg.engines.gibbs.kernels.subproblem import nth
from bayesreg.engines.gibbs.kernels.variates import WINDOW, slice_sampler


class Covariance(NamedTuple):
    """For one factor, or with a leading axis for all of them."""

    scales: Floats
    partials: Floats  # below the diagonal. An autoregression's rho is the first on it.
    densities: Records  # the DENSITY of each scale
    shapes: Floats  # a partial correlation r has the density (1 - r^2)^(shape - 1), or 0 if fixed


@kernel
def update_covariance(
    rng: Generator,
    covariance: Covariance,
    factor: Factor,
    sums: LevelSums,
    sigma: float,
    back: bool,
) -> None:
    """Move each sd and partial correlation, forwards or `back`, and leave K at the result.

    A strong correlation pins the ratio of two sds, so they also move together by one factor.
    """
    scales, partials, size = covariance.scales, covariance.partials, len(factor.values)
    together = size > 1
    for i in range(size):
        together &= covariance.densities[i].kind != FIXED
    for k in range(size**2 + 1):
        i, j = divmod(nth(k, 0, size**2 + 1, back), size)
        if i == size and covariance.shapes[0, 0] > 0:
            start = math.atanh(partials[0, 0])
            given = (covariance, sums, factor, size, sigma, i - 1, j - 1, start)
            _place(covariance, i - 1, j - 1, start, _entry(rng, WINDOW, given))
        elif i == size:
            if together:
                step = _every_scale(rng, WINDOW, (covariance, sums, factor, size, sigma))
                assign(scales, math.exp(step), scales, size)
        elif covariance.densities[i].kind != FIXED if j == i else covariance.shapes[i, j] > 0:
            start = math.atanh(partials[i, j]) if j < i else scales[i]
            given = (covariance, sums, factor, size, sigma, i, j, start)
            _place(covariance, i, j, start, _entry(rng, WINDOW, given))
    set_root(sums.K, scales, partials, size, 1 / sigma)


@kernel
def _place(covariance: Covariance, i: int, j: int, start: float, step: float) -> float:
    """Set an sd, a partial correlation or for j = -1 rho. Return the log prior of log or atanh."""
    if i == j:
        covariance.scales[i] = start * math.exp(step)
        return log_density_at(covariance.densities[i], start, step)
    j = max(j, 0)
    covariance.partials[i, j] = math.tanh(start + step)
    return covariance.shapes[i, j] * math.log1p(-(covariance.partials[i, j] ** 2))


@slice_sampler
def _entry(step: float, given: Any) -> float:
    covariance, sums, factor, size, sigma, i, j, start = given
    log_prior = _place(covariance, i, j, start, step)
    set_root(sums.K, covariance.scales, covariance.partials, size, 1 / sigma)
    explained, log_det = integrate(factor, sums)
    return log_prior + explained / sigma**2 / 2 - log_det


@slice_sampler
def _every_scale(step: float, given: Any) -> float:
    covariance, sums, factor, size, sigma = given
    set_root(sums.K, covariance.scales, covariance.partials, size, math.exp(step) / sigma)
    explained, log_det = integrate(factor, sums)
    total = explained / sigma**2 / 2 - log_det
    for i in range(size):
        total += log_density_at(covariance.densities[i], covariance.scales[i], step)
    return total


@kernel
def update_sigma_without(
    rng: Generator,
    hierarchy: Hierarchy,
    state: State,
    covariance: Covariance,
    factor: Factor,
    sums: LevelSums,
    misfit: tuple[float, float],
) -> None:
    """`misfit` is n and the sum of squared residuals without the factor's effects."""
    dof, squares = with_tied_blocks(hierarchy, state, misfit[0], misfit[1] / state.noise.sigma**2)
    given = ((hierarchy, state, dof, squares), covariance, sums, factor, len(factor.values))
    move_sigma(hierarchy, state, math.exp(_sigma(rng, WINDOW, given)))


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    others, covariance, sums, factor, size = given
    sigma = others[1].noise.sigma * math.exp(step)
    set_root(sums.K, covariance.scales, covariance.partials, size, 1 / sigma)
    explained, log_det = integrate(factor, sums)
    return log_sigma_at(step, others) + explained / sigma**2 / 2 - log_det
