"""Reading a table from a file, as people save it."""

import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arrays import Floats
from bayesreg.errors import InputError, warn
from bayesreg.memory import check_memory
from bayesreg.tables.columns import why_not_numbers
from bayesreg.tables.grid import Grid, sheet_grid, text_grid
from bayesreg.tables.layout import find_table
from bayesreg.tables.spelling import Convention, Spelling, as_cells
from bayesreg.tables.table import Table, text_names

# Where a frame from `read_table` carries how it was read, in its `attrs`.
NOTES, CONVENTION = "bayesreg.notes", "bayesreg.convention"
PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm")
# Bytes, text, cells and columns are all held at the peak.
_BYTES_PER_BYTE_OF_FILE = 8


def read_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
) -> pd.DataFrame:
    """Read CSV or TSV (also .gz, .bz2, .xz), xlsx or Parquet.

    The encoding, the separator and the decimal mark are detected unless given. Titles, footnotes
    and blank rows are skipped, and an unnamed first column becomes the index. A column of numbers
    with a typo stays text, with a warning; a model that uses it raises the error.
    """
    table = open_table(path, encoding=encoding, sep=sep, decimal=decimal, sheet=sheet)
    doubts = _doubts(table) if table.convention else []
    if doubts:
        others = f", as do {len(doubts) - 1} more" if len(doubts) > 1 else ""
        warn(f"{doubts[0]} Until then the column stays text{others}.")
    if table.notes:
        table.frame.attrs[NOTES] = list(table.notes)
    if doubts and table.convention:
        table.frame.attrs[CONVENTION] = asdict(table.convention)
    return table.frame


def open_table(
    path: str | os.PathLike[str],
    *,
    encoding: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    text: Collection[str] = (),
) -> Table:
    """As `read_table`, but it keeps each row's line for messages, and typos wait until used.

    The columns named in `text` stay as they were written, until a model needs them as numbers.
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A table is read from a file's path, not from {type(path).__name__}.")
    if decimal not in (None, ".", ","):
        raise InputError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    file = Path(os.path.expanduser(path))
    suffix = file.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers", ".zip"):
        raise InputError(f"{suffix} files are not read. Save the table as .xlsx or CSV.")
    if sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"{file} has no sheets: only an xlsx workbook does.")
    try:
        size = file.stat().st_size * _BYTES_PER_BYTE_OF_FILE
        if suffix in PARQUET or file.is_dir():
            return _parquet(file)
        check_memory(size, f"reading {file}", "the file, fit from a folder of Parquet files")
        grid = sheet_grid(file, sheet) if suffix in WORKBOOKS else text_grid(file, encoding, sep)
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror or error}.") from None
    return _table(grid, decimal, text, file)


def _parquet(file: Path) -> Table:
    try:
        frame = pd.read_parquet(file)
    except pa.ArrowException as error:
        raise InputError(f"{file} cannot be read as Parquet: {error}") from None
    if frame.shape[1] == 0:
        raise InputError(f"{file} holds no Parquet table.")
    return Table(text_names(frame), labelled=not frame.index.equals(pd.RangeIndex(len(frame))))


def _table(grid: Grid, decimal: str | None, text: Collection[str], file: Path) -> Table:
    try:
        layout = find_table(grid)
    except InputError as error:
        raise InputError(f"In {file}, {error}.") from None
    numbers, convention = _numbers(layout.columns, decimal, grid.sep)
    columns = (
        cells.to_pandas() if name in text else _column(cells, values, convention)
        for name, cells, values in zip(layout.names, layout.columns, numbers, strict=True)
    )
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(layout.names, axis="columns")
    if layout.labels is not None:
        frame.index = _index(layout.labels)
    notes = [*grid.notes, *layout.notes]
    if convention.decimal == ",":
        notes.append("Commas are read as decimal marks.")
    return Table(frame, tuple(notes), layout.lines, layout.labels is not None, convention)


def _numbers(
    columns: list[pa.Array], decimal: str | None, sep: str | None
) -> tuple[list[Floats | None], Convention]:
    """Each column's values, or None where it is not certain to be numbers."""
    plain = [_plain_numbers(cells) for cells in columns]
    rest = _spellings(columns, [j for j, values in enumerate(plain) if values is None])
    commas = (s.is_mostly_numbers() and s.holds(",").any() for s in rest.values())
    if decimal == "," or sep == ";" or any(commas):
        rest |= _spellings(columns, [j for j in range(len(columns)) if j not in rest])
    if decimal is None:
        convention = Convention.of(rest.values(), commas_likely=sep == ";")
    else:
        convention = Convention(decimal, grouped=True, certain=True)
    return [
        convention.read(rest[j]) if j in rest else plain[j] for j in range(len(plain))
    ], convention


def _spellings(columns: list[pa.Array], chosen: list[int]) -> dict[int, Spelling]:
    return dict(zip(chosen, Spelling.of_each([columns[j] for j in chosen]), strict=True))


def _plain_numbers(cells: pa.Array) -> Floats | None:
    """The quick way, for numbers as programs write them."""
    with suppress(pa.ArrowInvalid):
        return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _column(cells: pa.Array, numbers: Floats | None, convention: Convention) -> Any:
    if numbers is None:
        return _truths_or_text(cells)
    if not (np.isfinite(numbers) & (numbers == np.round(numbers))).all():
        return numbers
    if pc.any(pc.match_substring_regex(cells, f"[{convention.decimal}eE]")).as_py():
        return numbers
    # Whole numbers too long for a float are identifiers, and rounding would merge them.
    return numbers.astype(np.int64) if np.abs(numbers).max(initial=0) < 2**53 else cells.to_pandas()


def _truths_or_text(cells: pa.Array) -> Any:
    lower = pc.utf8_lower(cells)
    seen = set(lower.unique()[:6].to_pylist())
    if seen & {"true", "false"} and seen <= {"true", "false", "na", None}:
        truths = pd.Series(lower.to_pandas().map({"true": True, "false": False}), dtype="boolean")
        return truths if truths.hasnans else truths.astype(bool)
    return cells.to_pandas()


def _index(labels: pa.Array) -> pd.Index:
    """Integers if they are written as such, so that 007 stays as it is."""
    is_integer = pc.match_substring_regex(labels, r"^(0|[1-9]\d{0,17})$").fill_null(False)
    return pd.Index((labels.cast(pa.int64()) if pc.all(is_integer).as_py() else labels).to_pandas())


def _doubts(table: Table) -> list[str]:
    doubts = []
    for name, column in table.frame.select_dtypes(exclude=["number", "bool"]).items():
        spelling = Spelling.of(as_cells(column.astype("string")))
        is_identifier = column.dropna().astype(str).str.isdecimal().all()
        if spelling.is_mostly_numbers() and not is_identifier:
            doubts.append(why_not_numbers(table, str(name), spelling))
    return doubts
