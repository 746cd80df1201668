"""Reading a table from a file, as people save it."""

import os
from collections.abc import Collection, Iterable
from dataclasses import asdict
from pathlib import Path

import pandas as pd
from pandas.api.types import is_integer

from bayesreg.errors import InputError, warn
from bayesreg.memory import check_memory
from bayesreg.tables.cells import typed_table
from bayesreg.tables.columns import numbers_in, spelling_of
from bayesreg.tables.dates import read_dates
from bayesreg.tables.delimited import text_grid
from bayesreg.tables.layout import find_table
from bayesreg.tables.parquet import PARQUET, parquet_table
from bayesreg.tables.table import Table
from bayesreg.tables.typed import LABELLED, labelled_table
from bayesreg.tables.workbook import WORKBOOKS, sheet_grid

# Where a frame from `read_table` carries how it was read, in its `attrs`.
NOTES, CONVENTION, ENCODING = "bayesreg.notes", "bayesreg.convention", "bayesreg.encoding"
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
) -> pd.DataFrame:
    """Read delimited text (also .gz, .bz2, .xz), Excel, Parquet, Stata or SPSS.

    The encoding, the separator, the decimal mark and the header are detected unless given. `header`
    is the line that holds the names, and `skip` the lines to leave out, both counted from 1.
    Titles, footnotes and blank rows are skipped, and an unnamed first column becomes the index. A
    column of numbers with a typo stays text, with a warning; a model that uses it raises the error.
    """
    table = open_table(
        path, encoding=encoding, sep=sep, decimal=decimal, sheet=sheet, header=header, skip=skip
    )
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
    if table.notes:
        frame.attrs[NOTES] = list(table.notes)
    if table.encoding:
        frame.attrs[ENCODING] = table.encoding
    return frame


def open_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    skip: int | Iterable[int] | None = None,
    text: Collection[str] = (),
) -> Table:
    """Do as `read_table`, but keep each row's line, and let a column's faults wait until used.

    The columns named in `text` stay as they were written, until a model needs them as numbers.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A table is read from a file's path, not from {type(path).__name__}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    skipped = list(skip) if isinstance(skip, Iterable) else [] if skip is None else [skip]
    lines = skipped if header is None else [header, *skipped]
    if wrong := [line for line in lines if not is_integer(line) or line < 1]:
        raise InputError(f"header and skip take numbers of lines, from 1 up, not {wrong[0]!r}.")
    file = Path(os.path.expanduser(path))
    suffix = ".parquet" if os.path.isdir(file) else file.suffix.lower()
    if suffix in (".ods", ".numbers", ".zip"):
        raise InputError(f"{suffix} files are not read. Save the table as .xlsx or CSV.")
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"{file} has no sheets: only a workbook does.")
    if lines and suffix in (*PARQUET, *LABELLED):
        raise InputError(f"{file} names its own columns, and has no lines to choose or to skip.")
    try:
        size = file.stat().st_size * _BYTES_PER_BYTE_OF_FILE
        if suffix in PARQUET:
            return parquet_table(file)
        check_memory(size, f"reading {file}", "the file, fit from a folder of Parquet files")
        if suffix in LABELLED:
            return labelled_table(file)
        is_book = suffix in WORKBOOKS
        grid = sheet_grid(file, sheet) if is_book else text_grid(file, encoding, sep, header)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
    return typed_table(grid, find_table(grid, header, skipped), decimal, text)


def _interpret_text(table: Table) -> list[str]:
    """Convert amounts and dates in place, and return why any column of numbers must stay text."""
    doubts = []
    for j, (_, column) in enumerate(list(table.frame.items())):
        if column.dtype.kind == "O":
            spelling = spelling_of(column)
            try:
                numbers = numbers_in(table, column, spelling)
            except InputError as error:
                doubts.append(str(error))
                continue
            if numbers is not None:
                table.frame.isetitem(j, numbers)
            elif (dates := read_dates(spelling)[0]) is not None:
                table.frame.isetitem(j, dates.array)
    return doubts
