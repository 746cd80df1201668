"""The columns as the priors see them, and the way back to the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csc_array, hstack

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import InputError, listing
from bayesreg.formula import Design, Recipe, ReducedTable
from bayesreg.formula.reduce import QRStatistics, typical_row
from bayesreg.memory import check_memory
from bayesreg.priors import Block
from bayesreg.proximal import SparseColumns
from bayesreg.threads import cores, in_threads

_CHUNK_CELLS = 2**17


@dataclass(frozen=True, eq=False)
class Units:
    """After the `first`, which is any intercept's, X is ((a design's X - center) / scale)[:, kept].

    The arrays have an entry for every term. In the user's units a coefficient is (w + loc) / scale.
    `level` is what was taken off each column of y, in a family in which y is eta plus an error,
    before it was divided by `y_scale`. Only the terms `in_mean` have a part in the intercept.
    """

    first: int
    kept: Ints
    center: Floats
    scale: Floats
    sd: Floats
    loc: Floats
    level: Floats
    in_mean: Bools
    y_scale: Any = 1.0
    roots: tuple[tuple[Ints, Floats], ...] = ()  # some columns of X, and their block's `root`

    @classmethod
    def of(
        cls, recipe: Recipe, blocks: Sequence[Block], center: Floats, sd: Floats, level: Floats
    ) -> "Units":
        """The blocks hold the terms that have an sd."""
        scale, loc = np.ones(len(sd)), np.zeros(len(sd))
        for block in blocks:
            scale[block.positions] = block.column_scale
            if (centre := block.prior.centre(block)) is not None:
                loc[block.positions] = centre * block.column_scale
        by_term = center * (sd > 0), scale, sd, loc
        roots = tuple((block.columns, block.root) for block in blocks if block.root is not None)
        first, kept = int(recipe.intercept), np.flatnonzero(sd)
        return cls(first, kept, *by_term, level, recipe.terms_of(""), roots=roots)

    def by_column(self, values: Any, of_intercept: Any = 0) -> Any:
        """Return values by term for the columns of X."""
        return np.append(np.full(self.first, of_intercept, values.dtype), values[self.kept])

    def by_term(self, values: Floats, of_constant: float = 0.0) -> Floats:
        """Return values of shape (..., columns, k) for every term: a view, if all are kept."""
        own = values[..., self.first :, :]
        if len(self.kept) == len(self.sd):
            return own
        every = np.full((*own.shape[:-2], len(self.sd), own.shape[-1]), of_constant)
        every[..., self.kept, :] = own
        return every

    def standardised(self, X: Any) -> Floats:
        """Return the regression's columns for a design's X, dense and each contiguous."""
        check_memory(8 * X.shape[0] * len(self.kept), "The dense design", "the rows or the terms")
        Z = np.empty((X.shape[0], self.first + len(self.kept)), order="F")
        Z[:, : self.first], terms = 1.0, Z[:, self.first :]

        def fill(columns: slice) -> None:
            for part in _slices(columns, len(Z)):
                some = X[:, (at := _as_slice(self.kept[part]))]
                some = (some if isinstance(some, np.ndarray) else some.toarray()) - self.center[at]
                some /= self.scale[at]
                terms[:, part] = some

        in_threads(fill, _shares(*terms.shape))
        return Z

    def times_roots(self, X: Floats) -> Floats:
        """Return standardised columns as the priors with a covariance see them, in place."""
        for at, root in self.roots:
            X[:, at] = X[:, at] @ root
        return X

    def by_root(self, theta: Any, xp: Any = np, of: Any = np.asarray) -> Any:
        """Return the coefficients of the former columns, or with `of` a function of each root."""
        for at, root in self.roots:
            own = xp.asarray(of(root)) @ theta[..., at, :]
            place = np.zeros(theta.shape[-2], dtype=int)
            place[at] = np.arange(len(at))
            theta = xp.where(np.isin(np.arange(len(place)), at)[:, None], own[..., place, :], theta)
        return theta

    def sparse(self, X: Any) -> SparseColumns:
        """Return the same for a sparse X."""
        matrix = hstack([np.ones((X.shape[0], self.first)), X[:, self.kept]], "csc")
        scale, sd = (self.by_column(values, 1) for values in (self.scale, self.sd))
        return SparseColumns.of(csc_array(matrix), self.by_column(self.center), scale, sd)

    def to_user(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return w for every term, and the intercept, from theta of shape (..., columns, k).

        It overwrites theta. Without an intercept the second is 0.
        """
        theta = self.by_root(theta)
        theta *= self.y_scale
        w = self.by_term(theta)
        if self.loc.any():
            w += self.loc[:, None]
        w /= self.scale[:, None]
        level = theta[..., : self.first, :].sum(axis=-2) + self.level
        return w, level - self.center * self.in_mean @ w

    def from_user(self, w: Any, intercept: Any, xp: Any = np) -> Any:
        """Return theta: the inverse of `to_user`. `xp` is NumPy or jax.numpy."""
        level = (intercept + self.center * self.in_mean @ w - self.level) / self.y_scale
        w = w * self.scale[:, None] / self.y_scale - self.loc[:, None]
        parts = [level[..., None, :]] * self.first + [w[..., self.kept, :]]
        return self.by_root(xp.concatenate(parts, axis=-2), xp, np.linalg.pinv)


def moments(rows: Design | ReducedTable, reduced: QRStatistics | None) -> tuple[Floats, Floats]:
    """Return the centre and the sd of each term, and then of each response less its offset.

    Without an intercept the mean's are not centred, and the sd is the root mean square. It is
    exactly 0 for a column that is constant up to rounding.
    """
    recipe = rows.recipe
    with np.errstate(over="ignore", invalid="ignore"):
        if reduced is not None:
            mean, sd = reduced.mean, np.linalg.norm(reduced.R, axis=0) / np.sqrt(reduced.n)
        else:
            assert isinstance(rows, Design)
            given = rows.weights, rows.sums.total
            of_X = _dense_moments if isinstance(rows.X, np.ndarray) else _sparse_moments
            mean, sd = np.hstack([of_X(rows.X, *given), _dense_moments(rows.y_less_offset, *given)])
    if not np.isfinite(sd).all():
        huge = np.array([*recipe.terms, *recipe.responses])[~np.isfinite(sd)].tolist()
        raise InputError(f"The values of {listing(huge)} are too large to square: rescale them.")
    if not recipe.intercept:
        centred = np.pad(recipe.predictor_of > 0, (0, len(recipe.responses)))
        mean, sd = mean * centred, np.where(centred, sd, np.hypot(mean, sd))
    return mean, np.where(sd > 4 * np.finfo(float).eps * np.abs(mean), sd, 0.0)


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
