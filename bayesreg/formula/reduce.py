"""The small triangular factor that holds all that least squares needs from the rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.data.columns import densified
from bayesreg.formula.weights import WeightSums
from bayesreg.proximal.columns import root_of_gram
from bayesreg.threads import in_threads

_MOST_RUNS, _LEAST_RUN = 8, 12_500
_CHUNK_CELLS = 2**19


@dataclass(frozen=True, eq=False)
class QRStatistics:
    """For the columns A = [X y]: the sums of their weights, their means, and a factor R.

    R'R = (A - mean)'W(A - mean), and R has at most as many rows as columns. `rounding` is what the
    mean lost in being rounded: near 1e9 that is 1e-7, which would spoil the gaps between parts.
    """

    sums: WeightSums
    mean: Floats
    R: Floats
    rounding: Floats | float = 0.0

    @classmethod
    def about(cls, sums: WeightSums, origin: Floats, gap: Floats, R: Floats) -> "QRStatistics":
        """The triangle whose mean is origin + gap."""
        mean = origin + gap
        return cls(sums, mean, R, gap - (mean - origin))

    @property
    def n(self) -> float:
        """The total weight."""
        return self.sums.total

    def times(self, factor: float) -> "QRStatistics":
        """Return the triangle of the same rows with every weight multiplied by this."""
        sums = replace(self.sums, total=self.n * factor, squares=self.sums.squares * factor**2)
        return replace(self, sums=sums, R=self.R * factor**0.5)

    def uncentred(self) -> Floats:
        """A factor of A'WA."""
        return np.vstack([np.sqrt(self.n) * self.mean, self.R])


def triangle(X: Any, y: Floats, weights: Floats | None = None) -> QRStatistics:
    """Reduce the rows in one or two passes, a chunk at a time. X is dense or SciPy sparse."""
    y = y[:, None] if y.ndim == 1 else y
    width = X.shape[1] + y.shape[1]
    sums = WeightSums.of(weights, len(y))
    if sums.total == 0:
        return QRStatistics(sums, np.zeros(width), np.zeros((0, width)))
    X = X.tocsr() if hasattr(X, "tocsr") else X
    shift = np.concatenate([typical_row(X, weights), typical_row(y, weights)])
    # With a leading column of ones, the factor's first row holds the means and the rest is centred.
    R = root_of_gram(_gram(X, y, weights, shift)) if len(y) * width**2 > 1e7 else None
    if R is None:
        R = np.zeros((0, width + 1))
        for chunk in _chunks(X, y, weights, shift):
            R = _factor([R, chunk])
    return QRStatistics.about(sums, shift, R[0, 1:] / R[0, 0], R[1:, 1:])


def merge(parts: Sequence[QRStatistics]) -> QRStatistics:
    """The triangle of all the parts' rows together."""
    filled = [part for part in parts if part.n > 0]
    if len(filled) <= 1:
        return (filled or parts)[0]
    sums = sum((part.sums for part in filled[1:]), filled[0].sums)
    sizes = np.array([part.n for part in filled])
    gaps = np.array([part.mean - filled[0].mean + part.rounding for part in filled])
    gap = sizes @ gaps / sums.total
    between = np.sqrt(sizes)[:, None] * (gaps - gap)
    R = _factor([*(part.R for part in filled), between])
    return QRStatistics.about(sums, filled[0].mean, gap, R)


def typical_row(X: Any, weights: Floats | None) -> Floats:
    """Each column's median over a few rows.

    Subtracting it keeps the digits of a column with a large mean, and turns a constant column
    into exact zeros, which subtracting a computed mean would not.
    """
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    some = X[rows[np.linspace(0, len(rows) - 1, 5).astype(int)]]
    return np.sort(densified(some), axis=0)[2]


def _chunks(X: Any, y: Floats, weights: Floats | None, shift: Floats) -> Iterator[Floats]:
    """Rows of sqrt(W) [1, A - shift], in a buffer that the next chunk overwrites."""
    p = X.shape[1]
    size = min(len(y), max(_CHUNK_CELLS // (len(shift) + 1), 2 * len(shift)))
    by_columns = isinstance(X, np.ndarray) and X.strides[0] < X.strides[1]
    buffer = np.empty((size, len(shift) + 1), order="F" if by_columns else "C")
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        part = X[rows]
        chunk = buffer[: part.shape[0]]
        chunk[:, 0] = 1
        np.subtract(densified(part), shift[:p], chunk[:, 1 : p + 1])
        np.subtract(y[rows], shift[p:], chunk[:, p + 1 :])
        if weights is not None:
            chunk *= np.sqrt(weights[rows])[:, None]
        yield chunk


def _gram(X: Any, y: Floats, weights: Floats | None, shift: Floats) -> Floats:
    """In threads, over runs of rows that do not depend on the number of cores."""
    length = max(-(-len(y) // _MOST_RUNS), _LEAST_RUN, 8 * len(shift))

    def of_run(start: int) -> Any:
        rows = slice(start, start + length)
        chunks = _chunks(X[rows], y[rows], None if weights is None else weights[rows], shift)
        with np.errstate(over="ignore", invalid="ignore"):  # the caller names such columns
            return sum(chunk.T @ chunk for chunk in chunks)

    return np.sum(in_threads(of_run, range(0, len(y), length)), axis=0)


def _factor(blocks: Sequence[Floats]) -> Floats:
    return np.asarray(np.linalg.qr(np.vstack(blocks), mode="r"))
