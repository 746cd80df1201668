"""From the cells of a table to typed columns: numbers, booleans, dates and text."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.data.columns import DATE_OBJECTS, typed_numbers
from bayesreg.data.dates import read_dates
from bayesreg.data.grid import Grid
from bayesreg.data.layout import Layout
from bayesreg.data.spelling import (
    LONG,
    UNLIKELY_LEVELS,
    Convention,
    Numerals,
    Spelling,
    is_one_of,
    matches,
    numbers_among,
    parsed,
)
from bayesreg.data.table import Table
from bayesreg.errors import listing, option

# What statistics offices write for a missing number, sometimes in most of a column.
_OFFICIAL_MARKS = {":", "...", "\N{HORIZONTAL ELLIPSIS}", "***"}


def typed_table(
    grid: Grid, layout: Layout, decimal: str | None, na: Collection[str], text: Collection[str]
) -> Table:
    """Return the table. Amounts, dates as text, twins and typos stay as written until used."""
    grid, body, names = grid.replacing(na, None), layout.body, layout.names
    cells = grid.columns(body, names)
    numbers, spellings = _spell(grid, layout, cells, decimal)
    amounts = {j: bare for j, spelling in spellings.items() if (bare := spelling.without_unit())}
    convention, digits = _read_numbers(spellings | amounts, decimal, grid.sep)
    if grid.values is None:
        digits |= {j: cells[j] for j in numbers}
    columns, caveats, codes = {}, {}, numbers_among(na)
    numerals: dict[str, Numerals] = {}
    for j, name in names.items():
        values = None if grid.values is None else pd.Series(grid.values[body, j], dtype=object)
        if name in text or j in amounts:
            columns[j] = _as_written(cells[j], values)
        elif j in digits:
            real = numbers[j] if j in numbers else parsed(digits[j])
            real = np.where(np.isin(real, codes), np.nan, real) if codes else real  # as -99.00
            columns[j], written = _numbers_or_text(real, digits[j])
            numerals |= {name: written} if written else {}
        elif j in numbers:
            columns[j] = _whole_or_real(numbers[j], cells[j])
        elif spellings[j].is_mostly_numbers():
            columns[j] = _as_written(cells[j], values)
        elif values is not None and infer_dtype(values[~spellings[j].missing]) in DATE_OBJECTS:
            columns[j] = pd.to_datetime(values.mask(spellings[j].missing))
        else:
            columns[j], marks = _truths_or_text(spellings[j], _quoted(grid, body, j))
            if marks:
                caveats[name] = (
                    f"In column {name!r}, {listing(marks)} counts as a level. If it means that the "
                    f"value is missing, say so with {option('read_table(na=)', '--na')}."
                )
    frame = pd.DataFrame(columns).set_axis(list(names.values()), axis="columns")
    if layout.labels is not None:
        frame.index = _index(grid.column(body, layout.labels))
    notes = [*grid.notes, *layout.notes]
    if convention.decimal == ",":
        notes.append("Commas are read as decimal marks.")
    if priced := [names[j] for j in amounts if j in digits]:
        notes.append(f"Read as numbers, without the currency or percent sign: {listing(priced)}.")
    return Table(
        frame,
        tuple(notes),
        lines=grid.lines[body],
        labelled=layout.labels is not None,
        convention=convention,
        encoding=grid.encoding,
        faults=layout.faults,
        caveats=caveats,
        numerals=numerals,
    )


def _spell(
    grid: Grid, layout: Layout, cells: dict[int, pa.Array], decimal: str | None
) -> tuple[dict[int, Floats], dict[int, Spelling]]:
    """Return the values of the columns that are plainly numbers, and the spelling of the rest."""
    plain = {}
    if grid.values is not None:
        typed = {j: typed_numbers(grid.values[layout.body, j]) for j in cells}
        plain = {j: x for j, x in typed.items() if np.isnan(x).sum() == cells[j].null_count}
        rest = Spelling.of_each({j: cells[j] for j in cells if j not in plain})
        return plain, {j: spelling.with_typed(typed[j]) for j, spelling in rest.items()}
    for j, column in cells.items():
        with suppress(pa.ArrowInvalid):  # The quick way, for numbers as programs write them.
            plain[j] = parsed(column)
    rest = Spelling.of_each({j: cells[j] for j in cells if j not in plain})
    commas = (s.is_mostly_numbers() and s.holds(",").any() for s in rest.values())
    if decimal == "," or grid.sep == ";" or any(commas):
        return {}, rest | Spelling.of_each({j: cells[j] for j in plain})
    return plain, rest


def _read_numbers(
    spellings: dict[int, Spelling], decimal: str | None, sep: str | None
) -> tuple[Convention, dict[int, pa.Array]]:
    """Return how the file writes numbers, and the digits of the columns that surely hold them."""
    if decimal is None:
        convention = Convention.of(spellings.values(), commas_likely=sep == ";")
    else:
        convention = Convention(decimal, grouped=True, certain=True)
    readings = {j: convention.read(spelling) for j, spelling in spellings.items()}
    return convention, {j: values for j, values in readings.items() if values is not None}


def _numbers_or_text(numbers: Floats, digits: pa.Array) -> tuple[Any, Numerals | None]:
    """Return the column and its numerals. It is text if numbers would merge what differs."""
    if (gaps := np.isnan(numbers)).any():
        digits = pc.if_else(pa.array(gaps), None, digits)
    if (minus_zero := (numbers == 0) & np.signbit(numbers)).any():  # what rounding leaves
        digits = pc.if_else(pa.array(minus_zero), pc.utf8_ltrim(digits, "-"), digits)
    if (np.abs(numbers) >= LONG).any() and (matches(digits, r"^-?\d+$") | gaps).all():
        return digits.to_pandas(), None  # Whole numbers too long for a float are identifiers.
    numerals = Numerals.of(digits)
    return digits.to_pandas() if numerals.twins else _whole_or_real(numbers, digits), numerals


def _whole_or_real(numbers: Floats, digits: pa.Array) -> Floats | Ints:
    are_whole = ((np.abs(numbers) < LONG) & (numbers == np.round(numbers))).all()
    return numbers.astype(np.int64) if are_whole and not matches(digits, "[.eE]").any() else numbers


def _as_written(cells: pa.Array, values: pd.Series | None) -> pd.Series:
    """Return text, among which a worksheet's numbers keep their type."""
    text = cells.to_pandas()
    if values is None or (is_text := np.isnan(typed_numbers(values))).all():
        return text
    return values.mask(is_text, text.astype(object))


