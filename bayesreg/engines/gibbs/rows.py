"""The rows of the normal regression that a sweep is made on, in the form that the kernels take.

Several responses or classes are one regression: its rows are theirs, one class after another, and
term j has column j k + c in class c. A large one is kept sparse.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import block_diag, csc_array, diags_array

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.gibbs import spans
from bayesreg.engines.gibbs.kernels.columns import Sparse
from bayesreg.engines.gibbs.kernels.linear import padded
from bayesreg.engines.gibbs.kernels.span import Span
from bayesreg.engines.gibbs.kernels.state import Observations, System
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression
from bayesreg.regression.working import Working


class Correction(NamedTuple):
    """How the rows of a working Gaussian follow from the regression's, as in `Exact`."""

    columns: Any
    basis: Floats
    spreads: Floats
    original: Floats
    pullback: Floats
    span: Span


def is_reduced(dense: Regression) -> bool:
    is_plain = not dense.random and isinstance(dense.X, np.ndarray)
    return is_plain and dense.X.shape[0] > spans.TALL * (dense.X.shape[1] + 2)


def kernel_rows(
    dense: Regression, order: Ints, terms: int, curvature: Floats | None, sparse: bool
) -> tuple[Observations, System, Correction | None]:
    """With a `curvature`, the rows are a working Gaussian whose response is yet to come."""
    likelihood, k = dense.likelihood, dense.shape[1]
    X: Any = dense.X.matrix if isinstance(dense.X, SparseColumns) else dense.X
    y, factors, reduced = likelihood.y[:, 0], [X], curvature is not None and is_reduced(dense)
    if curvature is not None:
        if curvature.ndim > 2:
            factors, reduced = [_root(curvature, likelihood.free_columns)], True
        else:
            each = (Working(X, h, 0 * h) for h in curvature.T)
            factors = [(working.reduced if reduced else working.rows)[0] for working in each]
        if (span := spans.span_of(dense, curvature)).reduces:
            factors = [spans.coordinates(span, factors[0])]
        y = np.zeros(len(factors) * factors[0].shape[0])
    flat = len(order) - terms
    columns = padded(flat + 1, len(y) + flat) if sparse else padded(len(order) + 1, len(y))
    columns[-1, : len(y)], size, parts = y, factors[0].shape[0], len(factors)
    for c, factor in enumerate(() if sparse else factors):
        columns[np.argsort(order)[c::parts], c * size : (c + 1) * size] = factor.T
    data = _observations(dense, columns, len(y), curvature is None)
    lasting = not (data.augmented or dense.random)
    A: Any = columns
    if sparse:
        stacked = csc_array(block_diag([csc_array(factor) for factor in factors]))
        matrix = stacked[:, order % k * X.shape[1] + order // k]
        columns[:-1, : len(y)] = matrix[:, terms:].toarray().T
        system = _sparse_system(matrix.sorted_indices(), y, terms, k * likelihood.n)
        basis, A = system.columns.basis, system.columns._replace(loadings=system.loadings[:0])
    else:
        if lasting and curvature is not None:
            (A := padded(*columns.shape))[:] = columns
        system, basis = _system(columns, terms, k * likelihood.n, lasting)
    if curvature is None:
        return data, system, None
    spreads, original, pullback = np.empty((3, 0, 0))
    if reduced:
        original, pullback = X.T[order[::k] // k], np.zeros((len(order), len(y)))
        for c, factor in enumerate(factors):
            lengths = np.linalg.norm(factor, axis=0).clip(1e-300)
            inverse = np.linalg.pinv(factor / lengths, 1e-9) / lengths[:, None]
            pullback[c::parts, c * size : (c + 1) * size] = inverse[order[::parts] // parts]
    else:
        spreads = np.power(curvature.T, -0.5, dtype=float)
    arrays = map(np.ascontiguousarray, (basis, spreads, original, pullback))
    return data, system, Correction._make([A, *arrays, span])


def _root(hessian: Floats, free: int) -> Floats:
    """Return rows for the Hessian of some classes, with curvature added along any flat shift.

    The symmetric root keeps that shift apart from the contrasts in its rows too.
    """
    columns, k = hessian.shape[:2]
    within = np.einsum("icjc->ij", hessian) / free
    lengths = np.sqrt(within.diagonal().clip(1e-200)).repeat(k)
    gram = (hessian + within[:, None, :, None] * (1 - free / k)).reshape(columns * k, -1)
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    root = vectors * values.clip(1e-12) ** 0.5 @ vectors.T * lengths
    return root.reshape(columns, k, -1).swapaxes(0, 1).reshape(columns * k, -1)


def _observations(dense: Regression, columns: Floats, rows: int, is_own: bool) -> Observations:
    likelihood = dense.likelihood
    given = (likelihood.weights, 1.0), (likelihood.precisions, 1.0), (likelihood.offset, 0.0)
    weights, precisions, offset = (
        v[:, 0] * 1.0 if is_own and v is not None else np.full(rows, x) for v, x in given
    )
    augmented = is_own and likelihood.augmentation != "none"
    counts = tables[0] if augmented and (tables := likelihood.tables) else np.zeros((2, 0))
    return Observations(
        augmented, columns, weights, precisions, offset, counts, likelihood.scaled_intercepts
    )


def _system(columns: Floats, first: int, n: float, lasting: bool) -> tuple[System, Floats]:
    """If the rows are `lasting`, the flat columns, from `first` on, are projected out in place."""
    flat = len(columns) - 1 - first
    loadings, squares, basis = np.zeros((flat, len(columns))), np.zeros(first), columns[:0]
    if lasting:
        basis = np.linalg.qr(columns[first:-1].T)[0].T
        loadings[:] = (columns @ basis.T).T
        for start in range(0, len(columns), 500):  # in runs, so that no copy is as large as X
            columns[start : start + 500] -= loadings[:, start : start + 500].T @ basis
        squares[:] = np.einsum("ij,ij->i", columns[:first], columns[:first])
    residual = np.zeros(columns.shape[1])
    return System(columns, loadings, squares, columns[-1], residual, float(n - flat)), basis


def _sparse_system(matrix: csc_array, y: Floats, terms: int, n: float) -> System:
    basis = np.linalg.qr(matrix[:, terms:].toarray())[0]
    loadings = np.ascontiguousarray(np.vstack([matrix.T @ basis, y @ basis]).T)
    squares = (matrix.power(2).sum(axis=0) - np.sum(loadings[:, :-1] ** 2, axis=0))[:terms].clip(0)
    response = np.append(y - basis @ loadings[:, -1], np.zeros(len(loadings)))
    arrays = matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.int64)
    padded_basis = np.pad(basis, [(0, len(loadings)), (0, 0)]).T.copy()
    columns = Sparse(*arrays, loadings, padded_basis, matrix.data)
    return System(columns, loadings, squares, response, 0 * response, float(n - len(loadings)))


def uncentred(regression: Regression) -> tuple[Regression, Floats]:
    """Return the regression without weights, and with sparse columns that keep their means.

    Also return what its theta is multiplied by, to give the change in the intercept.
    """
    X: Any = regression.X
    plain = SparseColumns(csc_array(X.matrix @ diags_array(1 / X.scale)), 0 * X.center, X.scale**0)
    return replace(regression, X=plain).unweighted(), regression.units.first * X.center / X.scale
