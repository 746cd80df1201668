"""A working Gaussian: the weighted least squares that stands in for a likelihood near a fit.

Its dense columns may have sparse ones beside them, for random effects, which are eliminated first.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from scipy import sparse

from bayesreg.arrays import Bools, Floats
from bayesreg.formula.reduce import triangle

_MOST_CELLS, _PIECE_CELLS = 3e7, 2**18


class Working(NamedTuple):
    """Near the fit, the loss is the sum of h (t - X theta)^2 / 2, for one column of eta."""

    X: Any
    h: Floats
    t: Floats

    @property
    def rows(self) -> tuple[Any, Floats]:
        """X and t, times the root of h."""
        root = self.h**0.5
        if isinstance(self.X, np.ndarray):
            return self.X * root[:, None], root * self.t
        return sparse.diags_array(root) @ self.X, root * self.t

    @property
    def reduced(self) -> tuple[Floats, Floats]:
        """The same on as few rows as keep the sums of squares."""
        R = triangle(self.X, self.t, self.h).uncentred()
        return R[:, :-1], R[:, -1]

    def grams(self, Z: Any) -> tuple[Floats, Floats, Any]:
        """Return X'HX, Z'HX and Z'HZ."""
        weighted = self.h[:, None] * self.X
        return self.X.T @ weighted, Z.T @ weighted, Z.T @ Z.multiply(self.h[:, None])


class NormalEquations:
    """The factorisation of [[XX, ZX'], [ZX, ZZ + I]], in which ZZ is sparse.

    As a precision, it is that of the coefficients of some columns X and Z.
    """

    def __init__(self, XX: Floats, ZX: Any, ZZ: Any, sizes: Sequence[int]) -> None:
        """`sizes` has the number of each factor's columns in Z."""
        self.sparse = factorised(ZZ, sizes)
        if sparse.issparse(ZX) and ZZ.nnz <= ZZ.shape[0] == np.count_nonzero(ZZ.diagonal()):
            self.coupling = sparse.diags_array(1 / (1 + ZZ.diagonal())) @ ZX
        else:
            self.coupling = self.sparse.solve(ZX.toarray() if sparse.issparse(ZX) else ZX)
        schur = np.asarray(XX - ZX.T @ self.coupling)
        schur[np.diag_indices(len(schur))] += 1e-14 * np.diag(XX)
        self.size, self.root = len(schur), scipy.linalg.cho_factor(schur.T, overwrite_a=True)
        self.log_det = self.sparse.log_det + 2 * np.log(np.diag(self.root[0])).sum()

    @cached_property
    def _inverse_root(self) -> Floats:
        return scipy.linalg.lapack.dtrtri(np.triu(self.root[0]))[0]

    @property
    def variances(self) -> Floats:
        """The diagonal of the inverse, for the dense columns."""
        return np.vecdot(self._inverse_root, self._inverse_root)

    def variances_of(self, X: Any, Z: Any) -> Floats:
        """Return the variance of each row's combination of the coefficients."""
        through, total = self.coupling @ self._inverse_root, self.sparse.variances_of(Z)
        for start in range(0, len(total), step := 1 + _PIECE_CELLS // self.size):
            own = X[(rows := slice(start, start + step))] @ self._inverse_root
            own -= Z[rows] @ through if len(through) else 0.0
            total[rows] += np.einsum("ij,ij->i", own, own)
        return total

    def solve(self, b: Floats) -> Floats:
        first, rest = np.split(b, [self.size])
        dense = scipy.linalg.cho_solve(self.root, first - self.coupling.T @ rest)
        return np.concatenate([dense, self.sparse.solve(rest) - self.coupling @ dense])

    def coloured(self, z: Floats) -> Floats:
        """Return draws of the coefficients about 0, from columns of standard normals."""
        dense = self._inverse_root @ z[: self.size]
        return np.concatenate([dense, self.sparse.coloured(z[self.size :]) - self.coupling @ dense])


class _NoFactor:
    log_det, solve, coloured = 0.0, staticmethod(np.asarray), staticmethod(np.asarray)

    def variances_of(self, Z: Any) -> Floats:
        return np.zeros(Z.shape[0])


class _SparseFactor:
    def __init__(self, gram: Any) -> None:
        from scipy.sparse.linalg import splu

        matrix = sparse.csc_array(gram + sparse.eye_array(gram.shape[0]))
        self.factor = splu(matrix, "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True})
        self.solve, self.pivots = self.factor.solve, np.abs(self.factor.U.diagonal())
        self.log_det = float(np.log(self.pivots).sum())

    @cached_property
    def root(self) -> Any:
        """The sparse M for which M'M is the inverse.

        With L = I - N, the inverse of L is (I + N)(I + N^2)(I + N^4)..., and the powers soon end.
        """
        inverse = sparse.eye_array(len(self.pivots), format="csr")
        N = -sparse.csr_array(sparse.tril(self.factor.L, -1))
        while N.nnz:
            inverse, N = inverse + N @ inverse, N @ N
        return (sparse.diags_array(self.pivots**-0.5) @ inverse)[:, self.factor.perm_r]

    def variances_of(self, Z: Any) -> Floats:
        return (Z @ self.root.T).power(2).sum(axis=1)

    def coloured(self, z: Floats) -> Floats:
        return self.root.T @ z


class _CrossedFactor:
    """Eliminating the largest factor fills in the block of those that are crossed with it.

    LAPACK factors a full block several times as fast as SuperLU.
    """

    def __init__(self, gram: Any, crossed: Any, largest: Bools) -> None:
        full = gram[~largest][:, ~largest].toarray() + np.eye(crossed.shape[1])
        self.both = NormalEquations(full, crossed, gram[largest][:, largest], [crossed.shape[0]])
        self.largest, self.order = largest, np.argsort(largest, kind="stable")
        self.log_det, self.back = self.both.log_det, np.argsort(self.order)

    def solve(self, b: Floats) -> Floats:
        return self.both.solve(b[self.order])[self.back]

    def variances_of(self, Z: Any) -> Floats:
        return self.both.variances_of(Z[:, ~self.largest], Z[:, self.largest])

    def coloured(self, z: Floats) -> Floats:
        return self.both.coloured(z)[self.back]


def factorised(gram: Any, sizes: Sequence[int]) -> Any:
    """Return the factorisation of I + gram, with the methods of `NormalEquations`."""
    if not sizes:
        return _NoFactor()
    gram, most = sparse.csr_array(gram), max(sizes)
    largest, others = np.repeat(np.arange(len(sizes)), sizes) == np.argmax(sizes), sum(sizes) - most
    if 200 < others < _MOST_CELLS / most and (crossed := gram[largest][:, ~largest]).nnz > 5 * most:
        return _CrossedFactor(gram, crossed, largest)
    return _SparseFactor(gram)
