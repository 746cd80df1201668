"""Arrays that xarray holds as it does those of an open file: they are made when first read."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesreg.arrays import Floats
from bayesreg.sparse_draws import SparseDraws


class _Later(BackendArray):
    def __init__(
        self, make: Callable[[], Floats], shape: tuple[int, ...], sparse: SparseDraws | None
    ) -> None:
        self.make, self.shape, self._sparse = cache(make), shape, sparse
        self.dtype = np.dtype(float) if sparse is None else sparse.matrix.dtype

    @property
    def sparse(self) -> SparseDraws | None:
        """The same values, until they are read, and so may have been changed."""
        return None if self.make.cache_info().currsize else self._sparse

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, support, lambda at: self.make()[at]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has the values, and not what made them."""
        return indexing.NumpyIndexingAdapter, (self.make(),)


def lazy(
    make: Callable[[], Floats], shape: tuple[int, ...], sparse: SparseDraws | None = None
) -> Any:
    return indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(_Later(make, shape, sparse)))


def for_xarray(values: Any) -> Any:
    is_sparse = isinstance(values, SparseDraws)
    return lazy(values.__array__, values.shape, values) if is_sparse else values
