"""The columns as the priors see them: centred, scaled, and without the constant ones."""

from functools import cached_property
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.design import Design, check_memory
from bayesreg.design.reduce import Triangle, triangle, typical_row
from bayesreg.errors import InputError, listing
from bayesreg.threads import cores, in_threads

_CHUNK_CELLS = 2**17


class Standardised:
    """Z = (X[:, kept] - center) / scale.

    Without an intercept nothing is centred, and a column's sd is its root mean square.
    If `reducible`, the loss is a sum of squares, and a tall table is read only as its `triangle`.
    `design` is a `Design`, or a table without rows that has a `recipe` and a `triangle`.
    A constant column is kept all the same if `stand_in` has a positive sd for it.
    """

    def __init__(
        self, design: Any, *, standardize: bool, reducible: bool, stand_in: Floats | float = 0.0
    ) -> None:
        self.design, self.recipe, self.standardize = design, design.recipe, standardize
        self.has_rows = isinstance(design, Design)
        self.sparse = self.has_rows and not isinstance(design.X, np.ndarray)
        p = len(self.recipe.terms)
        self.tall = not self.has_rows or len(design.y) > p + len(self.recipe.responses)
        self.reduced = reducible and self.tall and not self.sparse
        with np.errstate(over="ignore", invalid="ignore"):
            self.n, mean, sd = self._moments()
        if not np.isfinite(sd).all():
            huge = [self.recipe.terms[j] for j in np.flatnonzero(~np.isfinite(sd))]
            raise InputError(
                f"The values of {listing(huge)} are too large to square: rescale them."
            )
        if not self.recipe.intercept:
            mean, sd = np.zeros(p), np.hypot(mean, sd)
        sd = np.where(sd > 4 * np.finfo(float).eps * np.abs(mean), sd, stand_in)
        self.kept = np.flatnonzero(sd)
        self.center, self.sd = mean[self.kept], sd[self.kept]
        self.scale = self.sd if standardize else np.ones(len(self.kept))

    @property
    def constant_terms(self) -> list[str]:
        terms = self.recipe.terms
        return [terms[j] for j in np.setdiff1d(np.arange(len(terms)), self.kept)]

    @cached_property
    def triangle(self) -> Triangle:
        """Of all the terms and of y less its offset, in the user's units."""
        if not self.has_rows:
            return self.design.triangle
        check_memory(8 * 4 * len(self.recipe.terms) ** 2, "The reduced data", "the terms")
        return triangle(self.design.X, self.y_less_offset, self.design.weights)

    @property
    def y_less_offset(self) -> Floats:
        y, offset = self.design.y, self.design.offset
        return y if offset is None else (y.T - offset).T

    @cached_property
    def y_moments(self) -> tuple[Floats, float]:
        """Each response's centre (0 without an intercept), and their rms spread about it."""
        if self.reduced:
            p = len(self.recipe.terms)
            mean, sd = (part[p:] for part in _triangle_moments(self.triangle))
        else:
            y = self.y_less_offset
            mean, sd = _dense_moments(y.reshape(len(y), -1), self.design.weights, self.n)
        if not self.recipe.intercept:
            mean, sd = np.zeros_like(mean), np.hypot(mean, sd)
        return mean if len(mean) > 1 else mean[0], float(np.sqrt(np.mean(sd**2)))

    def factor(self) -> tuple[Floats, Floats]:
        """A few rows that have the same weighted sums of squares as Z and the centred y."""
        R = self.triangle.R if self.recipe.intercept else self.triangle.uncentred()
        y = R[:, len(self.recipe.terms) :]
        return np.asfortranarray(R[:, self.kept] / self.scale), y if y.shape[1] > 1 else y[:, 0]

    @cached_property
    def matrix(self) -> Floats:
        """Z itself, dense and column by column."""
        X = self.design.X
        check_memory(8 * X.shape[0] * len(self.kept), "The dense design", "the rows or the terms")
        Z = np.empty((X.shape[0], len(self.kept)), order="F")

        def fill(columns: slice) -> None:
            for part in _slices(columns, len(Z)):
                block = X[:, _as_slice(self.kept[part])]
                block = (block.toarray() if self.sparse else block) - self.center[part]
                block /= self.scale[part]
                Z[:, part] = block

        in_threads(fill, _shares(*Z.shape))
        return Z

    def to_user(self, w: Floats, intercept: Any) -> tuple[Floats, Any]:
        """Coefficients of X from those of Z, whose last axis is the term. Overwrites `w`."""
        w /= self.scale
        intercept = intercept - w @ self.center
        if len(self.kept) == len(self.recipe.terms):
            return w, intercept
        full = np.zeros((*w.shape[:-1], len(self.recipe.terms)))
        full[..., self.kept] = w
        return full, intercept

    def _moments(self) -> tuple[float, Floats, Floats]:
        if self.reduced:
            mean, sd = _triangle_moments(self.triangle)
            p = len(self.recipe.terms)
            return self.triangle.n, mean[:p], sd[:p]
        X, weights = self.design.X, self.design.weights
        n = float(X.shape[0] if weights is None else weights.sum())
        return n, *(_sparse_moments if self.sparse else _dense_moments)(X, weights, n)


def _triangle_moments(reduced: Triangle) -> tuple[Floats, Floats]:
    return reduced.mean, np.linalg.norm(reduced.R, axis=0) / np.sqrt(reduced.n)


def _dense_moments(X: Floats, weights: Floats | None, n: float) -> tuple[Floats, Floats]:
    mean, sd = np.empty((2, X.shape[1]))
    share = np.full(len(X), 1 / n) if weights is None else weights / n
    shift = typical_row(X, weights)

    def fill(columns: slice) -> None:
        for part in _slices(columns, len(X)):
            with np.errstate(over="ignore", invalid="ignore"):
                block = X[:, part] - shift[part]
                gap = share @ block
                block -= gap
                mean[part], sd[part] = shift[part] + gap, np.sqrt(share @ np.square(block, block))

    in_threads(fill, _shares(*X.shape))
    return mean, sd


def _sparse_moments(X: Any, weights: Floats | None, n: float) -> tuple[Floats, Floats]:
    p = X.shape[1]
    column = np.repeat(np.arange(p), np.diff(X.indptr))
    weight = np.ones(X.nnz) if weights is None else weights[X.indices]
    on_zeros = np.maximum(n - np.bincount(column, weight, p), 0)
    mean = np.bincount(column, weight * X.data, p) / n
    squares = np.bincount(column, weight * (X.data - mean[column]) ** 2, p) + on_zeros * mean**2
    sd = np.sqrt(squares / n)
    if (full := on_zeros < 0.01 * n).any():  # where the weight on zeros is lost in rounding
        mean[full], sd[full] = _dense_moments(X[:, full].toarray(), weights, n)
    return mean, sd


def _shares(rows: int, columns: int) -> list[slice]:
    """The columns, cut into one run for each thread that is worth starting."""
    edges = np.linspace(0, columns, (cores() if rows * columns > 1e6 else 1) + 1).astype(int)
    return [slice(*edges[i : i + 2]) for i in range(len(edges) - 1)]


def _slices(columns: slice, rows: int) -> list[slice]:
    """Runs of columns small enough to stay in the processor's cache."""
    step = max(8, _CHUNK_CELLS // rows)
    starts = range(columns.start, columns.stop, step)
    return [slice(start, min(start + step, columns.stop)) for start in starts]


def _as_slice(positions: Any) -> Any:
    """Consecutive positions as a slice, which NumPy takes without a copy."""
    first, last = positions[0], positions[-1]
    return slice(first, last + 1) if last - first + 1 == len(positions) else positions
