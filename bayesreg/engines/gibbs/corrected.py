"""The working Gaussian on which a corrected chain sweeps, and the likelihood that corrects it.

Each row's precision is its curvature, averaged over the draws of a pilot run. It bears only on how
quickly the chain mixes: see `kernels/corrected.py`.
"""

import ctypes
import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.compiled import address_of
from bayesreg.engines.gibbs.kernels.corrected import Exact
from bayesreg.engines.gibbs.kernels.density import FIXED
from bayesreg.engines.gibbs.kernels.state import State
from bayesreg.engines.gibbs.rows import is_reduced
from bayesreg.engines.gibbs.workspace import Workspace, mixtures, width_of
from bayesreg.families.base import NO_TABLES, Noise
from bayesreg.families.kernels import densities as twins
from bayesreg.regression import Regression
from bayesreg.regression.structures import Known

# With so many observations, a likelihood is close enough to normal to beat latent precisions.
_LEAST_OBSERVATIONS, _PER_COLUMN = 400, 10
_MOST_CELLS, _LEAST_DRAWS, _LARGEST_HESSIAN = 3e5, 8, 600


def is_corrected(dense: Regression) -> bool:
    likelihood = dense.likelihood
    if any(isinstance(block.structure, Known) for block in dense.random):
        return likelihood.augmentation != "none"  # its factorisation needs precisions that last
    if (kind := likelihood.augmentation) in (None, "none", "gamma"):
        return kind is None
    if dense.random:
        return kind == "counts"
    is_tall = likelihood.n >= max(_LEAST_OBSERVATIONS, _PER_COLUMN * dense.shape[0])
    return is_tall and isinstance(dense.X, np.ndarray) and not likelihood.scaled_intercepts


def first_curvature(dense: Regression, fit: tuple[Floats, Noise] | None = None) -> Floats:
    """Return the curvature at a theta and parameters, or else at the fit with no terms."""
    likelihood = dense.likelihood
    if fit is not None:
        return _curvature(dense, [(dense.eta(fit[0]), fit[1])])
    eta = likelihood.ones * likelihood.null_intercept()
    return _curvature(dense, [(eta, likelihood.first_guess())])


def mean_curvature(dense: Regression, pilot: dict[str, Floats]) -> Floats:
    """Return the curvature, averaged over evenly spaced draws."""
    likelihood, (chains, draws) = dense.likelihood, pilot["theta"].shape[:2]
    cells = likelihood.y.size * (dense.shape[0] if takes_hessian(dense) else 1)
    count = min(max(int(_MOST_CELLS / cells), _LEAST_DRAWS), chains * draws, 200)
    spaced = (divmod(i, draws) for i in np.linspace(0, chains * draws - 1, count).astype(int))
    each = ({name: values[at] for name, values in pilot.items()} for at in spaced)
    names = [*likelihood.learned, *likelihood.nuisance]
    return _curvature(dense, ((dense.eta(x["theta"], x), {k: x[k] for k in names}) for x in each))


def takes_hessian(dense: Regression) -> bool:
    """Return whether the curvature is the Hessian in theta, and not a number for each eta."""
    is_small = math.prod(dense.shape) <= _LARGEST_HESSIAN
    is_tied = dense.likelihood.ties_columns
    return is_tied and is_reduced(dense) and is_small and not _shares_scales(dense)


def _shares_scales(dense: Regression) -> bool:
    """Columns that share a local scale must be orthogonal, and have one length."""
    return any(m and width_of(m, dense.shape[1]) > 1 for _, m in mixtures(dense))


def _curvature(dense: Regression, fits: Iterable[tuple[Floats, Noise]]) -> Floats:
    likelihood, k, entries = dense.likelihood, dense.shape[1], np.arange(math.prod(dense.shape))
    total, count, whole = np.zeros(()), 0, takes_hessian(dense)
    for eta, values in fits:
        noise, count = {**likelihood.settings, **likelihood.nuisance, **values}, count + 1
        with np.errstate(all="ignore"):
            if whole and (hessian := likelihood.hessian(eta, noise)):
                total = total + hessian.gram(np.asarray(dense.X), entries, entries)
            else:
                total = total + likelihood.principal_curvatures(eta, noise)[1]
    mean = np.nan_to_num(total / count, posinf=1e100)
    if whole:
        return mean.reshape(dense.shape * 2)
    if mean.shape[1] < k or _shares_scales(dense):
        mean = mean.mean(axis=1, keepdims=True).repeat(k, axis=1)
    return np.maximum(mean, np.maximum(1e-9 * np.median(mean, axis=0), 1e-200))


def fits_any_y(dense: Regression) -> bool:
    return dense.likelihood.can_separate and _PER_COLUMN * dense.shape[0] > dense.likelihood.n


def turns_of(workspace: Workspace) -> list[int]:
    """Return the `turns` of an `Exact`. Where the terms can fit any y, its size is slow to move."""
    dense = workspace.regression
    learned = np.flatnonzero(workspace.hierarchy.parameters["density"]["kind"] != FIXED)
    return [*learned, -1] if fits_any_y(dense) and not dense.random else [*learned]


@contextmanager
def exact_likelihood(
    workspace: Workspace, state: State, widths: Floats, anchor: Floats, *tuned: Any
) -> Iterator[Exact | None]:
    """Give what corrects a chain's sweeps, if anything does, and raise any error that it met."""
    if workspace.correction is None:
        yield None
        return
    dense, size = workspace.regression, len(workspace.data.weights)
    likelihood, errors = dense.likelihood, []
    eta, score, kept, offset = np.zeros((4, *likelihood.shape[::-1]))
    offset += 0.0 if likelihood.offset is None else likelihood.offset.T
    floats, ints = (tables := likelihood.tables) or NO_TABLES
    y, weights = np.ascontiguousarray(likelihood.y.T, float), likelihood.row_weights
    rows = twins.Rows(y, weights, eta, state.parameters, floats.copy(), ints, np.zeros(1), score)
    plain = replace(likelihood, offset=None)

    @ctypes.CFUNCTYPE(ctypes.c_int)
    def evaluate() -> int:
        noise = {name: state.parameters[at] for name, at in workspace.parameters.items()}
        try:
            with np.errstate(all="ignore"):
                score[:] = plain.score(eta.T, noise).T
                rows.value[0] = plain.log_density(eta.T, noise)
        except Exception as error:  # it cannot pass through compiled code
            errors.append(error)
        return 0

    address = ctypes.cast(evaluate, ctypes.c_void_p).value or 0
    if tables:
        [address] = address_of([getattr(twins, likelihood.twin)], (rows,))
    before = State(*(part.copy() for part in state))
    given = address, rows, offset, likelihood.scaled_intercepts, likelihood.has_shift
    buffers = *np.zeros((2, 2, size)), np.zeros(eta.shape[1]), kept, np.zeros(size)
    own = *buffers, before, widths, anchor, *tuned
    span = workspace.correction.span
    correction = workspace.correction._replace(span=span._replace(sums=span.sums.copy()))
    yield Exact._make([*given, *correction, np.array(turns_of(workspace), int), *own])
    if errors:
        raise errors[0]
