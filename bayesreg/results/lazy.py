"""Arrays that xarray holds as it does those of an open file: they are made when first read."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from xarray.backends import BackendArray
from xarray.core import indexing

from bayesreg.arrays import Floats


class _Later(BackendArray):
    def __init__(self, make: Callable[[], Floats], shape: tuple[int, ...]) -> None:
        self.make, self.shape, self.dtype = cache(make), shape, np.dtype(float)

    def __getitem__(self, key: Any) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, support, lambda at: self.make()[at]
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle has the values, and not what made them."""
        return indexing.NumpyIndexingAdapter, (self.make(),)


def lazy(make: Callable[[], Floats], shape: tuple[int, ...]) -> Any:
    return indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(_Later(make, shape)))
