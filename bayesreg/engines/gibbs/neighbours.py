"""The pairs of columns that are alike enough to stand in for each other."""

from typing import Any

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.threads import in_threads

_MOST = 10
_LEAST_CORRELATION = 0.3
_CHUNK = 256


def correlated_pairs(columns: Any, candidates: Ints) -> Ints:
    """Each candidate with its most correlated others, every pair once. Columns are rows."""
    most = min(_MOST, len(candidates) - 1)
    if most < 1:
        return np.empty((0, 2), np.int32)
    directions: Any
    if sparse := not isinstance(columns, np.ndarray):
        directions = columns[candidates].astype(np.float32)
        squares = directions.power(2).sum(axis=1)[:, None]
        directions = directions.multiply(np.where(squares > 0, squares, 1) ** -0.5).tocsr()
    else:
        directions = np.empty((len(candidates), columns.shape[1]), np.float32)
        for i, j in enumerate(candidates):
            directions[i] = columns[j] / (np.linalg.norm(columns[j]) or 1.0)
    transposed = directions.T.tocsr() if sparse else directions.T

    def codes(start: int) -> Ints:
        products = directions[start : start + _CHUNK] @ transposed
        correlation = np.abs(products.toarray() if sparse else products)
        np.fill_diagonal(correlation[:, start:], 0)
        nearest = np.argpartition(correlation, -most, axis=1)[:, -most:]
        close = np.take_along_axis(correlation, nearest, axis=1) > _LEAST_CORRELATION
        first, second = start + np.nonzero(close)[0], nearest[close]
        return np.minimum(first, second) * len(candidates) + np.maximum(first, second)

    distinct = np.unique(np.concatenate(in_threads(codes, range(0, len(candidates), _CHUNK))))
    return candidates[np.column_stack(np.divmod(distinct, len(candidates)))].astype(np.int32)
