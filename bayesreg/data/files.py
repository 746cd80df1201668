"""Reading a table from a file, as people save it."""

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict, replace
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_integer, is_list_like

from bayesreg.data.cells import typed_table
from bayesreg.data.columns import holds_twins, interpreted, label
from bayesreg.data.delimited import text_grid
from bayesreg.data.layout import find_table
from bayesreg.data.numerals import Carried
from bayesreg.data.parquet import PARQUET, parquet_table
from bayesreg.data.spelling import tidy
from bayesreg.data.table import Table
from bayesreg.data.totals import check_totals
from bayesreg.data.typed import LABELLED, labelled_table, without_marks
from bayesreg.data.workbook import WORKBOOKS, sheet_grid
from bayesreg.errors import InputError, listing, warn
from bayesreg.memory import check_memory

# Where a frame from `read_table` carries how it was read, in its `attrs`.
NOTES, CONVENTION, ENCODING = "bayesreg.notes", "bayesreg.convention", "bayesreg.encoding"
NUMERALS = "bayesreg.numerals"
# Bytes, text, cells and columns are all in memory at the peak.
_BYTES_PER_BYTE_OF_FILE = 8


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    skip: int | Iterable[int] | None = None,
    na: str | float | Iterable[str | float] | None = None,
) -> pd.DataFrame:
    """Read delimited text (also .gz, .bz2, .xz), Excel, OpenDocument, Parquet, Stata, SPSS or SAS.

    The encoding, the separator, the decimal mark and the header are detected unless given. `header`
    is the line that holds the names, and `skip` the lines to leave out, both counted from 1. `na`
    is one or more marks, such as ":" or -99, that stand for a missing value in any column.

    Titles, footnotes and blank rows are skipped, and an unnamed first column becomes the index. A
    column of numbers with a typo stays text, with a warning; a model that uses it raises the error.
    One with both 1.1 and 1.10 stays text too, and a model reads it as numbers or as labels.
    """
    lines: dict[str, Any] = {"sheet": sheet, "header": header, "skip": skip}
    table = open_table(path, encoding=encoding, sep=sep, decimal=decimal, na=na, **lines)
    frame = table.frame
    for name, fault in table.faults.items():
        if table.convention:  # A worksheet can be mended, but a foreign type cannot.
            raise InputError(fault)
        warn(f"{fault} It is left out.")
        del frame[name]
    for caveat in table.caveats.values():
        warn(caveat)
    if table.convention and (doubts := _interpret_text(table)):
        others = f", as do {len(doubts) - 1} more" if len(doubts) > 1 else ""
        warn(f"{doubts[0]} Until then the column stays text{others}.")
        frame.attrs[CONVENTION] = asdict(table.convention)
    for doubt in check_totals(table, table):
        warn(doubt)
    if table.numerals is not None:
        frame.attrs[NUMERALS] = Carried(table.numerals)
    if table.notes:
        frame.attrs[NOTES] = list(table.notes)
    if table.encoding:
        frame.attrs[ENCODING] = table.encoding
    return frame


def open_table(path: str | os.PathLike[str], *, text: Collection[str] = (), **given: Any) -> Table:
    """Do as `read_table`, but keep each row's line, and let a column's faults wait until used.

    Any of its options may be `given`. The columns named in `text` stay as they were written, until
    a model needs them as numbers.
    """
    encoding, sep, decimal = given.get("encoding"), given.get("sep"), given.get("decimal")
    sheet, header, skip = given.get("sheet"), given.get("header"), given.get("skip")
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A table is read from a file's path, not from {type(path).__name__}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    skipped = list(skip) if isinstance(skip, Iterable) else [] if skip is None else [skip]
    lines = skipped if header is None else [header, *skipped]
    if wrong := [line for line in lines if not is_integer(line) or line < 1]:
        raise InputError(f"header and skip take numbers of lines, from 1 up, not {wrong[0]!r}.")
    marks = _marks(given.get("na"))
    file = Path(os.path.expanduser(path))
    suffix = ".parquet" if os.path.isdir(file) else file.suffix.lower()
    if suffix in (".numbers", ".zip"):
        raise InputError(f"{suffix} files are not read. Save the table as .xlsx or CSV.")
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"{file} has no sheets: only a workbook does.")
    if lines and suffix in (*PARQUET, *LABELLED):
        raise InputError(f"{file} names its own columns, and has no lines to choose or to skip.")
    try:
        size = file.stat().st_size * _BYTES_PER_BYTE_OF_FILE
        if suffix in PARQUET:
            table = parquet_table(file)
            return replace(table, frame=without_marks(table.frame, marks))
        check_memory(size, f"reading {file}", "the file, fit from a folder of Parquet files")
        if suffix in LABELLED:
            return labelled_table(file, encoding, marks)
        is_book = suffix in WORKBOOKS
        grid = sheet_grid(file, sheet) if is_book else text_grid(file, encoding, sep, header)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
    layout = find_table(grid, header, skipped, marks)
    return typed_table(grid, layout, decimal, marks, text)


def _marks(na: Any) -> list[str]:
    given = [] if na is None else list(na) if is_list_like(na) else [na]
    if isinstance(na, Mapping) or not all(isinstance(mark, str | Real) for mark in given):
        raise InputError(f"na takes a mark or a list of marks, such as [':', -99], not {na!r}.")
    return [tidy(label(mark)).strip() for mark in given]


def _interpret_text(table: Table) -> list[str]:
    """Convert amounts and dates in place, and return why any column of numbers must stay text."""
    doubts, twins = [], {}
    for j, (name, column) in enumerate(list(table.frame.items())):
        if table.numerals and holds_twins(table, column):
            if pair := table.numerals[name].clash:
                twins[name] = pair
            else:
                table.frame.isetitem(j, column.astype(float))
        elif column.dtype.kind == "O":
            try:
                if (values := interpreted(table, column)[0]) is not None:
                    table.frame.isetitem(j, values)
            except InputError as error:
                doubts.append(str(error))
    if twins:
        name, *others = twins
        warn(
            f"Column {name!r} has {listing(twins[name])}, which are one number but two labels, so "
            f"it stays text{f', like {listing(others)}' if others else ''}. A model reads it as "
            "numbers unless it is a factor or names groups, and pandas.to_numeric converts it."
        )
    return doubts
