"""Draws that are mostly zeros, as under a spike on thousands of terms."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, vstack

from bayesreg.arrays import Floats, Ints
from bayesreg.memory import check_memory


@dataclass(frozen=True, eq=False)
class SparseDraws:
    """An array of shape (chain, draw, ...). Indexing fills in only the draws that it chooses."""

    matrix: csr_array  # a row for each draw of each chain
    shape: tuple[int, ...]

    @classmethod
    def of(cls, values: Any) -> "SparseDraws":
        if isinstance(values, cls):
            return values
        flat = values.reshape(count := math.prod(values.shape[:2]), -1)
        rows, columns = np.divmod(at := np.flatnonzero(flat != 0), flat.shape[1])
        parts = flat.ravel()[at], columns, np.searchsorted(rows, np.arange(count + 1))
        return cls(csr_array(parts, flat.shape), values.shape)

    @classmethod
    def joined(cls, batches: list["SparseDraws"], chains: int) -> "SparseDraws":
        """Return the batches' draws, one after another, as so many chains."""
        matrix = vstack([batch.matrix for batch in batches], "csr")
        return cls(matrix, (chains, matrix.shape[0] // chains, *batches[0].shape[2:]))

    def first(self, count: int) -> "SparseDraws":
        """Of one chain."""
        return SparseDraws(self.matrix[:count], (1, count, *self.shape[2:]))

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def counts(self) -> Ints:
        """The number of draws in which each entry is not zero."""
        return np.bincount(self.matrix.indices, minlength=self.matrix.shape[1])

    def reshape(self, shape: tuple[int, ...]) -> "SparseDraws":
        """Only the axes after (chain, draw) may change."""
        return SparseDraws(self.matrix, shape)

    def mean(self, axis: tuple[int, int] = (0, 1)) -> Floats:
        assert axis == (0, 1)
        return self.matrix.sum(axis=0).reshape(self.shape[2:]) / self.matrix.shape[0]

    def take(self, entries: Any) -> Floats:
        """Return some entries of every draw, as (chain, draw, entry)."""
        return (some := self.matrix[:, entries]).toarray().reshape(*self.shape[:2], some.shape[1])

    def pieces(self) -> Iterator[Floats]:
        """Yield a few draws at a time, dense, as a chain of their own."""
        for start in range(0, self.matrix.shape[0], step := 1 + 2**18 // self.matrix.shape[1]):
            yield self.matrix[start : start + step].toarray().reshape(1, -1, *self.shape[2:])

    def __getitem__(self, key: Any) -> Floats:
        key = key if isinstance(key, tuple) else (key,)
        rows = np.arange(self.matrix.shape[0]).reshape(self.shape[:2])[key[:2]]
        some = self.matrix[rows.ravel()].toarray().reshape(*rows.shape, *self.shape[2:])
        return some[(slice(None),) * rows.ndim + key[2:]]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Floats:
        size = self.size * self.matrix.dtype.itemsize
        check_memory(size, "The draws with their zeros", "draws, chains or the number of terms")
        return np.asarray(self.matrix.toarray().reshape(self.shape), dtype)


def held(array: Any) -> Any:
    """Return the values of an array or a DataArray: sparse, if it holds all of them so."""
    view: Any = getattr(getattr(getattr(array, "variable", None), "_data", None), "array", None)
    sparse = getattr(getattr(view, "array", None), "sparse", None)
    if sparse is not None and all(
        isinstance(key, slice) and range(size)[key] == range(size)
        for key, size in zip(view.key.tuple, sparse.shape, strict=True)
    ):
        return sparse
    return np.asarray(array)
