"""Formats that carry their own types: Arrow, polars, Stata, SPSS and SAS. The types are kept."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.data.spelling import LONG, numbers_among
from bayesreg.data.table import Table, text_names
from bayesreg.errors import InputError, listing, option

# For each suffix: the program, and the package that its reader needs.
LABELLED = {".dta": ("Stata", "pandas"), ".sas7bdat": ("SAS", "pandas")}
LABELLED |= dict.fromkeys([".sav", ".zsav"], ("SPSS", "pyreadstat"))
_CONVERSION_ERRORS = (pa.ArrowException, ValueError, TypeError, OverflowError)
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}


@contextmanager
def reading(path: Path, kind: str, package: str = "pandas") -> Iterator[None]:
    """Name the optional package if it is missing, and the file if its reader fails."""
    if find_spec(package) is None:
        raise InputError(f"Reading {path} needs the package {package}: pip install {package}.")
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # On a damaged file these readers raise almost anything.
        cause = str(error).strip().rstrip(".")
        raise InputError(f"{path} is not a readable {kind}: {cause}.") from None


def labelled_table(path: Path, encoding: str | None, na: Collection[str]) -> Table:
    """Read a Stata, SPSS or SAS file. Value labels become categories, in the order of the codes."""
    program, package = LABELLED[path.suffix.lower()]
    with reading(path, f"{program} file", package):
        frame, value_labels = _codes_and_labels(path, program, encoding)
    frame.attrs, notes, caveats = {}, [], {}
    frame = without_marks(frame, na)
    for name, labels in value_labels.items():
        absent = [code for code, text in labels.items() if text in na]
        column = frame[name].mask(frame[name].isin(absent if "" in labels else ["", *absent]))
        codes = sorted(column.dropna().unique())
        known = {code: labels[code] for code in codes if labels.get(code)}
        if known and (len(known) == len(codes) or column.dtype.kind == "O"):
            levels = pd.Series({code: known.get(code, code) for code in codes})
            column = pd.Categorical(column.map(levels), levels.unique(), program == "Stata")
            if shared := levels[levels.duplicated()].unique().tolist():
                notes.append(f"In {name!r}, codes with one label are one level: {listing(shared)}.")
        elif known:
            caveats[name] = (
                f"Column {name!r} is read as numbers, since only some have labels: "
                f"{listing(f'{code:g} = {text}' for code, text in known.items())}. If those stand "
                f"for missing values, name them in {option('read_table(na=)', '--na')}."
            )
        frame[name] = column
    return Table(frame, tuple(notes), labelled=False, caveats=caveats)


def _codes_and_labels(
    path: Path, program: str, encoding: str | None
) -> tuple[pd.DataFrame, dict[str, dict[Any, str]]]:
    """Return the values as stored, and for each column with value labels those of its codes."""
    if program == "SAS":
        frame = pd.read_sas(path, format="sas7bdat", encoding=encoding or "infer")
        if "" in frame.columns:  # pandas then puts one column's values in all that have no name.
            raise InputError(
                f"pandas cannot read the names of the columns in {path}, as happens with files "
                "from ReadStat or R's haven. Save the table as CSV, .dta or .parquet."
            )
        return frame, {}
    if program == "SPSS":
        frame = pd.read_spss(path, convert_categoricals=False)
        return frame, frame.attrs["variable_value_labels"]
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, sets = reader.read(), reader.value_labels()
        # pandas has no public way to tell which set of labels a column uses.
        used = zip(frame, reader._lbllist, strict=True)
        return frame, {name: sets[key] for name, key in used if key in sets}


def without_marks(frame: pd.DataFrame, na: Collection[str]) -> pd.DataFrame:
    """Return the frame with the values that the marks spell, as text or as numbers, missing."""
    numbers = numbers_among(na)
    for j, (_, column) in enumerate(list(frame.items()) if na else ()):
        marks = {"O": [*na, *numbers], "f": numbers, "i": numbers, "u": numbers}
        if (is_mark := column.isin(marks.get(column.dtype.kind, []))).any():
            frame.isetitem(j, column.mask(is_mark))
    return frame


def arrow_table(arrow: pa.Table) -> Table:
    for j, field in enumerate(arrow.schema):
        # The order of a polars Categorical is only that of the rows, so its levels are sorted.
        if any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ()):
            arrow = arrow.set_column(j, field.name, arrow[j].cast(pa.large_string()))
    stored = (arrow.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in stored if name in arrow.column_names]
    try:
        frame = arrow.to_pandas(use_threads=False, types_mapper=_exact_types(arrow.columns))
        return Table(text_names(frame), labelled=bool(index))
    except _CONVERSION_ERRORS:
        frame, faults = _by_column(arrow.column_names, arrow.columns)
        frame = frame.set_index(index) if index else frame
        return Table(frame, labelled=bool(index), faults=faults)


def polars_table(data: Any) -> Table:
    import polars as pl

    data = data.lazy().with_columns(pl.col(pl.Categorical).cast(pl.String)).collect()
    types = _exact_types(x.to_arrow() for x in data if x.dtype in (pl.Int64, pl.UInt64))
    try:
        return Table(data.to_pandas(types_mapper=types), labelled=False)
    except _CONVERSION_ERRORS:
        frame, faults = _by_column(data.columns, data.get_columns())
        return Table(frame, labelled=False, faults=faults)


def _exact_types(columns: Iterable[pa.Array]) -> Any:
    """Return a map to pandas's nullable integers, if a blank would make floats of long ones."""
    gapped = (column for column in columns if column.type in _NULLABLE and column.null_count)
    ends = (end or 0 for column in gapped for end in pc.min_max(column).as_py().values())
    return _NULLABLE.get if any(abs(end) >= LONG for end in ends) else None


def _by_column(names: list[str], columns: Iterable[Any]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Convert each column alone, so that one which pandas cannot hold matters only if used."""
    converted, faults = {}, {}
    for name, column in zip(names, columns, strict=True):
        try:
            types = _exact_types([column]) if isinstance(column, pa.ChunkedArray) else None
            converted[name] = column.to_pandas(types_mapper=types)
        except _CONVERSION_ERRORS as error:
            converted[name] = np.full(len(column), np.nan)
            faults[name] = f"Column {name!r} is of a type that cannot be read ({error})."
    return pd.DataFrame(converted), faults
