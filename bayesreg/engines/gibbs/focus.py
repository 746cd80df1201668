"""The few terms among thousands that warm-up saw take an effect, as a regression of their own.

On wide data the slow part is the change from one small set of terms to another, and most of a
full sweep goes on terms that never take part. The focus is fixed once warm-up ends, so its
sweeps are Gibbs steps like any other.
"""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.gibbs.kernels.density import FIXED
from bayesreg.engines.gibbs.kernels.linear import padded
from bayesreg.engines.gibbs.steps import Schedule
from bayesreg.engines.gibbs.workspace import Workspace, neighbours_of

_PAIRS_PER_TERM = 3


def focus_size(workspace: Workspace) -> int:
    """Return a tenth of the terms, up to 500, or 0 where a focus would not pay.

    It gains a half on gene expressions, and loses a fifth where few columns have a substitute.
    """
    size = len(workspace.swappable) // 10
    if len(workspace.neighbours.pairs) < _PAIRS_PER_TERM * len(workspace.swappable):
        return 0
    plain = not (workspace.effects or workspace.correction or workspace.has_sparse_columns)
    return min(size, 500) if size >= 50 and plain else 0


def choose_focus(workspace: Workspace, theta: Floats) -> Workspace | None:
    """Terms are ranked by their mean size beside the largest effect in the same draw."""
    if not (size := focus_size(workspace)):
        return None
    candidates, columns = workspace.swappable, workspace.data.columns
    lengths = np.sqrt(np.einsum("ij,ij->i", columns, columns))
    effects = np.abs(theta[..., workspace.order[candidates], 0]) * lengths[candidates]
    effects /= np.maximum(effects.max(axis=-1, keepdims=True), 1e-300)
    return narrowed(workspace, np.sort(candidates[np.argsort(-effects.mean(axis=(0, 1)))[:size]]))


def narrowed(workspace: Workspace, terms: Ints) -> Workspace:
    """Return these terms and the flat columns. Its `order` refers to the workspace's own columns.

    Whatever the other terms also depend on is fixed.
    """
    data, hierarchy, system = workspace.data, workspace.hierarchy, workspace.system
    kept = np.concatenate([terms, np.arange(workspace.terms, len(data.columns))])
    columns = padded(len(kept), len(data.weights))
    columns[:] = data.columns[kept]
    priors, sigma = hierarchy.priors.copy(), hierarchy.sigma.copy()
    (parameters := hierarchy.parameters.copy())["density"]["kind"] = FIXED
    priors["scale"]["kind"] = priors["slab_scale"]["kind"] = sigma["kind"] = FIXED
    priors["nodes"], priors["net"]["kind"] = 0, FIXED
    priors["a"] = 0
    for end in ("start", "stop"):
        priors[end] = np.searchsorted(terms, priors[end])
    every = np.arange(len(terms) + 1)
    return replace(
        workspace,
        data=data._replace(columns=columns),
        hierarchy=hierarchy._replace(
            priors=priors,
            multipliers=hierarchy.multipliers[terms],
            log_odds=hierarchy.log_odds[terms],
            bounds=hierarchy.bounds[terms],
            sigma=sigma,
            parameters=parameters,
        ),
        neighbours=neighbours_of(priors, columns, every[:-1], every),
        system=system._replace(
            columns=columns,
            response=columns[-1],
            loadings=np.ascontiguousarray(system.loadings[:, kept]),
            squares=system.squares[terms],
        ),
        order=kept[:-1],
    )


def within_focus(schedule: Schedule) -> Schedule:
    return schedule._replace(interweave=False, sigma=False, whole=int(not schedule.active))
