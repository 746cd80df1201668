"""Joint draws of many coefficients, and moves of the global scales with those integrated out."""

import math
from typing import Any

from numpy.random import Generator

from bayesreg.sampling.gibbs.kernels import block as blocks
from bayesreg.sampling.gibbs.kernels.block import Block
from bayesreg.sampling.gibbs.kernels.compiled import (
    WINDOW,
    exponential,
    inlined,
    kernel,
    normal,
    slice_sampler,
    uniform,
)
from bayesreg.sampling.gibbs.kernels.law import FIXED, log_density_at
from bayesreg.sampling.gibbs.kernels.linear import add
from bayesreg.sampling.gibbs.kernels.local import draw_coefficient, update_informed
from bayesreg.sampling.gibbs.kernels.state import (
    Hierarchy,
    State,
    System,
    shared_variance,
    variance,
)

# A term whose prior variance is below this share of its sampling variance mixes well on its own.
_ACTIVE = 0.5
_TRADES, _TRADE_STEP = 3, 0.6


@kernel
def enlist(
    prior: Hierarchy, system: System, state: State, block: Block, least: float, but: tuple[int, int]
) -> int:
    """Put in the block the terms whose variance is at least this share, `but` for a range."""
    shared, noise = shared_variance(prior.relative, state.scalars), 1 / state.scalars.sigma**2
    count = 0
    for j in range(len(state.local)):
        share = variance(shared, prior.multipliers[j], state.local[j]) * noise
        if share > 0 and share * system.squares[j] >= least and not but[0] <= j < but[1]:
            block.members[count], block.sd[count] = j, math.sqrt(share)
            count += 1
    return count


@kernel
def draw_whole(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block
) -> None:
    """The global scales with all of w integrated out, and then w."""
    evidence = _gather_all(prior, system, state, block)
    if prior.slab.kind != FIXED:
        _trade_slab(rng, prior, system, state, block, evidence)
    _move_scales(rng, prior, system, state, block)
    blocks.draw(rng, block, system, state.w, state.scalars.sigma)


@kernel
def _gather_all(prior: Hierarchy, system: System, state: State, block: Block) -> float:
    """Put every term in the block, and return its log evidence up to a function of sigma."""
    end = len(state.local)
    blocks.gather(block, system, state.w, enlist(prior, system, state, block, 0.0, (end, end)))
    return -(block.summary.misfit / state.scalars.sigma**2 + block.summary.log_det) / 2


@inlined
def _trade_slab(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block, evidence: float
) -> None:
    """Raise the global scale and lower the slab by one factor, or the reverse, by Metropolis.

    The total prior variance goes as their product, so the data let them go far that way. Once many
    terms reach the slab, no other move changes their ratio by much.
    """
    scalars, accepted = state.scalars, True
    for _ in range(_TRADES):
        scale, slab, step = scalars.scale, scalars.slab_scale, _TRADE_STEP * normal(rng)
        gain = log_density_at(prior.scale, scale, step) - log_density_at(prior.scale, scale, 0.0)
        gain += log_density_at(prior.slab, slab, -step) - log_density_at(prior.slab, slab, 0.0)
        scalars.scale, scalars.slab_scale = scale * math.exp(step), slab * math.exp(-step)
        proposed = _gather_all(prior, system, state, block)
        accepted = gain + proposed - evidence > -exponential(rng)
        if accepted:
            evidence = proposed
        else:
            scalars.scale, scalars.slab_scale = scale, slab
    if not accepted:
        _gather_all(prior, system, state, block)


@kernel
def draw_active(
    rng: Generator, prior: Hierarchy, system: System, state: State, block: Block
) -> None:
    """One term's local scale with the active coefficients integrated out, and then those.

    This finds a term whose effect shows only once the others adjust to it. It goes last in the
    block, so that the factor's last row holds its score and precision given the rest.
    """
    w, sigma, rows = state.w, state.scalars.sigma, len(system.residual)
    j = int(uniform(rng) * len(state.local))
    count = enlist(prior, system, state, block, _ACTIVE, (j, j + 1))
    if count >= rows or system.squares[j] == 0:
        blocks.gather(block, system, w, count)
        blocks.draw(rng, block, system, w, sigma)
        return
    add(system.residual, w[j], system.columns[j], rows)
    sd = 1 / math.sqrt(system.squares[j])
    w[j], block.members[count], block.sd[count] = 0.0, j, sd
    blocks.gather(block, system, w, count + 1)
    last = block.factor[count]
    score = block.solved[count] * last[count] / sd / sigma**2
    precision = max(last[count] ** 2 - 1, 1e-16) / (sd * sigma) ** 2
    shared, multiplier = shared_variance(prior.relative, state.scalars), prior.multipliers[j]
    given = (prior.local, prior.table, shared, multiplier, score, precision, state.local[j])
    state.local[j] = update_informed(rng, given)
    w[j] = draw_coefficient(rng, variance(shared, multiplier, state.local[j]), score, precision)
    add(system.residual, -w[j], system.columns[j], rows)
    add(block.solved, -w[j] / sd, last, count)
    block.summary.count = count
    blocks.draw(rng, block, system, w, sigma)


@inlined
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
