"""The normal that the sites make: a working Gaussian, with a precision for each coefficient.

Its variables are the coefficients of the dense columns X, and then the standard normals v of the
random effects, whose columns are Z times their `spread`.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.regression import Regression
from bayesreg.regression.structures import Known
from bayesreg.regression.working import NormalEquations, Working

# A column counts as flat if its prior moves the rows so many times as much as the others' do.
_LOOSE = 1e3


@dataclass(frozen=True, eq=False)
class Columns:
    """Levels with a known covariance have dense columns, which follow the terms' in X."""

    X: Floats
    Z: Any
    sizes: list[int]  # of the factors in Z

    @classmethod
    def of(cls, dense: Regression) -> "Columns":
        X, Z = [np.asarray(dense.X)], [sparse.csr_array((dense.X.shape[0], 0))]
        for block in dense.random:
            if isinstance(block.structure, Known):
                X.append(block.indicators() @ block.structure.matrix)
            else:
                Z.append(block.indicators())
        whole = np.hstack(X) if len(X) > 1 else X[0]
        return cls(whole, sparse.hstack(Z, "csr"), [each.shape[1] for each in Z[1:]])

    @cached_property
    def squares(self) -> Floats:
        return _squares(self.X)

    @cached_property
    def grams(self) -> tuple[Floats, Floats, Any]:
        return Working(self.X, ones := np.ones(len(self.X)), ones).grams(self.Z)


