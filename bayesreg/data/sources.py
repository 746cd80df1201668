"""Whatever users pass as data, as a `Table`."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from bayesreg.data.files import CONVENTION, ENCODING, NOTES, NUMERALS, open_table
from bayesreg.data.layout import UNNAMED
from bayesreg.data.spelling import Convention
from bayesreg.data.table import Table, text_names
from bayesreg.data.typed import polars_table
from bayesreg.errors import InputError


def is_table(data: object) -> bool:
    """Return whether the columns of `data` have names."""
    if isinstance(data, Table | pd.DataFrame | Mapping | str | os.PathLike):
        return True
    return _is_polars_frame(data) or bool(getattr(getattr(data, "dtype", None), "names", None))


def is_unnamed(data: object) -> bool:
    """Return whether this is a frame whose columns pandas has merely numbered."""
    return isinstance(data, pd.DataFrame) and data.columns.tolist() == list(range(data.shape[1]))


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__") and hasattr(data, "_meta")


def is_partitioned(data: object) -> bool:
    """Return whether this is a Dask frame or array, or a folder."""
    if isinstance(data, str | os.PathLike):
        return os.path.isdir(os.path.expanduser(data))
    return is_dask(data)


def as_table(data: Any) -> Table:
    """Take a pandas or polars frame, a dict of columns, a record array or a file's path."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return open_table(data)
    if isinstance(data, pd.DataFrame):
        return _from_pandas(text_names(data))
    if _is_polars_frame(data):
        return polars_table(data)
    if not is_table(data):
        raise InputError(
            "The data must be a pandas or polars DataFrame, a dict of columns or a file's path, "
            f"not {type(data).__name__}. For arrays, use Model.from_arrays(X, y)."
        )
    return _from_columns(data)


def _from_pandas(frame: pd.DataFrame) -> Table:
    convention = Convention(**frame.attrs[CONVENTION]) if CONVENTION in frame.attrs else None
    notes, encoding = tuple(frame.attrs.get(NOTES, ())), frame.attrs.get(ENCODING)
    numerals = getattr(frame.attrs.get(NUMERALS), "numerals", None)
    table = Table(frame, notes, convention=convention, encoding=encoding, numerals=numerals)
    if frame.columns[:1].tolist() != [UNNAMED]:
        return table
    note = f"{UNNAMED!r} holds row labels, and is not a predictor."
    return replace(table, frame=frame.iloc[:, 1:], notes=(*table.notes, note))


def _from_columns(data: Any) -> Table:
    columns = list(data.values()) if isinstance(data, Mapping) else [data]
    one_row = all(pd.api.types.is_scalar(column) for column in columns)
    try:
        frame = pd.DataFrame([data] if one_row else data)
    except ValueError as error:
        raise InputError(f"The columns do not make a table: {error}.") from None
    return Table(text_names(frame), labelled=any(isinstance(c, pd.Series) for c in columns))


def _is_polars_frame(data: object) -> bool:
    return type(data).__module__.startswith("polars.") and type(data).__name__.endswith("Frame")