def _quoted(grid: Grid, body: Ints, j: int) -> Bools:
    if grid.quoted is None:
        return np.zeros(len(body), bool)
    return np.asarray(replace(grid, cells=grid.quoted).column(body, j).fill_null(False))


def _truths_or_text(spelling: Spelling, quoted: Bools) -> tuple[pd.Series, list[str]]:
    """Return the column, and those of its levels that may stand for a missing value."""
    cells, is_na = spelling.cells, np.asarray(pc.equal(spelling.cells, "NA").fill_null(False))
    # R puts every level in quotation marks, and writes a missing value as a bare NA.
    if (is_na & quoted).any() or (quoted.any() and (quoted | spelling.missing).all()):
        cells = pc.if_else(pa.array(is_na & ~quoted), None, cells)
    lower = pc.utf8_lower(cells)
    seen = set(lower.unique()[:6].to_pylist())
    if seen & {"true", "false"} and seen <= {"true", "false", "na", None}:
        truths = pd.Series(lower.to_pandas().map({"true": True, "false": False}), dtype="boolean")
        return truths if truths.hasnans else truths.astype(bool), []
    unlikely = UNLIKELY_LEVELS | _OFFICIAL_MARKS if spelling.numeric.any() else UNLIKELY_LEVELS
    marks = cells.filter(is_one_of(cells, unlikely) & ~(is_na & quoted)).unique().to_pylist()
    if marks and (spelling.missing.all() or read_dates(spelling)[0] is not None):
        marks = []
    return cells.to_pandas(), marks


def _index(labels: pa.Array) -> pd.Index:
    """Return integers if the labels are written as such, so that 007 stays as it is."""
    are_integers = len(labels) and matches(labels, r"^(0|[1-9]\d{0,17})$").all()
    return pd.Index((labels.cast(pa.int64()) if are_integers else labels).to_pandas())
