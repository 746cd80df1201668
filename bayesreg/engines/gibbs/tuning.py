"""Which moves a sweep makes, and how many sweeps make a draw.

All of it follows from the problem's shape and from the draws of warm-up, never from the clock.
"""

import math

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.engines.gibbs.kernels.density import FIXED, SPIKE, TABLE
from bayesreg.engines.gibbs.steps import Schedule
from bayesreg.engines.gibbs.workspace import FEW, Workspace
from bayesreg.sparse_draws import SparseDraws

# Costs are rough counts of nanoseconds on one core.
_DRAW_BUDGET = 70e6
_STRIDE_BUDGET = 150e6
_CHEAP_SWEEP = 2e5
_MOST_SWEEPS = 500
# An autocorrelation time, in draws, that keeps R-hat under 1.01 over thousands of terms.
_AIM = 2.6
_ROAMING_THIN = 40
_BATCH = 10
_OFTEN = 3
_MOST_PARTIAL = 8
# The random effects of a factor that a pilot run looks at.
_LEVELS = 20


def schedule(workspace: Workspace, chances: Floats | None = None) -> Schedule:
    """Where a prior shrinks most terms away, most sweeps draw only the others jointly.

    A proposal on reduced rows is several sweeps, which together cost less than its correction.
    Partial scans take about half the time, once they have found each group's `chances`.
    """
    shrunk = workspace.priors[workspace.priors["shrunk"] > 0]
    partial, interweave = bool(len(shrunk)), bool((shrunk["scale"]["kind"] != FIXED).any())
    partial |= workspace.is_piecewise
    patience = 2 if _slab_mixes_slowly(workspace) else 8
    ratio = _whole_cost(workspace, workspace.terms) / _scan_cost(workspace)
    gap = math.ceil(patience * ratio) if len(shrunk) or workspace.sparse else 0
    if often := _draws_whole_often(workspace):
        # Learned tails may turn out heavy or light, so whole draws then get about half the time.
        gap = max(_OFTEN - 1, int(ratio / 4) if (shrunk["nodes"] > 1).any() else 0)
    k, rounds = workspace.regression.shape[1], interweave and not workspace.correction
    spare = _pass_cost(workspace) / _moves_cost(workspace) / 6
    scans = int(workspace.is_wide and bool(len(shrunk)))
    if scans and chances is not None:
        typical = np.mean(np.append(chances[chances < 1], 1))  # other blocks' stay at 1
        scans = int(min(0.1 / typical, 1 if workspace.correction else _MOST_PARTIAL))
    return Schedule(
        locals=True,
        spikes=True,
        swaps=True,
        interweave=interweave,
        sigma=partial,
        # The joint draw of k classes costs about k^2 times as much beside their scan.
        active=partial * (k**2 if workspace.terms > workspace.system.dof / 2 else 1),
        whole=1 + gap if partial else 1,
        # The global scale mixes slowest.
        rounds=2 if rounds and not (often or scans) else 1,
        repeats=1 if workspace.effects else int(np.clip(spare, 1, 8)),
        partial=scans,
    )


def first_thin(workspace: Workspace) -> int:
    is_quick = not workspace.sparse or schedule(workspace).partial
    return 1 if is_quick else min(4, _most_thin(workspace))


def _most_thin(workspace: Workspace) -> int:
    least = 8 if workspace.sparse else 2
    return int(np.clip(_DRAW_BUDGET / _sweep_cost(workspace), least, _MOST_SWEEPS))


def stride(workspace: Workspace, thin: int) -> int:
    return max(1, int(_STRIDE_BUDGET / (thin * _sweep_cost(workspace))))


