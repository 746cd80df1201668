"""Dask arrays, and the vectors beside them, as one Dask frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.data.columns import densified
from bayesreg.data.sources import is_dask
from bayesreg.data.table import count
from bayesreg.errors import InputError, listing


def side_by_side(X: Any, beside: Mapping[str, Any]) -> tuple[Any, dict[str, list[str]]]:
    """Return a Dask frame of X and the arrays beside it, and the columns that each became.

    The columns of an array X are x0, x1, ... Those beside it are named after their keys.
    """
    import dask.dataframe as dd

    if isinstance(X, dd.Series):
        X = X.to_frame()
    join = _beside_frame if isinstance(X, dd.DataFrame) else _beside_array
    return join(X, beside)


def _beside_frame(X: Any, beside: Mapping[str, Any]) -> tuple[Any, dict[str, list[str]]]:
    import dask.dataframe as dd

    names = {}
    for key, values in beside.items():
        is_frame = isinstance(values, dd.Series | dd.DataFrame)
        if not np.isscalar(values) and not (is_frame and values.npartitions == X.npartitions):
            raise InputError(
                f"Beside a Dask DataFrame, {key} must be a Dask Series with the same partitions, "
                "such as another column of the frame that X came from."
            )
        if isinstance(values, dd.DataFrame):
            columns = {str(name): values[name] for name in values.columns}
        else:
            columns = {str(values.name or key) if is_frame and key == "y" else key: values}
        if taken := set(columns).intersection(map(str, X.columns)):
            raise InputError(f"{listing(sorted(taken))} is also a column of X. Drop it from X.")
        for name, column in columns.items():
            meta = X._meta.assign(**{name: column._meta if is_frame else column})
            X = dd.map_partitions(_with_column, X, name, column, meta=meta)
        names[key] = list(columns)
    return X, names


def _with_column(frame: pd.DataFrame, name: str, column: Any) -> pd.DataFrame:
    if isinstance(column, pd.Series) and not column.index.equals(frame.index):
        raise InputError(f"The index of {name} differs from that of X, so rows may not match.")
    return pd.concat([frame, pd.Series(column, frame.index, name=name)], axis="columns")


def _beside_array(X: Any, beside: Mapping[str, Any]) -> tuple[Any, dict[str, list[str]]]:
    import dask.dataframe as dd
    from dask import delayed

    X = _matrix(X, "X", None)
    heights = X.chunks[0]
    arrays = {"x": X.rechunk({1: -1})}
    for key, values in beside.items():
        values = _matrix(values, key, X.shape[0])
        if values.shape[0] != X.shape[0]:
            raise InputError(f"{key} has {count(values.shape[0], 'row')}, but X has {len(X):,}.")
        arrays[key] = values.rechunk((heights, -1))
    names = {
        key: [key] if array.shape[1] == 1 and key != "x" else _numbered(key, array.shape[1])
        for key, array in arrays.items()
    }
    blocks = zip(*(array.to_delayed().ravel() for array in arrays.values()), strict=True)
    columns, starts = list(names.values()), np.cumsum([0, *heights]).tolist()
    frames = [delayed(_frame)(row, columns, at) for row, at in zip(blocks, starts, strict=False)]
    meta = _frame([np.empty((0, a.shape[1]), a.dtype) for a in arrays.values()], columns, 0)
    return dd.from_delayed(frames, meta, verify_meta=False), names


def _matrix(values: Any, name: str, n: int | None) -> Any:
    import dask.array as da

    if np.isscalar(values):
        values = da.full(n, values)
    elif hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    elif not is_dask(values):
        values = da.from_array(np.asarray(values))
    if values.ndim not in (1, 2):
        raise InputError(f"{name} must have a row for each observation, not {values.ndim} axes.")
    if np.isnan(values.shape).any():
        values = values.copy().compute_chunk_sizes()
    return values[:, None] if values.ndim == 1 else values


def _numbered(stem: str, width: int) -> list[str]:
    return [f"{stem}{j}" for j in range(width)]


def _frame(blocks: Any, columns: list[list[str]], start: int) -> pd.DataFrame:
    index = pd.RangeIndex(start, start + blocks[0].shape[0])
    pairs = zip(blocks, columns, strict=True)
    parts = [pd.DataFrame(densified(block), index, names, copy=False) for block, names in pairs]
    return pd.concat(parts, axis="columns")
