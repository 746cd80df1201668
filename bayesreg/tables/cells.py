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
from bayesreg.errors import listing, option, warn
from bayesreg.tables.columns import DATE_OBJECTS, typed_numbers
from bayesreg.tables.dates import read_dates
from bayesreg.tables.grid import Grid
from bayesreg.tables.layout import Layout
from bayesreg.tables.spelling import UNLIKELY_LEVELS, Convention, Spelling, is_one_of, matches
from bayesreg.tables.table import Table
from bayesreg.tables.totals import totalled_columns


def typed_table(grid: Grid, layout: Layout, decimal: str | None, text: Collection[str]) -> Table:
    """Return the table. Amounts, dates as text and typos stay as written until they are used."""
    body, names = layout.body, layout.names
    cells = grid.columns(body, names)
    plain, spellings = _spell(grid, layout, cells, decimal)
    amounts = {j: bare for j, spelling in spellings.items() if (bare := spelling.without_unit())}
    convention, numbers = _read_numbers(spellings | amounts, decimal, grid.sep)
    numbers |= plain
    columns, caveats = {}, {}
    for j, name in names.items():
        values = None if grid.values is None else pd.Series(grid.values[body, j], dtype=object)
        if name in text or j in amounts:
            columns[j] = _as_written(cells[j], values)
        elif j in numbers:
            columns[j] = _whole_or_real(numbers[j], cells[j], convention, values is not None)
        elif spellings[j].is_mostly_numbers():
            columns[j] = _as_written(cells[j], values)
        elif values is not None and infer_dtype(values[~spellings[j].missing]) in DATE_OBJECTS:
            columns[j] = pd.to_datetime(values.mask(spellings[j].missing))
        else:
            columns[j], marks = _truths_or_text(spellings[j], _quoted(grid, body, j))
            if marks:
                caveats[name] = (
                    f"In column {name!r}, {listing(marks)} counts as a level. If it means that the "
                    "value is missing, leave those cells empty."
                )
    frame = pd.DataFrame(columns).set_axis(list(names.values()), axis="columns")
    if layout.labels is not None:
        frame.index = _index(grid.column(body, layout.labels))
    notes = [*grid.notes, *layout.notes]
    if convention.decimal == ",":
        notes.append("Commas are read as decimal marks.")
    if priced := [names[j] for j in amounts if j in numbers]:
        notes.append(f"Read as numbers, without the currency or percent sign: {listing(priced)}.")
    notes += _totals(grid, layout, {names[j]: values for j, values in sorted(numbers.items())})
    lines, labelled = grid.lines[body], layout.labels is not None
    return Table(
        frame, tuple(notes), lines, labelled, convention, grid.encoding, layout.faults, caveats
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
            plain[j] = pc.cast(column, pa.float64()).to_numpy(zero_copy_only=False)
    rest = Spelling.of_each({j: cells[j] for j in cells if j not in plain})
    commas = (s.is_mostly_numbers() and s.holds(",").any() for s in rest.values())
    if decimal == "," or grid.sep == ";" or any(commas):
        return {}, rest | Spelling.of_each({j: cells[j] for j in plain})
    return plain, rest


def _read_numbers(
    spellings: dict[int, Spelling], decimal: str | None, sep: str | None
) -> tuple[Convention, dict[int, Floats]]:
    """Return how the file writes numbers, and the columns that are certain to be numbers."""
    if decimal is None:
        convention = Convention.of(spellings.values(), commas_likely=sep == ";")
    else:
        convention = Convention(decimal, grouped=True, certain=True)
    readings = {j: convention.read(spelling) for j, spelling in spellings.items()}
    return convention, {j: values for j, values in readings.items() if values is not None}


def _whole_or_real(numbers: Floats, cells: pa.Array, convention: Convention, is_typed: bool) -> Any:
    if not (np.isfinite(numbers) & (numbers == np.round(numbers))).all():
        return numbers
    if matches(cells, f"[{convention.decimal}eE]").any():
        return numbers
    if np.abs(numbers).max(initial=0) < 2**53:
        return numbers.astype(np.int64)
    # Whole numbers too long for a float are identifiers, and rounding would merge them.
    return numbers if is_typed else cells.to_pandas()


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
    marks = cells.filter(is_one_of(cells, UNLIKELY_LEVELS) & ~(is_na & quoted)).unique().to_pylist()
    if marks and (spelling.missing.all() or read_dates(spelling)[0] is not None):
        marks = []
    return cells.to_pandas(), marks


def _index(labels: pa.Array) -> pd.Index:
    """Return integers if the labels are written as such, so that 007 stays as it is."""
    are_integers = len(labels) and matches(labels, r"^(0|[1-9]\d{0,17})$").all()
    return pd.Index((labels.cast(pa.int64()) if are_integers else labels).to_pandas())


def _totals(grid: Grid, layout: Layout, numbers: dict[str, Floats]) -> list[str]:
    notes = []
    for row in (0, -1) if len(layout.body) else ():
        if names := totalled_columns(numbers, row):
            line, cells = grid.lines[layout.body[row]], grid.row(layout.body[row]).drop_null()
            notes.append(
                f"Line {line} of {grid.path} ({listing(cells.to_pylist(), most=3)}) is the sum of "
                f"the other rows in {listing(names)}. If it is a row of totals, leave it out with "
                f"{option(f'read_table(skip={line})', f'--skip {line}')}."
            )
            warn(notes[-1])
    return notes
