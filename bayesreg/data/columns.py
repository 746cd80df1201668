"""Telling columns of numbers, of dates and of labels apart, and finding the gaps in them."""

import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype, is_float, is_integer

from bayesreg.arrays import Bools, Floats
from bayesreg.data.dates import read_dates
from bayesreg.data.single_precision import as_decimal
from bayesreg.data.spelling import LONG, Convention, Spelling, as_cells, parsed
from bayesreg.data.table import Table
from bayesreg.errors import InputError, exclusion, offers, option, warn
from bayesreg.threads import serial_blas

DATE_OBJECTS = {"datetime64", "datetime", "date"}
_NUMBER_OBJECTS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_UNUSABLE = {"time": "times of day", "period": "periods", "complex": "complex numbers"}
_UNUSABLE |= dict.fromkeys(["timedelta", "timedelta64"], "durations")
_TRUTH = {"true": 1.0, "false": 0.0}


def is_numeric(dtype: Any) -> bool:
    """Return whether a NumPy, pandas or Arrow type holds real numbers or booleans."""
    return dtype.kind in "fiub"


def label(value: object) -> str:
    """Return a level as text. 2 and 2.0 are one level, as a blank turns integers to floats."""
    if isinstance(value, float | np.floating):
        return str(int(value) if float(value).is_integer() else as_decimal(float(value)))
    return str(value)


def floats(values: pd.DataFrame | pd.Series) -> Floats:
    """Return numeric columns as float64, with NaN for every kind of missing value."""
    dtypes = set(values.dtypes) if isinstance(values, pd.DataFrame) else {values.dtype}
    if all(isinstance(dtype, np.dtype) for dtype in dtypes):
        return values.to_numpy(dtype=np.float64)
    return values.astype(np.float64).to_numpy()


def densified(X: Any) -> Any:
    """Return a sparse matrix as an array, and anything else as it is."""
    return X.toarray() if hasattr(X, "toarray") else X


def typed_numbers(values: Iterable[object]) -> Floats:
    """Return the numbers among objects of any type, with NaN for the others."""
    numbers = (x if is_float(x) or is_integer(x) or type(x) is Decimal else np.nan for x in values)
    return np.fromiter(numbers, np.float64)


def with_types(table: Table, factors: Collection[str] = (), undated: Collection[str] = ()) -> Table:
    """Give each column the type of what it holds, for a fit: numbers, datetime64 or labels.

    Text in `factors` stays as it is written, and text in `undated` is never read as dates.
    """
    for name in table.frame.columns.intersection(list(table.caveats)):
        warn(table.caveats[name])
    for name in table.frame.columns.intersection(list(factors)):
        if table.frame[name].dtype.kind == "f" and are_long(floats(table.frame[name])):
            raise InputError(
                f"The labels in column {name!r} are floats of 16 digits or more, so rounding may "
                "have merged some. Read them from their source as text, or as pandas's 'Int64'."
            )
    changed = {
        name: _with_inferred_type(table, table.frame[name], name in factors, name not in undated)
        for name, dtype in table.frame.dtypes.items()
        if not is_numeric(dtype) and not isinstance(dtype, pd.CategoricalDtype)
    }
    return with_columns(table, changed)


def are_long(numbers: Floats) -> bool:
    return bool((np.isfinite(numbers) & (np.abs(numbers) >= LONG)).any())


def holds_twins(table: Table, column: pd.Series) -> bool:
    """Return whether a file's numbers are text only because two spellings have one value."""
    numerals = (table.numerals or {}).get(str(column.name))
    if not (numerals and numerals.twins) or infer_dtype(column, skipna=True) != "string":
        return False
    return bool(column.dropna().isin(numerals.cells.to_pylist()).all())