def next_thin(workspace: Workspace, thin: int, pilot: dict[str, Floats]) -> int:
    """Enough sweeps for the slowest variable of a pilot run that took `thin` for each draw."""
    others = (v.reshape(*v.shape[:2], -1)[..., :_LEVELS] for k, v in pilot.items() if k != "theta")
    logs = [np.log(values) if (values > 0).all() else values for values in others]
    if isinstance(theta := pilot["theta"], SparseDraws):
        theta = theta.take(np.append(0, np.flatnonzero(theta.counts > _AIM)))
    theta = theta.reshape(*theta.shape[:2], -1)
    slowest = _autocorrelation_time(np.concatenate([theta, *logs], axis=-1))
    most = _most_thin(workspace)
    least = min(_ROAMING_THIN, most) if _slab_mixes_slowly(workspace) else max(thin // 2, 1)
    # A short pilot sees little of an sd's long tails, or of the spells in which proposals are
    # rejected. Where a sweep is so cheap, the rest of a fit takes the time.
    unsure = workspace.effects or workspace.correction
    aim = _AIM / 2 if unsure and _sweep_cost(workspace) < _CHEAP_SWEEP else _AIM
    return int(np.clip(round(thin * slowest / aim), least, most))


def _draws_whole_often(workspace: Workspace) -> bool:
    """Under tails lighter than a horseshoe's, many terms are partly shrunk and pin the scale.

    It then mixes 4 to 40 times as fast with w integrated out as by interweaving.
    """
    priors = workspace.priors
    tabulated = priors["shrunk"] * (priors["local"]["kind"] == TABLE)
    return bool(tabulated.any()) and not workspace.is_piecewise


def _slab_mixes_slowly(workspace: Workspace) -> bool:
    """On separable classes, a scale under a slab makes long trips that a pilot run may not see.

    Most terms then reach the slab, and only the moves of a whole draw bring the scale back.
    """
    logistic = workspace.regression.likelihood.augmentation == "logistic"
    slab = bool((workspace.priors["slab_scale"]["kind"] != FIXED).any())
    return logistic and slab and workspace.terms > workspace.system.dof


def _autocorrelation_time(draws: Floats) -> float:
    """The largest by batch means, for location or for spread, with the tails squashed as by ranks.

    Batch means cannot show a time beyond the batch, so the estimate is raised as it nears that.
    """
    draws = draws[:, draws.shape[1] % _BATCH :].reshape(-1, draws.shape[-1])
    draws = draws - np.median(draws, axis=0)
    distance = np.abs(draws)
    typical = np.median(distance, axis=0)
    typical = np.where(typical > 0, typical, distance.mean(axis=0))
    squashed = draws / np.maximum(distance + typical, 1e-300)
    share = 0.0
    for values in (squashed, np.abs(squashed)):
        between = values.reshape(-1, _BATCH, values.shape[1]).mean(axis=1).var(axis=0)
        share = max(share, float((between / np.maximum(values.var(axis=0), 1e-300)).max()))
    return _BATCH * share / max(1 - share, 0.2) ** 0.5


def _pass_cost(workspace: Workspace) -> float:
    """Return the cost of a sweep's correction, if it has one."""
    if workspace.correction is None:
        return 0.0
    X, likelihood = workspace.regression.X, workspace.regression.likelihood
    (rows, columns), cells = X.shape, math.prod(likelihood.shape)
    in_numpy = (3e4 + 60 * cells) * (1 + 2 * len(likelihood.predictors))
    each = 20 * cells if likelihood.tables else in_numpy
    entries = 0.5 * rows * columns if isinstance(X, np.ndarray) else 2 * X.matrix.nnz
    fits = entries * workspace.regression.shape[1]
    return fits + each * (4 if len(workspace.parameters) else 1)


def _scan_cost(workspace: Workspace) -> float:
    rows, columns = len(workspace.data.weights), len(workspace.order)
    if workspace.has_sparse_columns:
        per_entry = 2 if workspace.regression.shape[1] == 1 else 0.4
        scan = 3000 + 60 * columns + per_entry * len(workspace.system.columns[0]) + rows
        return scan + (scan + 150 * rows) / 2 * workspace.data.augmented
    read = min(columns, FEW) if workspace.is_mostly_zeros and not workspace.effects else columns
    scan = 3000 + 5 * (columns - read) + read * (60 + 0.4 * rows)
    return 2 * scan + 100 * rows + 60 * workspace.system.dof if workspace.data.augmented else scan


def _whole_cost(workspace: Workspace, terms: int) -> float:
    if workspace.has_sparse_columns:
        return 10 * workspace.regression.shape[1] * _scan_cost(workspace)
    small, large = sorted((terms, len(workspace.data.weights)))
    return 5000 + small * large * (1 + small / 20) + small**3 / 8


def _sweep_cost(workspace: Workspace) -> float:
    cells = len(workspace.data.weights) * (len(workspace.order) + 4)
    if workspace.has_sparse_columns:
        rows = len(workspace.data.weights) * len(workspace.regression.random)
        return _moves_cost(workspace) + 20 * rows + _pass_cost(workspace)
    turns = (
        _moves_cost(workspace) + 3 * cells * size + 100 * levels * size**3
        for levels, size in (block.shape for block in workspace.regression.random)
    )
    return (sum(turns) or _moves_cost(workspace)) + _pass_cost(workspace)


def _moves_cost(workspace: Workspace) -> float:
    priors = workspace.priors
    whole = priors[(priors["shrunk"] == 0) & (priors["local"]["kind"] != SPIKE)]
    dense = int(np.sum(whole["stop"] - whole["start"]))
    if len(whole) == len(priors):
        return _scan_cost(workspace) + _whole_cost(workspace, dense) * max(len(workspace.blocks), 1)
    joint = bool(dense) * _whole_cost(workspace, dense)
    joint += _draws_whole_often(workspace) * _whole_cost(workspace, workspace.terms) / _OFTEN
    shapes = 1500 * workspace.terms / workspace.regression.shape[1] * (priors["nodes"] > 1).any()
    return 2 * _scan_cost(workspace) * (1 + workspace.is_wide) + joint + shapes
