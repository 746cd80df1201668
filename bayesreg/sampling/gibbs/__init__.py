"""The Gibbs engine, for priors and likelihoods that are scale mixtures of normals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, option
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression, estimates
from bayesreg.sampling.chains import run_chains
from bayesreg.sampling.gibbs import tuning
from bayesreg.sampling.gibbs.chain import Chain
from bayesreg.sampling.gibbs.corrected import CorrectedChain
from bayesreg.sampling.gibbs.densities import local_density
from bayesreg.sampling.gibbs.focus import choose_focus, focus_size
from bayesreg.sampling.gibbs.kernels.density import FIXED
from bayesreg.sampling.gibbs.mixed import MixedChain, pose_effects
from bayesreg.sampling.gibbs.obstacles import obstacle
from bayesreg.sampling.gibbs.sparse import uncentred
from bayesreg.sampling.gibbs.surrogate import centre_count_surrogates, normal_surrogate
from bayesreg.sampling.gibbs.tables import reaches_the_end
from bayesreg.sampling.gibbs.workspace import Workspace, observations, pose
from bayesreg.sampling.run import Draws, Run
from bayesreg.threads import serial_blas

_WARMUP = 250
# The least warm-up that has room for pilot runs.
_TUNABLE = 100
_LONGEST_PILOT = 200
_OVERFLOW = (
    "The draws overflowed. Check that each fixed scale and hyperprior is in the units of the data, "
    "or use a prior with lighter tails."
)
_SPARSE_OVERFLOW = (
    " With a sparse X it also happens when copies of a column fit the response almost exactly: "
    "drop the copies, or give a dense X."
)


def sample(dense: Regression, run: Run) -> Draws:
    """Warm up and draw. Pilot runs in warm-up choose the focus and, unless it is given, `thin`."""
    if reason := obstacle(dense):
        raise InputError(reason)
    dense, shift = uncentred(dense) if isinstance(dense.X, SparseColumns) else (dense, None)
    workspace, kind = _chains(dense)
    schedule = tuning.schedule(workspace)
    chains = [kind(workspace, schedule, seed) for seed in run.seeds()]
    if _may_take_effects_for_noise(workspace):
        with serial_blas():
            first_fit, noise = estimates.first_fit(dense)
            for chain in chains[::2]:
                chain.start_at(first_fit, noise)
    left = warmup = _WARMUP if run.warmup is None else run.warmup
    thin, focus = int(run.thin or tuning.first_thin(workspace)), None

    def go(discarded: int, kept: int, *, per_term: bool = False) -> dict[str, Any]:
        for chain in chains:
            chain.thin, chain.focus, chain.per_term = thin, focus, per_term
        stride = tuning.stride(workspace, thin)
        return run_chains(
            chains, warmup=discarded, draws=kept, stride=stride, progress=run.progress
        )

    if warmup >= _TUNABLE and (run.thin is None or focus_size(workspace)):
        kept = min(2 * warmup // 5, _LONGEST_PILOT)
        first = min(warmup - 2 * kept, _LONGEST_PILOT)
        focus = choose_focus(workspace, go(warmup - 2 * kept - first, first)["theta"])
        for _ in range(2):
            pilot = go(0, kept)
            focus = choose_focus(workspace, pilot["theta"])
            thin = int(run.thin or tuning.next_thin(workspace, thin, pilot))
        left = 0
    variables = go(left, run.draws, per_term=True)
    theta = variables.pop("theta")
    if shift is not None:
        theta[..., 0, 0] += theta[..., 0] @ shift
    if not np.isfinite(theta).all():
        raise InputError(_OVERFLOW + ("" if shift is None else _SPARSE_OVERFLOW))
    _check_tails(workspace, np.array([chain.state.local for chain in chains]))
    return Draws(theta, variables, list(variables), attrs={"thin": thin, "warmup": warmup})


def _may_take_effects_for_noise(workspace: Workspace) -> bool:
    """Return whether a scale may be too small for an effect, and the noise free to absorb that.

    The noise is sigma, a dispersion or a random effect. The posterior then has two modes (Park and
    Casella, 2008), and chains must start in both for R-hat to show it.
    """
    noise = workspace.hierarchy.sigma, workspace.data.parameter
    is_free = bool(workspace.random) or any(density["kind"] != FIXED for density in noise)
    return is_free and any(block.prior.may_be_too_narrow for block, _ in workspace.blocks)


def _check_tails(workspace: Workspace, local: Floats) -> None:
    """Refuse chains whose last local scales were held back by the end of a table."""
    for (block, mixture), prior in zip(workspace.blocks, workspace.priors, strict=True):
        density, tables, *_ = local_density(mixture)
        if len(tables) and reaches_the_end(
            density, tables, local[:, prior["start"] : prior["stop"]]
        ):
            nuts = option("sampler='nuts'", "--sampler nuts")
            raise InputError(
                f"The data hold a coefficient further into the tail of {block.prior.name} than "
                f"the Gibbs engine follows it. Use {nuts}, or a "
                "wider prior."
            )


def _chains(dense: Regression) -> tuple[Workspace, Callable[..., Chain]]:
    """Return the workspace, and the kind of chain that suits the regression."""
    if (surrogate := normal_surrogate(dense)) is not None:
        workspace = replace(pose(surrogate.normal), corrected=True)
        rows = observations(dense, workspace.order)
        return workspace, partial(CorrectedChain, rows=rows, surrogate=surrogate)
    workspace = pose(dense)
    if dense.random:
        return workspace, partial(MixedChain, random=pose_effects(workspace))
    if workspace.corrected:
        centre_count_surrogates(Chain(workspace, tuning.schedule(workspace), 0))
        return workspace, partial(CorrectedChain, rows=workspace.data)
    return workspace, Chain
