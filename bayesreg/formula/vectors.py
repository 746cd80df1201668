"""The vectors beside the design matrix: responses, weights, offset and exposure."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.columns import as_numbers, densified, floats, is_numeric
from bayesreg.data.sources import as_table, is_table, is_unnamed
from bayesreg.data.table import Table, count
from bayesreg.errors import InputError


def adopt_index(table: Table, given: Mapping[str, Any]) -> Table:
    """Rows without labels take those of the first pandas object beside them."""
    for values in given.values():
        if isinstance(values, pd.Series | pd.DataFrame) and len(values) == len(table):
            if table.labelled or table.lines is not None:
                break
            return replace(table, frame=table.frame.set_axis(values.index), labelled=True)
    return table


def beside(table: Table, values: Any, name: str) -> Table:
    """Return an array, Series or frame as columns for the table's rows, matched by position."""
    if isinstance(values, pd.Series) or is_table(values):
        frame = values.to_frame() if isinstance(values, pd.Series) else as_table(values).frame
    else:
        frame = _frame_of_array(values, name)
    if len(frame) != len(table):
        raise InputError(
            f"{name} has {count(len(frame), 'row')}, but the data have {len(table):,}."
        )
    is_indexed = isinstance(values, pd.Series | pd.DataFrame)
    if is_indexed and table.labelled and not frame.index.equals(table.frame.index):
        raise InputError(
            f"The index of {name} differs from that of the data, so their rows may not match. "
            f"Match them by label with .loc[data.index], or by position with .to_numpy()."
        )
    if is_table(values) and not is_unnamed(values):
        names = frame.columns.tolist()
    elif getattr(values, "name", None) not in (None, "") and frame.shape[1] == 1:
        names = [str(values.name)]
    else:
        names = [name] if frame.shape[1] == 1 else [f"{name}{j}" for j in range(frame.shape[1])]
    frame = frame.copy(deep=False)
    frame.index, frame.columns = table.frame.index, names
    return replace(table, frame=frame)


def vector(table: Table, given: Any, name: str) -> Floats:
    """Return each row's number or NaN, from a column's name, an array or one number."""
    if isinstance(given, str):
        column = table.select([given])
    elif np.isscalar(given):
        column = beside(table, np.full(len(table), given), name)
    else:
        column = beside(table, given, name)
    if column.frame.shape[1] != 1:
        raise InputError(f"{name} must be one number for each row, not {column.frame.shape[1]}.")
    return floats(as_numbers(column, column.frame.columns).frame)[:, 0].copy()


def total_offset(offset: Floats | None, exposure: Floats | None, table: Table) -> Floats | None:
    """Return offset + log(exposure)."""
    if exposure is None:
        return offset
    if (exposure <= 0).any():
        raise InputError(
            f"The exposure must be positive, and is not in {table.where(exposure <= 0)}. Leave "
            "out rows with no exposure; if the values are logarithms, give them as the offset."
        )
    return np.log(exposure) + (0.0 if offset is None else offset)


def _frame_of_array(values: Any, name: str) -> pd.DataFrame:
    if isinstance(values, pd.api.extensions.ExtensionArray):
        return pd.DataFrame({0: values})
    if type(values).__module__.startswith("polars."):
        return as_table(values.to_frame()).frame.set_axis([0], axis="columns")
    array = plain_array(densified(values), name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"{name} must have a value for each row, and has shape {array.shape}.")
    return pd.DataFrame(array)


def plain_array(values: Any, name: str) -> Any:
    """Return an ndarray, with NaN for masked values. A list of text and numbers keeps both."""
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float if is_numeric(values.dtype) else object), np.nan)
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None
    return np.asarray(values, dtype=object) if array.dtype.kind in "US" else array
