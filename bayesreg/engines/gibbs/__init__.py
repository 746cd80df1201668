"""The Gibbs engine, for priors that are scale mixtures of normals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, kron

from bayesreg.arrays import Floats
from bayesreg.engines.chains import Forecast, run_chains
from bayesreg.engines.gibbs import corrected, tuning
from bayesreg.engines.gibbs.chain import Chain
from bayesreg.engines.gibbs.densities import local_density
from bayesreg.engines.gibbs.obstacles import obstacle
from bayesreg.engines.gibbs.ridges import ridges_of
from bayesreg.engines.gibbs.rows import uncentred
from bayesreg.engines.gibbs.tables import reaches_the_end
from bayesreg.engines.gibbs.workspace import FEW, Workspace, pose
from bayesreg.engines.run import Draws, Run
from bayesreg.errors import InputError, option
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression, estimates
from bayesreg.threads import serial_blas

_WARMUP = 250
# The least warm-up that has room for pilot runs.
_TUNABLE = 100
_LONGEST_PILOT = 200
# The sweeps after which chains first say which of many terms matter.
_FIRST_LOOK = 40
# A corrected chain adapts quickly in the rounds in which its working Gaussian is fitted.
_MOST_ROUNDS, _ROUND, _QUICK, _SLOW = 25, 12, 0.7, 0.05
# The draws that a spike fills with zeros.
_ZEROS = ("theta", "included", "prior_sd")
_OVERFLOW = (
    "The draws overflowed. Check that each fixed scale and hyperprior is in the units of the data, "
    "or use a prior with lighter tails."
)
_SPARSE_OVERFLOW = (
    " With a sparse X it also happens when copies of a column fit the response almost exactly: "
    "drop the copies, or give a dense X."
)


def sample(dense: Regression, run: Run, advice: str = "") -> Draws:
    """Warm up and draw. `choose` has found no `obstacle`. Pilot runs set any missing `thin`."""
    dense, shift = uncentred(dense) if isinstance(dense.X, SparseColumns) else (dense, None)
    is_corrected = corrected.is_corrected(dense)
    workspace = pose(dense, corrected.first_curvature(dense) if is_corrected else None)
    schedule = tuning.schedule(workspace)
    chains = [Chain(workspace, schedule, seed) for seed in run.seeds()]
    left = warmup = _WARMUP if run.warmup is None else run.warmup
    thin, forecast = 1, Forecast(advice)

    def advance(discarded: int, kept: int, finish: Any = None) -> Any:
        for chain in chains:
            chain.thin, chain.is_pilot = thin, finish is None
        steps: Any = {"warmup": discarded, "draws": kept, "stride": tuning.stride(workspace, thin)}
        steps["sparse"] = _ZEROS if workspace.is_mostly_zeros else ()
        forecast.later = 0 if finish else run.draws
        return run_chains(chains, progress=run.progress, finish=finish, forecast=forecast, **steps)

    def finish(variables: dict[str, Any]) -> Draws:
        theta, sigmas = variables.pop("theta"), [chain.state.noise["sigma"] for chain in chains]
        if shift is not None:
            theta = _shifted(theta, shift)
        if not (np.isfinite(theta.mean(axis=(0, 1))).all() and all(sigma > 0 for sigma in sigmas)):
            raise InputError(_OVERFLOW + ("" if shift is None else _SPARSE_OVERFLOW))
        _check_tails(workspace, np.array([chain.state.local for chain in chains]))
        return Draws(theta, variables, list(variables), attrs={"thin": thin, "warmup": warmup})

    if _may_take_effects_for_noise(workspace):
        with serial_blas():
            fit, there = estimates.first_fit(dense, rough=True), workspace
            if is_corrected:
                there = workspace.at_curvature(corrected.first_curvature(dense, fit))
            for chain in chains[::2]:
                chain.workspace, chain.rate = there, _QUICK
                chain.start_at(*fit)
    if is_corrected:
        _fit_working_gaussian(chains, advance)
    if workspace.is_wide:
        advance(_FIRST_LOOK, 0)
        _focus_on_likely_terms(chains)
    thin = int(run.thin or tuning.first_thin(workspace))
    if warmup >= _TUNABLE and (run.thin is None or workspace.is_wide or is_corrected):
        kept = min(2 * warmup // 5, _LONGEST_PILOT)
        first = min(warmup - 2 * kept, _LONGEST_PILOT)
        pilot, left = advance(warmup - 2 * kept - first, first), 0
        if workspace.is_wide:
            _focus_on_likely_terms(chains)
        for _ in range(2):
            _refit(chains, pilot, with_ridges=True)
            pilot = advance(0, kept)
            thin = int(run.thin or tuning.next_thin(workspace, thin, pilot))
    return advance(left, run.draws, finish)


def _focus_on_likely_terms(chains: list[Chain]) -> None:
    """Pair the terms that are likeliest to matter with their neighbours, and plan the sweeps."""
    chances, wide = np.mean([chain.visits.chances for chain in chains], axis=0), chains[0].workspace
    own = chances[np.searchsorted(wide.neighbours.starts, wide.swappable)]
    with serial_blas():
        paired = wide.paired(wide.swappable[np.argsort(-own, kind="stable")[:FEW]])
    changes: dict[str, Any] = {"hierarchy": paired.hierarchy, "neighbours": paired.neighbours}
    renewed = {chain.workspace: replace(chain.workspace, **changes) for chain in chains}
    for chain in chains:
        chain.workspace, chain.schedule = renewed[chain.workspace], tuning.schedule(wide, chances)


def _shifted(theta: Any, shift: Floats) -> Any:
    """Return draws whose first column has gained their product with the shift."""
    if isinstance(theta, np.ndarray):
        theta[..., 0, :] += shift @ theta
        return theta
    first = csr_array(shift[:, None]) @ eye_array(1, len(shift))
    gains = theta.matrix @ kron(first, eye_array(theta.shape[-1]), "csr")
    return replace(theta, matrix=theta.matrix + gains)


def _fit_working_gaussian(
    chains: list[Chain], advance: Callable[[int, int], dict[str, Any]]
) -> None:
    """Climb, and fit the working Gaussian anew, until no chain's likelihood rises beyond chance."""
    before = np.full(len(chains), -np.inf)
    chance = 2 + min(chains[0].workspace.regression.X.shape) ** 0.5
    for chain in chains:  # where the terms can separate any y, a climb would never end
        chain.rate, chain.climbs = _QUICK, not corrected.fits_any_y(chain.workspace.regression)
    for _ in range(_MOST_ROUNDS):
        _refit(chains, advance(_ROUND, _ROUND))
        values = np.array([chain.tuning["value"] for chain in chains])
        if (values < before + 2 * chance).all():
            break
        before = np.maximum(before, values)
    for chain in chains:
        chain.rate, chain.climbs = _SLOW, False