class Normal(ABC):
    """Its precision is A'HA + D, where A is [X, Z spread], and D is `d` and then ones."""

    log_det: float
    variances: Floats  # of X's coefficients

    def __init__(self, columns: Columns, spread: Any, h: Floats) -> None:
        self.X, self.Z, self.spread, self.h = columns.X, columns.Z, spread, h

    def times(self, x: Floats) -> Floats:
        """Return A x."""
        own, v = np.split(x, [self.X.shape[1]])
        return self.X @ own + (self.Z @ (self.spread @ v) if len(v) else 0.0)

    def transposed(self, r: Floats) -> Floats:
        """Return A'r."""
        return np.append(r @ self.X, r @ self.Z @ self.spread if self.Z.shape[1] else [])

    def rows(self, at: Ints) -> Any:
        """Return some rows of A, sparse."""
        return sparse.hstack([self.X[at], sparse.csr_array(self.Z[at] @ self.spread)], "csr")

    def units(self, at: Ints) -> Any:
        """Return the rows that pick out these variables."""
        return sparse.eye_array(self.X.shape[1] + self.Z.shape[1], format="csr")[at]

    @abstractmethod
    def solve(self, b: Floats) -> Floats:
        """Return the covariance times b."""

    @abstractmethod
    def eta_variances(self) -> Floats:
        """Return the variance of each entry of A x."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """Return draws about 0, one in each column."""


def normal_of(columns: Columns, spread: Any, h: Floats, d: Floats) -> Normal:
    rows, size = columns.X.shape
    return (_Wide if size > rows else _Tall)(columns, spread, h, d)


class _Tall(Normal):
    def __init__(self, columns: Columns, spread: Any, h: Floats, d: Floats) -> None:
        super().__init__(columns, spread, h)
        if np.ptp(h):
            XX, ZX, ZZ = Working(self.X, h, h).grams(self.Z)
        else:
            XX, ZX, ZZ = (h[0] * gram for gram in columns.grams)
        if columns.sizes:
            ZX, ZZ = spread.T @ ZX, spread.T @ ZZ @ spread
        self.system = NormalEquations(XX + np.diag(d), ZX, ZZ, columns.sizes)
        self.log_det, self.variances = self.system.log_det, self.system.variances

    def solve(self, b: Floats) -> Floats:
        return self.system.solve(b)

    def eta_variances(self) -> Floats:
        return self.system.variances_of(self.X, self.Z @ self.spread)

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        size = self.X.shape[1] + self.Z.shape[1]
        return self.system.coloured(rng.standard_normal((size, count)))


class _Wide(Normal):
    """By Woodbury's identity, in the space of the rows.

    With B for the columns over the roots of their precisions, L L' = H^-1 + B B'. That loses all
    digits at a precision near 0, so such loose columns stay apart. F is L^-1 times them, and R R'
    is their precision once the others are integrated out.
    """

    def __init__(self, columns: Columns, spread: Any, h: Floats, d: Floats) -> None:
        super().__init__(columns, spread, h)
        A = np.hstack([self.X, (self.Z @ spread).toarray()]) if columns.sizes else self.X
        d = np.append(d, np.ones(self.Z.shape[1]))
        squares = np.append(columns.squares, _squares(A[:, len(columns.squares) :]))
        with np.errstate(divide="ignore", invalid="ignore"):
            reach = squares * h.mean() / d
        self.loose = ~(reach <= _LOOSE * (1 + np.partition(reach, -len(h))[-len(h)]))
        self.sd = np.where(self.loose, np.inf, d) ** -0.5
        self.B = A * self.sd
        self.L_inverse = _inverse_root(self.B @ self.B.T + np.diag(1 / h))
        self.F = self.L_inverse @ A[:, self.loose]
        self.R_inverse = _inverse_root(self.F.T @ self.F + np.diag(d[self.loose]))
        roots = self.L_inverse.diagonal() / h**0.5, self.R_inverse.diagonal(), self.sd[~self.loose]
        self.log_det = -2 * float(np.log(np.concatenate(roots)).sum())

    @cached_property
    def Q(self) -> Floats:
        return self.F @ self.R_inverse.T

    @cached_property
    def variances(self) -> Floats:  # type: ignore[override]
        left = 1 + _squares(self.Q.T @ self.L_inverse @ self.B)
        for start in range(0, len(self.B), step := max(64, 1 + len(self.B) // 4)):
            stop = start + step  # in bands, which skip most of the triangle's zeros
            left -= _squares((self.B[:stop].T @ self.L_inverse[start:stop, :stop].T).T)
        variances = left * self.sd**2
        variances[self.loose] = _squares(self.R_inverse)
        return variances[: self.X.shape[1]]

    def solve(self, b: Floats) -> Floats:
        scaled = (b.T * self.sd).T
        r = self.L_inverse @ (self.B @ scaled)
        loose = self.R_inverse.T @ (self.R_inverse @ (b[self.loose] - self.F.T @ r))
        x = ((scaled.T - (r + self.F @ loose).T @ self.L_inverse @ self.B) * self.sd).T
        x[self.loose] = loose
        return x

    def eta_variances(self) -> Floats:
        left = _squares(self.L_inverse) - _squares(self.Q.T @ self.L_inverse)
        return (1 - left / self.h) / self.h

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        """A draw from the prior is corrected by a draw of the noise (Bhattacharya et al., 2016)."""
        z, noise = (rng.standard_normal((size, count)) for size in self.B.shape[::-1])
        loose = self.R_inverse.T @ z[self.loose]
        r = self.L_inverse @ (self.B @ z + noise / self.h[:, None] ** 0.5) + self.F @ loose
        z -= self.B.T @ (self.L_inverse.T @ r)
        z *= self.sd[:, None]
        z[self.loose] = loose
        return z


def _inverse_root(matrix: Floats) -> Floats:
    """Return the inverse of the Cholesky factor, by halves.

    SciPy's routine would wake a second pool of BLAS threads, which halves the speed of NumPy's.
    """
    if len(matrix) <= 48:
        return np.tril(np.linalg.inv(np.linalg.cholesky(matrix)))
    half, inverse = len(matrix) // 2, np.zeros(matrix.shape)
    inverse[:half, :half] = first = _inverse_root(matrix[:half, :half])
    below = matrix[half:, :half] @ first.T
    inverse[half:, half:] = second = _inverse_root(matrix[half:, half:] - below @ below.T)
    inverse[half:, :half] = -second @ below @ first
    return inverse


def _squares(matrix: Floats) -> Floats:
    return np.einsum("ij,ij->j", matrix, matrix)
