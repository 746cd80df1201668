"""The ridges of a corrected chain, from a pilot run. They bear only on how quickly it mixes."""

from typing import Any

import numpy as np

from bayesreg.engines.gibbs.kernels.ridges import Ridges
from bayesreg.engines.gibbs.workspace import Workspace
from bayesreg.families.parameters import linked

# A pilot gives so many slopes well enough. Of more, only the flat columns follow.
_MOST_COLUMNS = 50
# A parameter gets a ridge if the rest explain this share of its variance.
_LEAST_SHARE = 0.3
# The scale of a logistic law that is a little wider than a normal with an sd of 1.
_SCALE = 0.65


def ridges_of(workspace: Workspace, pilot: dict[str, Any] | None = None) -> Ridges:
    dense, count = workspace.regression, len(workspace.hierarchy.parameters)
    sizes = 2, count, len(workspace.order), len(dense.random)
    ridges = Ridges(np.zeros(count, int), *(np.zeros((count, size)) for size in sizes))
    names = [x for x in dense.likelihood.learned if pilot and pilot[x].ndim == 2]
    if pilot is None or not (workspace.correction and names) or dense.shape[1] > 1:
        return ridges
    at = [workspace.parameters[name] for name in names]
    first = 0 if len(workspace.order) <= _MOST_COLUMNS else workspace.terms
    columns = np.arange(first, len(workspace.order))[-_MOST_COLUMNS:]
    parts = [
        np.stack([linked(name, pilot[name]) for name in names], axis=-1),
        pilot["theta"][..., workspace.order[columns], 0],
    ]
    parts += [pilot[x.site][..., :1].mean(axis=2) * (not x.structure) for x in dense.random]
    draws = np.concatenate(np.concatenate(parts, axis=-1))
    centred = draws - draws.mean(axis=0)
    ridges.odds[at] = [name == "zero" for name in names]
    for j, k in enumerate(at):
        own, others = centred[:, j], np.delete(centred, j, axis=1)
        if not (np.isfinite(centred).all() and own.any()):
            continue
        missed = own - others @ np.linalg.lstsq(others, own)[0]
        if 1 - missed @ missed / (own @ own) > _LEAST_SHARE + others.shape[1] / len(own):
            slopes = np.split(own @ centred / (own @ own), np.cumsum([len(at), len(columns)]))
            ridges.parameters[k, at], ridges.w[k, columns], ridges.effects[k] = slopes
            ridges.parameters[k, k] = 1
            ridges.marginals[k] = draws[:, j].mean(), _SCALE * own.std()
    return ridges