def as_numbers(table: Table, names: Collection[str]) -> Table:
    """Make these columns numeric, because the model has them so."""
    changed = {
        name: _numbers(table, table.frame[name])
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
    """Return the rows that are missing or infinite, for each column that has any."""
    numeric = np.array([is_numeric(dtype) for dtype in frame.dtypes], dtype=bool)
    numbers = frame if numeric.all() else frame.loc[:, numeric]
    masks = matrix_gaps(floats(numbers), numbers.columns)
    for name in frame.columns[~numeric]:
        if (missing := frame[name].isna().to_numpy()).any():
            masks[name] = missing
    return masks


def matrix_gaps(X: Floats, names: Any) -> dict[str, Bools]:
    """Do as `gaps`, in one pass with no temporary of X's size: a finite sum has finite parts."""
    # BLAS's threads would go on spinning after the product, against the threads of the next step.
    with np.errstate(all="ignore"), serial_blas():
        suspects = np.flatnonzero(~np.isfinite(np.ones(len(X)) @ X))
    masks = {names[j]: ~np.isfinite(X[:, j]) for j in suspects}
    return {name: mask for name, mask in masks.items() if mask.any()}


def spelling_of(column: pd.Series) -> Spelling:
    spelling = Spelling.of(as_cells(_text(column)))
    is_mixed = infer_dtype(column, skipna=True).startswith("mixed")
    return spelling.with_typed(typed_numbers(column)) if is_mixed else spelling


def interpreted(table: Table, column: pd.Series, may_be_dates: bool = True) -> tuple[Any, str]:
    """Return the numbers or dates that text spells, or else None and any doubt. Refuse a typo."""
    spelling = spelling_of(column)
    if spelling.missing.all() and column.notna().any():
        return np.full(len(column), np.nan), ""
    if (spelling.is_mostly_numbers() or spelling.without_unit()) and not _are_codes(column):
        advice = f" If it is a factor, name it in {option('factors=', '--factor')}."
        return _parsed(table, str(column.name), spelling, advice if offers("--factor") else ""), ""
    dates, doubt = read_dates(spelling) if may_be_dates else (None, "")
    return None if dates is None else dates.array, doubt


def _are_codes(column: pd.Series) -> bool:
    """Whole numbers that someone has turned into text, as `astype(str)` does, are labels."""
    return all(value.isascii() and value.isdecimal() for value in _text(column).dropna().unique())


def _with_inferred_type(
    table: Table, column: pd.Series, is_factor: bool, may_be_dates: bool
) -> Any:
    dtype = column.dtype
    if isinstance(dtype, pd.ArrowDtype) and pa.types.is_dictionary(dtype.pyarrow_dtype):
        return pa.array(column).to_pandas().array
    name, kind = str(column.name), infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean")
    if kind in _NUMBER_OBJECTS and not (is_factor and are_long(_floats_of_objects(column))):
        return _floats_of_objects(column)
    if not is_factor and holds_twins(table, column):
        return _floats_of_objects(column)
    if kind in DATE_OBJECTS and not is_factor:
        return _dates(column)
    if kind in _UNUSABLE and not is_factor:
        as_factor = f", or give each value a term with {option('factors=', '--factor')}"
        raise InputError(
            f"Column {name!r} holds {_UNUSABLE[kind]}. Turn it into real numbers, or leave "
            f"{exclusion('it')}{as_factor if offers('--factor') else ''}."
        )
    values, doubt = (None, "") if is_factor else interpreted(table, column, may_be_dates)
    if doubt:
        warn(f"Column {name!r} is taken as labels, not dates: {doubt}. Write dates as 2020-12-31.")
    text = _text(column)
    return text.mask(np.asarray(as_cells(text).is_null())) if values is None else values


def _dates(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "M" and not isinstance(column.dtype, pd.ArrowDtype):
        return column
    try:
        return pd.to_datetime(column.astype(object))
    except ValueError as error:
        raise InputError(f"The dates in column {column.name!r} cannot be used: {error}.") from None


def _numbers(table: Table, column: pd.Series) -> Floats:
    kind = infer_dtype(column, skipna=True)
    if kind in {*_NUMBER_OBJECTS, "boolean"} or holds_twins(table, column):
        return _floats_of_objects(column)
    text = _text(column)
    if {value.lower() for value in text.dropna().unique()} <= _TRUTH.keys():
        return _floats_of_objects(text.str.lower().map(_TRUTH))
    return _parsed(table, str(column.name), spelling_of(column))


def _parsed(table: Table, name: str, spelling: Spelling, advice: str = "") -> Floats:
    if spelling.missing.all():
        return np.full(len(table), np.nan)
    if table.convention:  # Only a file has notes in which to say that units were dropped.
        spelling = spelling.without_unit() or spelling
    if (digits := (table.convention or Convention.of([spelling])).read(spelling)) is not None:
        return parsed(digits)
    raise InputError(_why_not_numbers(table, name, spelling) + advice)


def _why_not_numbers(table: Table, name: str, spelling: Spelling) -> str:
    """Name the cell that keeps a column from being read as numbers."""
    decimal = max(".,", key=spelling.votes)
    wrong = ~(spelling.fits[decimal] | spelling.missing)
    if wrong.any():
        value = spelling.cells[int(wrong.argmax())].as_py()[:80]
        others = " and other text" if len(spelling.cells.filter(wrong).unique()) > 1 else ""
        na = option(f"read_table(na={value!r})", f"--na {shlex.quote(value)}")
        remedy = f"say so with {na}" if table.numerals is not None else "leave the cell empty"
        return (
            f"Column {name!r} should hold numbers, but has {value!r}{others} in "
            f"{table.where(wrong)}. Correct it, or if the value is missing, {remedy}."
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


def _floats_of_objects(column: pd.Series) -> Floats:
    return column.to_numpy(dtype=object, na_value=np.nan).astype(np.float64)


def _text(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.StringDtype):
        return column
    return column.astype(object).map(label, na_action="ignore").astype("string")
