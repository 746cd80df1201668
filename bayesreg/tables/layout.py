"""Finding the table in a grid of cells: under titles, above footnotes, beside row labels."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from bayesreg.arrays import Bools, Ints
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.tables.grid import Grid
from bayesreg.tables.spelling import Spelling
from bayesreg.tables.table import count

# What pandas calls a first column without a name, and then writes back to files.
UNNAMED = "Unnamed: 0"
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|totale):?")


@dataclass(frozen=True)
class Layout:
    """The cells of the named columns and of the row labels, and each row's line in the file."""

    names: list[str]
    columns: list[pa.Array]
    labels: pa.Array | None
    lines: Ints
    notes: list[str]


def find_table(grid: Grid) -> Layout:
    filled = grid.filled()
    rows = np.flatnonzero(filled.any(axis=1))
    if len(rows) == 0:
        raise InputError("the file is empty")
    at = _header_position(grid, filled, rows)
    header = rows[at]
    body, notes = _without_footer(grid, filled, rows[at + 1 :])
    if at:
        notes.insert(
            0, f"Skipped {count(at, 'line')} above the header (line {grid.lines[header]})."
        )
    if len(body) and (blank := body[-1] - header - len(body)):
        notes.append(f"Skipped {count(blank, 'blank row')}.")
    names = _names(grid, filled, header, body)
    _check_header(grid, names, header, body)
    notes += _check_lengths(grid, filled, names, body)
    named = [j for j, name in enumerate(names) if name]
    unnamed = [j for j, name in enumerate(names) if not name and filled[body, j : j + 1].any()]
    labels = None
    if unnamed and unnamed[0] < named[0]:
        labels = grid.columns(body, [unnamed.pop(0)])[0]
        notes.append("The first column has no name, so it labels the rows and is not a predictor.")
    if unnamed:
        notes.append(f"Left out, having no name: column {listing(j + 1 for j in unnamed)}.")
        warn(notes[-1])
    return Layout(
        [names[j] for j in named], grid.columns(body, named), labels, grid.lines[body], notes
    )


def _header_position(grid: Grid, filled: Bools, rows: Ints) -> int:
    """The first row about as wide as the data, unless the next is more like a header."""
    widths = filled[rows].sum(axis=1)
    typical = np.quantile(widths[:1000], 0.75, method="higher")
    # A header may leave the cell above the row labels empty.
    wide = np.flatnonzero((2 * widths > typical) | ((widths == typical - 1) & ~filled[rows, 0]))
    at, widths = int(wide[0]), widths - filled[rows, 0]
    for after in wide[1:30]:
        is_apart = rows[after] > rows[at] + 1 and widths[after] == widths[at]
        is_comment = str(grid.row(rows[at])[0]).startswith("#")
        if not _heads_numbers(grid, rows[after], rows[after + 1 :][:50]):
            break
        if widths[after] > widths[at] or is_apart or is_comment:
            at = int(after)
    return at


def _heads_numbers(grid: Grid, row: int, below: Ints) -> bool:
    """Whether a row is all words, and stands above a column of numbers."""
    cells = grid.row(row)
    columns = grid.columns(below, range(len(cells))) if _is_words(cells) else []
    return any(Spelling.of(column).is_mostly_numbers() for column in columns)


def _is_words(cells: pa.Array) -> bool:
    spelling = Spelling.of(cells.drop_null())
    return not (spelling.numeric | spelling.missing).any()


def _without_footer(grid: Grid, filled: Bools, body: Ints) -> tuple[Ints, list[str]]:
    """Footnotes are a few words under the table, set apart by a blank line or by being short."""
    if len(body) < 2:
        return body, []
    width = filled[body[:50]].sum(axis=1).max()
    first = grid.columns(body, [int(filled[body].any(axis=0).argmax())])[0]
    under_numbers = Spelling.of(first).is_mostly_numbers()
    end = len(body)
    for i in range(len(body) - 1, max(len(body) - 20, 0), -1):
        row = body[i]
        if _TOTAL.fullmatch(str(first[i])) and first.index(first[i]).as_py() == i:
            warn(f"Left out line {grid.lines[row]}, {str(first[i])!r}, as a row of totals.")
            end = i
        elif 2 * filled[row].sum() > width or not first[i].is_valid or not _is_words(grid.row(row)):
            break
        elif under_numbers or row > body[i - 1] + 1 or (grid.sep and grid.lengths[row] < width):
            end = i
    if end == len(body):
        return body, []
    skipped = count(len(body) - end, "line")
    return body[:end], [f"Skipped {skipped} under the table, from {str(first[end])[:40]!r} on."]


def _names(grid: Grid, filled: Bools, header: int, body: Ints) -> list[str]:
    names = [re.sub(r"\s", " ", name or "") for name in grid.row(header).to_pylist()]
    if len(names) > 1 and names[0] == UNNAMED:
        names[0] = ""
    if grid.sep is None:
        return names + [""] * (filled.shape[1] - len(names))
    one_longer = len(body) > 0 and (grid.lengths[body] == len(names) + 1).all()
    if one_longer and len(names) > 1 and filled[body, len(names)].any():
        # R's write.table leaves the cell above the row labels out altogether.
        first = grid.columns(body, [0])[0].to_pylist()
        if len(set(first)) == len(first) and all(names):
            return ["", *names]
    return names


def _check_header(grid: Grid, names: list[str], header: int, body: Ints) -> None:
    """Refuse a first row that looks like all the others. pandas does number columns from 0."""
    cells = grid.row(header)
    spelling = Spelling.of(cells)
    given = [name for name in names if name]
    if not spelling.numeric.any() or given == [str(j) for j in range(len(given))]:
        return
    words = np.flatnonzero(~(spelling.numeric | spelling.missing))
    below = grid.columns(body, words)
    may_be_split = grid.sep == "," and len(given) == 2 and header > 0
    semicolon = option("read_table(sep=';')", "--sep ';'")
    advice = f", or for one column with decimal commas give {semicolon}" if may_be_split else ""
    if all(column.index(cells[j]).as_py() >= 0 for j, column in zip(words, below, strict=True)):
        raise InputError(
            f"line {grid.lines[header]} holds data ({listing(given, most=3)}), where the names of "
            f"the columns should be. Add a header row{advice}"
        )


def _check_lengths(grid: Grid, filled: Bools, names: list[str], body: Ints) -> list[str]:
    """A row with too many cells has them in the wrong columns. One with too few may have."""
    if len(long := body[filled[body, len(names) :].any(axis=1)]):
        raise InputError(
            f"line {grid.lines[long[0]]} has {grid.lengths[long[0]]} cells and the header has "
            f"{len(names)}. Put quotation marks around values that hold {grid.sep!r}, or name "
            f"the separator with {option('read_table(sep=)', '--sep')}"
        )
    last = max(j for j, name in enumerate(names) if name)
    short = body[grid.lengths[body] <= last]
    if grid.sep is None or len(short) == 0:
        return []
    lines = listing(grid.lines[short].tolist())
    note = f"Fewer cells than the header on line {lines}: the last columns count as missing there."
    warn(note)
    return [note]
