"""A working Gaussian: the weighted least squares that stands in for a likelihood near a fit.

Its dense columns may have sparse ones beside them, for random effects, which are eliminated first.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from bayesreg.arrays import Floats
from bayesreg.formula.reduce import triangle

_MOST_CELLS = 3e7


class Working(NamedTuple):
    """Near the fit, the loss is the sum of h (t - X theta)^2 / 2, for one column of eta."""

    X: Any
    h: Floats
    t: Floats

    @property
    def rows(self) -> tuple[Any, Floats]:
        """X and t, times the root of h."""
        return sparse.diags_array(self.h**0.5) @ self.X, self.h**0.5 * self.t

    @property
    def reduced(self) -> tuple[Floats, Floats]:
        """The same on as few rows as keep the sums of squares."""
        R = triangle(self.X, self.t, self.h).uncentred()
        return R[:, :-1], R[:, -1]

    def grams(self, Z: Any) -> tuple[Floats, Floats, Any]:
        """Return X'HX, Z'HX and Z'HZ."""
        weighted = self.h[:, None] * self.X
        return self.X.T @ weighted, Z.T @ weighted, Z.T @ Z.multiply(self.h[:, None])

    def leverages(self, covariance: Floats) -> Floats:
        """Return each row's pull on its own fit, given the covariance of theta."""
        return self.h * np.sum(self.X @ covariance * self.X, axis=1)


class NormalEquations:
    """The factorisation of [[XX, ZX'], [ZX, ZZ + I]], in which ZZ is sparse."""

    def __init__(self, XX: Floats, ZX: Any, ZZ: Any, sizes: Sequence[int]) -> None:
        """`sizes` has the number of each factor's columns in Z."""
        self.sparse, self.log_det = sparse_solver(ZZ, sizes)
        if sparse.issparse(ZX) and ZZ.nnz <= ZZ.shape[0] == np.count_nonzero(ZZ.diagonal()):
            self.coupling = sparse.diags_array(1 / (1 + ZZ.diagonal())) @ ZX
        else:
            self.coupling = self.sparse(ZX.toarray() if sparse.issparse(ZX) else ZX)
        schur = np.asarray(XX - ZX.T @ self.coupling)
        schur[np.diag_indices(len(schur))] += 1e-14 * np.diag(XX)
        self.size, self.root = len(schur), scipy.linalg.cho_factor(schur.T, overwrite_a=True)
        self.log_det += 2 * np.log(np.diag(self.root[0])).sum()

    @property
    def variances(self) -> Floats:
        """The diagonal of the inverse, for the dense columns."""
        inverse = scipy.linalg.lapack.dtrtri(np.triu(self.root[0]))[0]
        return np.einsum("ij,ij->i", inverse, inverse)

    def solve(self, b: Floats) -> Floats:
        first, rest = np.split(b, [self.size])
        dense = scipy.linalg.cho_solve(self.root, first - self.coupling.T @ rest)
        return np.concatenate([dense, self.sparse(rest) - self.coupling @ dense])


def sparse_solver(gram: Any, sizes: Sequence[int]) -> tuple[Callable[[Floats], Floats], float]:
    """Return the function that solves with I + gram, and the log of that matrix's determinant.

    Eliminating the largest factor fills in the block of those that are crossed with it. LAPACK
    factors a full block several times as fast as SuperLU.
    """
    from scipy.sparse.linalg import splu

    if not sizes:
        return np.asarray, 0.0
    gram, most = sparse.csr_array(gram), max(sizes)
    largest, others = np.repeat(np.arange(len(sizes)), sizes) == np.argmax(sizes), sum(sizes) - most
    if 200 < others < _MOST_CELLS / most and (crossed := gram[largest][:, ~largest]).nnz > 5 * most:
        full = (gram[~largest][:, ~largest] + sparse.eye_array(others)).toarray()
        order = np.argsort(largest, kind="stable")
        both = NormalEquations(full, crossed, gram[largest][:, largest], [most])
        return lambda b: both.solve(b[order])[np.argsort(order)], both.log_det
    matrix = sparse.csc_array(gram + sparse.eye_array(gram.shape[0]))
    factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
    return factor.solve, float(np.log(np.abs(factor.U.diagonal())).sum())
