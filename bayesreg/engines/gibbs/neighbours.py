"""The pairs of columns that are alike enough to stand in for each other."""

from typing import Any

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.threads import in_threads

_MOST = 10
_LEAST_CORRELATION = 0.3
_CHUNK = 50


def correlated_pairs(columns: Any, candidates: Ints, seeds: Ints) -> Ints:
    """Each seed with the candidates most correlated with it, every pair once. Columns are rows."""
    most = min(_MOST, len(candidates) - 1)
    if most < 1 or not len(seeds):
        return np.empty((0, 2), np.int32)
    sparse = not isinstance(columns, np.ndarray)
    squares = columns.power(2).sum(axis=1) if sparse else np.einsum("ij,ij->i", columns, columns)
    lengths = np.where(squares > 0, squares, 1) ** 0.5
    transposed = columns.T.tocsr() if sparse else columns.T

    def codes(start: int) -> Ints:
        products = columns[own := seeds[start : start + _CHUNK]] @ transposed
        products = products.toarray() if sparse else products
        products[np.arange(len(own)), own] = 0
        likeness = np.abs(products[:, candidates] / lengths[candidates])
        nearest = np.argpartition(likeness, -most, axis=1)[:, -most:]
        close = np.take_along_axis(likeness, nearest, 1) > _LEAST_CORRELATION * lengths[own, None]
        first, second = own[np.nonzero(close)[0]], candidates[nearest[close]]
        return np.minimum(first, second) * len(lengths) + np.maximum(first, second)

    distinct = np.unique(np.concatenate(in_threads(codes, range(0, len(seeds), _CHUNK))))
    return np.column_stack(np.divmod(distinct, len(lengths))).astype(np.int32)
