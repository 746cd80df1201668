"""Joint draws of many coefficients, and moves of the global scales with those integrated out."""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.sampling.gibbs.kernels import block as blocks
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.compiled import WINDOW, kernel, slice_sampler
from bayesreg.sampling.gibbs.kernels.law import FIXED, log_density_at
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)

# A term whose prior variance is below this share of its sampling variance mixes well on its own.
_ACTIVE = 0.5


@kernel
def draw_jointly(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block, whole: bool
) -> None:
    """Draw the active coefficients, or if `whole` all of them, after new global scales."""
    scalars, count = state.scalars, 0
    shared = shared_variance(prior.relative, scalars)
    for j in range(len(state.local)):
        share = variance(shared, prior.multipliers[j], state.local[j]) / scalars.sigma**2
        if share > 0 and (whole or share * system.squares[j] > _ACTIVE):
            block.members[count], block.sd[count] = j, math.sqrt(share)
            count += 1
    blocks.gather(block, system, state.w, count)
    blocks.evaluate(block, system.columns, 1.0)
    if whole:
        _move_scales(rng, prior, system, state, block)
    blocks.draw(rng, block, system, state.w, scalars.sigma)


@kernel
def _move_scales(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block
) -> None:
    """Move the prior's sd over sigma, and then sigma at that ratio, which needs no new factor."""
    scalars, summary = state.scalars, block.summary
    free_scale, free_sigma = prior.scale.kind != FIXED, prior.sigma.kind != FIXED
    if free_scale or (free_sigma and not prior.relative):
        misfit = summary.misfit
        step = _ratio(rng, WINDOW, (prior, scalars, block, system.columns, system.dof, misfit))
        blocks.evaluate(block, system.columns, math.exp(2 * step))
        _shift(prior, scalars, step, _follow(prior, step, summary.misfit / misfit))
    if free_sigma and (free_scale or prior.relative):
        step = _sigma(rng, WINDOW, (prior, scalars, system.dof, summary.misfit))
        _shift(prior, scalars, 0.0, step)


@kernel
def _follow(prior: Hierarchy, step: float, misfit_ratio: float) -> float:
    """Sigma's step as the ratio moves. A free sigma tracks the misfit, a shear with Jacobian 1."""
    if prior.sigma.kind == FIXED:
        return 0.0
    return -step if prior.scale.kind == FIXED else math.log(misfit_ratio) / 2


@kernel
def _shift(prior: Hierarchy, scalars: Any, ratio_step: float, sigma_step: float) -> None:
    factor = math.exp(ratio_step if prior.relative else ratio_step + sigma_step)
    scalars.sigma *= math.exp(sigma_step)
    scalars.scale *= factor
    scalars.slab_scale *= factor


@kernel
def _log_shifted(
    prior: Hierarchy, scalars: Any, dof: float, misfit: float, ratio_step: float, sigma_step: float
) -> float:
    scale_step = ratio_step if prior.relative else ratio_step + sigma_step
    return (
        log_density_at(prior.sigma, scalars.sigma, sigma_step)
        + log_density_at(prior.scale, scalars.scale, scale_step)
        + log_density_at(prior.slab, scalars.slab_scale, scale_step)
        - dof * sigma_step
        - misfit / scalars.sigma**2 * math.exp(-2 * sigma_step) / 2
    )


@slice_sampler
def _ratio(step: float, given: Any) -> float:
    prior, scalars, block, columns, dof, misfit = given
    blocks.evaluate(block, columns, math.exp(2 * step))
    summary = block.summary
    sigma_step = _follow(prior, step, summary.misfit / misfit)
    return _log_shifted(prior, scalars, dof, summary.misfit, step, sigma_step) - summary.log_det / 2


@slice_sampler
def _sigma(step: float, given: Any) -> float:
    prior, scalars, dof, misfit = given
    return _log_shifted(prior, scalars, dof, misfit, 0.0, step)
