"""Telling a column of numbers from a column of labels, and finding the gaps in both."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from bayesreg.arrays import Bools, Floats
from bayesreg.errors import InputError, option
from bayesreg.tables.spelling import Convention, Spelling, as_cells
from bayesreg.tables.table import Table
from bayesreg.threads import serial_blas

_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_TIME_OBJECTS = {"datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"}
_TRUTH = {"true": 1.0, "false": 0.0}


def is_numeric(dtype: Any) -> bool:
    """Real numbers or booleans, in NumPy's, pandas's or Arrow's types."""
    return dtype.kind in "fiub"


def label(value: object) -> str:
    """A level as text. 2 and 2.0 are one level: a blank turns a column of integers to floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def floats(values: pd.DataFrame | pd.Series) -> Floats:
    """Numeric columns as float64, with NaN for every kind of missing value."""
    dtypes = set(values.dtypes) if isinstance(values, pd.DataFrame) else {values.dtype}
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return values.to_numpy(dtype=np.float64)
    return values.astype(np.float64).to_numpy()


def settle(table: Table, factors: Collection[str] = ()) -> Table:
    """Make each column numeric if it holds numbers, for a fit. The rest hold labels."""
    changed = {
        name: _settled(table, name, name in factors)
        for name, dtype in table.frame.dtypes.items()
        if not is_numeric(dtype) and not isinstance(dtype, pd.CategoricalDtype)
    }
    return with_columns(table, changed)


def as_numbers(table: Table, names: Collection[str]) -> Table:
    """Make these columns numeric, because the model has them so."""
    changed = {
        name: _numbers(table, name)
        for name, dtype in table.frame.dtypes.items()
        if not is_numeric(dtype) and name in names
    }
    return with_columns(table, changed)


def with_columns(table: Table, changed: dict[str, Any]) -> Table:
    if not changed:
        return table
    frame = table.frame.copy(deep=False)
    for name, values in changed.items():
        frame[name] = values
    return replace(table, frame=frame)


def gaps(frame: pd.DataFrame) -> dict[str, Bools]:
    """For each column that has any, the rows that are missing or infinite."""
    numeric = np.array([is_numeric(dtype) for dtype in frame.dtypes], dtype=bool)
    numbers = frame if numeric.all() else frame.loc[:, numeric]
    found = matrix_gaps(floats(numbers), numbers.columns)
    for name in frame.columns[~numeric]:
        if (missing := frame[name].isna().to_numpy()).any():
            found[name] = missing
    return found


def matrix_gaps(X: Floats, names: Any) -> dict[str, Bools]:
    """As `gaps`, in one pass with no temporary of X's size: a finite sum has finite parts."""
    # BLAS's threads would go on spinning after the product, against the threads of the next step.
    with np.errstate(all="ignore"), serial_blas():
        suspects = np.flatnonzero(~np.isfinite(np.ones(len(X)) @ X))
    masks = {names[j]: ~np.isfinite(X[:, j]) for j in suspects}
    return {name: mask for name, mask in masks.items() if mask.any()}


def why_not_numbers(table: Table, name: str, spelling: Spelling) -> str:
    """Name the cell that keeps a column from being read as numbers."""
    decimal = max(".,", key=spelling.votes)
    wrong = ~(spelling.fits[decimal] | spelling.missing)
    if wrong.any():
        value = spelling.cells[int(wrong.argmax())].as_py()
        others = " and other text" if len(set(spelling.cells.filter(wrong))) > 1 else ""
        return (
            f"Column {name!r} should hold numbers, but has {value!r}{others} in "
            f"{table.where(wrong)}. Correct it, or leave the cell empty if the value is missing."
        )
    unsure = spelling.holds("," if decimal == "." else ".")
    if not unsure.any():
        unsure = spelling.holds(decimal)
    first = np.arange(len(unsure)) == unsure.argmax()
    value = spelling.cells[int(unsure.argmax())].as_py()
    return (
        f"Column {name!r} has {value!r} in {table.where(first)}, which may be written with a "
        "decimal mark or with a separator of thousands. Say which mark is the decimal one with "
        f"{option('read_table(decimal=)', '--decimal')}."
    )


def _settled(table: Table, name: str, is_factor: bool) -> Any:
    column = table.frame[name]
    kind = infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean")
    if kind in _NUMBER_OBJECTS:
        return _floats_of_objects(column)
    if kind in _TIME_OBJECTS or kind == "complex":
        if is_factor:
            return _text(column)
        raise InputError(
            f"Column {name!r} holds {'complex numbers' if kind == 'complex' else 'dates or times'}"
            f". Turn it into real numbers, leave it out with {option('exclude=', '--exclude')}, "
            f"or give each value a term with {option('factors=', '--factor')}."
        )
    text = _text(column)
    spelling = Spelling.of(as_cells(text))
    if is_factor or _is_codes(text) or not (spelling.is_mostly_numbers() or spelling.missing.all()):
        return text.mask(np.asarray(spelling.cells.is_null()))
    return _parsed(
        table, name, spelling, f" If it is a factor, name it in {option('factors=', '--factor')}."
    )


def _is_codes(text: pd.Series) -> bool:
    """Whole numbers that someone has turned into text, as `astype(str)` does, are labels."""
    return all(value.isdecimal() for value in text.dropna().unique())


def _numbers(table: Table, name: str) -> Floats:
    column = table.frame[name]
    if infer_dtype(column, skipna=True) in {*_NUMBER_OBJECTS, "boolean"}:
        return _floats_of_objects(column)
    text = _text(column)
    if {value.lower() for value in text.dropna().unique()} <= _TRUTH.keys():
        return _floats_of_objects(text.str.lower().map(_TRUTH))
    return _parsed(table, name, Spelling.of(as_cells(text)))


def _parsed(table: Table, name: str, spelling: Spelling, advice: str = "") -> Floats:
    if spelling.missing.all():
        return np.full(len(table), np.nan)
    if (numbers := (table.convention or Convention.of([spelling])).read(spelling)) is not None:
        return numbers
    raise InputError(why_not_numbers(table, name, spelling) + advice)


def _floats_of_objects(column: pd.Series) -> Floats:
    return column.to_numpy(dtype=object, na_value=np.nan).astype(np.float64)


def _text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column
    return column.astype(object).map(label, na_action="ignore").astype("string")