def _refit(chains: list[Chain], pilot: dict[str, Any], with_ridges: bool = False) -> None:
    """Chains that started apart may stay in different modes, and so keep their own."""
    for workspace in {chain.workspace for chain in chains if chain.workspace.correction}:
        own = [i for i, chain in enumerate(chains) if chain.workspace is workspace]
        draws = {name: values[own] for name, values in pilot.items()}
        with serial_blas():
            refitted = workspace.at_curvature(corrected.mean_curvature(workspace.regression, draws))
            ridges = ridges_of(refitted, draws if with_ridges else None)
        for i in own:
            chains[i].use(refitted)
            chains[i].ridges = ridges


def _may_take_effects_for_noise(workspace: Workspace) -> bool:
    """Return whether a scale may be too small for an effect, and the noise free to absorb that.

    The noise is sigma, a dispersion or a random effect. The posterior then has two modes (Park and
    Casella, 2008), and chains must start in both for R-hat to show it.
    """
    is_free = bool(workspace.effects or workspace.regression.likelihood.learned)
    return is_free and any(block.prior.may_be_too_narrow for block, _ in workspace.blocks)


def _check_tails(workspace: Workspace, local: Floats) -> None:
    """Refuse chains whose last local scales were held back by the end of a table."""
    for (block, mixture), prior in zip(workspace.blocks, workspace.priors, strict=True):
        density, tables, *_ = local_density(mixture)
        own = local[:, prior["start"] : prior["stop"]]
        if len(tables) and reaches_the_end(density, tables, own):
            nuts = option("sampler='nuts'", "--sampler nuts")
            raise InputError(
                f"The data hold a coefficient further into the tail of {block.prior.name} than "
                f"the Gibbs engine follows it. Use {nuts}, or a wider prior."
            )
