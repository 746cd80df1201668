"""Which engine is likely to finish sooner, where both apply.

Times are rough nanoseconds of one core for a default run. Only their ratio counts.
"""

import numpy as np

from bayesreg.engines.gibbs.corrected import first_curvature, takes_hessian
from bayesreg.engines.gibbs.workspace import bounds_of, mixtures
from bayesreg.regression import Regression
from bayesreg.threads import cores, has_accelerator

_COMPILATION = 8e9
_GIBBS_DRAWS, _NUTS_DRAWS = 5000, 8000
# Leapfrog steps for each draw: with a single scale, and with one for each term.
_FEW_STEPS, _MANY_STEPS = 15, 250


def nuts_is_quicker(dense: Regression) -> bool:
    """Gibbs can lose on stacked classes or responses, and on bounds, which it takes one by one."""
    (rows, columns), k, blocks = dense.X.shape, dense.shape[1], mixtures(dense)
    bounded = any(np.isfinite(bounds_of(block)).any() for block, _ in blocks)
    is_dense = isinstance(dense.X, np.ndarray)
    on_device = is_dense and not dense.random and has_accelerator()
    if k == 1 and not (on_device or (bounded and rows >= columns and is_dense)):
        return False
    sparse = any(mixture is not None and mixture.sparse for _, mixture in blocks)
    sweep = 3e4 + rows * k * (40 + columns) + (not sparse) * (k * min(rows, columns)) ** 3 / 4
    gradient = 1e4 + rows * k * (30 + 0.6 * columns)
    if on_device:  # it serves four chains, each of which Gibbs could give a core
        gradient = min(gradient, (2e5 + 0.01 * rows * columns) * min(cores(), 4) / 4)
    gibbs = _GIBBS_DRAWS * sweep * (_sweeps_per_draw(dense, bounded) if bounded or k > 1 else 1)
    return gibbs > _COMPILATION + _NUTS_DRAWS * (_MANY_STEPS if sparse else _FEW_STEPS) * gradient


def _sweeps_per_draw(dense: Regression, bounded: bool) -> float:
    """A step is as short as the ratio of the least curvature to the one that the sweep assumes."""
    likelihood = dense.likelihood
    if bounded:
        gram = (X := np.asarray(dense.X)).T @ X
        lengths = gram.diagonal().clip(1e-300) ** 0.5
        return 1 / max(np.linalg.eigvalsh(gram / np.outer(lengths, lengths))[0], 1e-9)
    if takes_hessian(dense):
        return 2.0
    eta = likelihood.ones * likelihood.null_intercept()
    least = likelihood.principal_curvatures(eta, likelihood.first_guess())[1].sum(axis=0).min()
    return 4 * first_curvature(dense).sum(axis=0).min() / least
