"""The matrix X, dense or sparse, and the few things that the solvers ask of it."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np
import scipy.linalg
from scipy.sparse import csc_array, diags_array, hstack

from bayesreg.arrays import Floats, Ints
from bayesreg.memory import check_memory
from bayesreg.threads import serial_blas

CHUNK_CELLS = 2**15
# A Gram matrix loses about eps / rcond. Above this it keeps ten digits, and is far quicker than QR.
_SAFE_RCOND = 1e-6


@dataclass(frozen=True, eq=False)
class SparseColumns:
    """The matrix `(matrix - center) / scale` for a SciPy CSC matrix, never made dense."""

    matrix: Any
    center: Floats
    scale: Floats

    @classmethod
    def of(cls, matrix: Any, center: Floats, scale: Floats, sd: Floats) -> "SparseColumns":
        """Store centred each column whose mean is over 10 sd, where lazy centring would cancel.

        That costs little: by Cantelli's inequality its zeros hold under 1% of the weight.
        """
        shift = np.where(np.abs(center) > 10 * sd, center, 0.0)
        if shift.any():
            matrix = matrix - csc_array(np.ones((matrix.shape[0], 1))) @ csc_array(shift[None])
        return cls(matrix, center - shift, scale)

    @property
    def shape(self) -> tuple[int, int]:
        return self.matrix.shape

    @cached_property
    def T(self) -> "_Transposed":
        return _Transposed(self.matrix.T, self.center, self.scale)

    def __matmul__(self, w: Floats) -> Floats:
        scaled = (w.T / self.scale).T
        return self.matrix @ scaled - self.center @ scaled


@dataclass(frozen=True, eq=False)
class _Transposed:
    matrix: Any
    center: Floats
    scale: Floats

    def __matmul__(self, r: Floats) -> Floats:
        shift = np.multiply.outer(r.sum(axis=0), self.center)
        return (((self.matrix @ r).T - shift) / self.scale).T


Columns = Floats | SparseColumns


def take(X: Columns, terms: Ints | slice) -> Columns:
    """Some columns, each contiguous in memory."""
    if isinstance(X, SparseColumns):
        return SparseColumns(X.matrix[:, terms], X.center[terms], X.scale[terms])
    return np.asfortranarray(X[:, terms])


def dense(X: Columns) -> Floats:
    return (X.matrix.toarray() - X.center) / X.scale if isinstance(X, SparseColumns) else X


def scaled_rows(X: Columns, factors: Floats) -> Columns:
    """Return X times a column of factors. A sparse X must have no center."""
    if isinstance(X, SparseColumns):
        return replace(X, matrix=csc_array(X.matrix.multiply(factors)))
    return X * factors


def times(X: Columns, w: Floats) -> Floats:
    """Return X w. For a few responses, BLAS takes a third of the time over the transposes."""
    return (w.T @ X.T).T if w.ndim == 2 and isinstance(X, np.ndarray) else X @ w


def combined(X: Columns, basis: Any) -> Columns:
    """Return X times a sparse matrix, sparse if X is."""
    if not isinstance(X, SparseColumns):
        check_memory(8 * len(X) * basis.shape[1], "The centred design", "the rows or the terms")
        is_full = basis.nnz > 0.05 * np.prod(basis.shape)
        return ((basis.T.toarray() if is_full else basis.T) @ X.T).T
    filled = np.minimum((basis != 0).T @ np.diff(X.matrix.indptr), X.shape[0]).sum()
    check_memory(24 * filled, "The centred design", "the rows or the levels in interactions")
    basis = diags_array(1 / X.scale) @ basis
    return SparseColumns(csc_array(X.matrix @ basis), X.center @ basis, np.ones(basis.shape[1]))


def beside(X: Columns, matrices: list[Any]) -> SparseColumns:
    """Return X followed by the columns of some sparse matrices, as they stand."""
    if not isinstance(X, SparseColumns):
        X = SparseColumns(csc_array(X), np.zeros(X.shape[1]), np.ones(X.shape[1]))
    matrix = hstack([X.matrix, *matrices], format="csc")
    added = np.zeros(matrix.shape[1] - X.shape[1])
    return SparseColumns(matrix, np.append(X.center, added), np.append(X.scale, added + 1))


def stored(X: Columns) -> tuple[tuple[Floats, Ints, Ints], Floats, Floats]:
    """X for a kernel: CSC arrays (a dense X has no row numbers), its center and its scale."""
    if isinstance(X, SparseColumns):
        M = X.matrix
        # Unsigned, so that Numba does not test each for a negative index.
        arrays = M.data.astype(float), M.indices.astype(np.uint32), M.indptr.astype(np.uint64)
        return arrays, X.center.astype(float), X.scale.astype(float)
    n, p = X.shape
    starts = n * np.arange(p + 1, dtype=np.uint64)
    return (X.ravel("F"), np.empty(0, np.uint32), starts), np.zeros(p), np.ones(p)


def square_sums(X: Columns, h: Floats, means: Floats) -> Floats:
    """The diagonal of (X - means)' diag(h) (X - means)."""
    if not isinstance(X, SparseColumns):
        sums, width = np.zeros(X.shape[1]), max(8, CHUNK_CELLS // len(X))
        for rows, j in product(_runs(len(X), width), range(0, len(sums), width)):
            part = slice(j, j + width)
            sums[part] += h[rows] @ (X[rows, part] - means[part]) ** 2
        return sums
    M, center = X.matrix, X.center + means * X.scale
    column = np.repeat(np.arange(M.shape[1]), np.diff(M.indptr))
    weights = h[M.indices]
    stored = np.bincount(column, weights * (M.data - center[column]) ** 2, M.shape[1])
    absent = np.maximum(h.sum() - np.bincount(column, weights, M.shape[1]), 0)
    absent[np.diff(M.indptr) == len(h)] = 0  # and not rounding error
    return (stored + absent * center**2) / X.scale**2


def _runs(rows: int, columns: int) -> list[slice]:
    """Return runs of the rows that are long enough for BLAS, and leave no large copy."""
    step = max(8 * CHUNK_CELLS // max(columns, 1), 8 * columns)
    return [slice(start, start + step) for start in range(0, max(rows, 1), step)]


def weighted_rows(X: Floats, h: Floats, means: Floats) -> Floats:
    """Return the root of h times (X - means)."""
    rows = X - means
    rows *= np.sqrt(h)[:, None]
    return rows


def cross(A: Columns, B: Columns, h: Floats, a: Floats, b: Floats) -> Floats:
    """(A - a)' diag(h) (B - b), for two sets of columns of one matrix."""
    if isinstance(A, SparseColumns) and isinstance(B, SparseColumns):
        a, b = A.center + a * A.scale, B.center + b * B.scale
        weighted = B.matrix.copy()
        weighted.data = weighted.data * h[weighted.indices]
        both = (A.matrix.T @ weighted).toarray()
        both -= np.outer(A.matrix.T @ h - h.sum() * a, b) + np.outer(a, B.matrix.T @ h)
        return both / np.outer(A.scale, B.scale)
    if A is B:
        runs = (weighted_rows(np.asarray(B)[rows], h[rows], b) for rows in _runs(*B.shape))
        return reduce(np.add, (run.T @ run for run in runs))
    right = np.asarray(B) - b
    right *= h[:, None]
    return A.T @ right - np.outer(a, right.sum(axis=0))


@serial_blas()
def root_of_gram(gram: Floats) -> Floats | None:
    """Return its Cholesky factor, or None if the columns are too nearly dependent for one."""
    live = np.ix_(*[np.flatnonzero(np.diag(gram))] * 2)
    norms = np.sqrt(np.diag(gram[live]))
    correlation = gram[live] / np.outer(norms, norms)
    root, failed = scipy.linalg.lapack.dpotrf(correlation)
    size = np.abs(correlation).sum(axis=0).max()
    if failed or not scipy.linalg.lapack.dpocon(root, size)[0] > _SAFE_RCOND:
        return None
    R = np.zeros_like(gram)
    R[live] = root * norms
    return R


def triangular(A: Floats) -> Floats:
    """Return the R of A's QR factorisation, up to the signs of its rows."""
    R = None
    if len(A) > 4 * A.shape[1] and A.size * A.shape[1] > 1e7:
        with np.errstate(all="ignore"):
            R = root_of_gram(gram) if (gram := A.T @ A).any() else None
    return np.asarray(np.linalg.qr(A, mode="r")) if R is None else R
