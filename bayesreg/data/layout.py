"""Finding the table in a grid of cells: under titles, above footnotes, beside row labels."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import takewhile

import numpy as np
import pyarrow as pa

from bayesreg.arrays import Bools, Ints
from bayesreg.data.grid import Grid
from bayesreg.data.spelling import Spelling, is_missing_mark, matches
from bayesreg.data.table import count
from bayesreg.errors import InputError, listing, option, warn

# What pandas calls a first column without a name, and then writes back to files.
UNNAMED = "Unnamed: 0"
# A last row with such a label is certain enough to be left out. Other totals are told by their
# numbers, and give only a warning.
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|totale):?")


@dataclass(frozen=True)
class Layout:
    """Where the table stands in the grid: its named columns, its row labels and its rows."""

    names: dict[int, str]
    labels: int | None
    body: Ints
    notes: list[str]
    faults: dict[str, str]


def find_table(grid: Grid, header_line: int | None, skip: list[int], na: Collection[str]) -> Layout:
    written, grid = grid, grid.replacing(na, "NA")  # A column's name may look like a mark.
    filled = grid.filled()
    is_blank = filled.sum(axis=1) == 0
    if absent := np.setdiff1d(skip, grid.lines).tolist():
        raise InputError(f"In {grid.path}, no row starts on line {absent[0]}.")
    rows = np.flatnonzero(~is_blank & ~np.isin(grid.lines, skip))
    if len(rows) == 0:
        raise InputError(f"In {grid.path}, the file is empty.")
    if header_line is not None and header_line not in grid.lines[rows]:
        raise InputError(f"In {grid.path}, line {header_line} has no names: no row starts there.")
    if header_line is None:
        at = _header_among_remarks(grid, filled, rows)
    else:
        at = int(np.searchsorted(grid.lines[rows], header_line))
    header, below = rows[at], rows[at + 1 :]
    remarks = list(takewhile(lambda row: _is_remark(grid, filled, row, header), below))
    below = below[len(remarks) :]
    extra = _more_headers(grid, below)
    if extra and header_line is None:
        _faults(grid, filled, header, below)  # Merged cells are the better explanation.
        raise InputError(_which_header(grid, [header, *extra]))
    body, notes = _without_footer(grid, filled, below[len(extra) :])
    if at:
        above = f"Skipped {count(at, 'line')} above the header (line {grid.lines[header]})."
        notes.insert(0, above)
    if skipped := sorted({*skip, *grid.lines[[*remarks, *extra]].tolist()}):
        notes.append(f"Skipped line{'s' * (len(skipped) > 1)} {listing(skipped)}.")
    if len(body) and (blank := int(is_blank[header : body[-1]].sum())):
        notes.append(f"Skipped {count(blank, 'blank row')}.")
    names, faults = _names(written, filled, header, body), _faults(grid, filled, header, body)
    if header_line is None:
        _check_header(grid, names, header, body)
    notes += _check_lengths(grid, filled, names, body)
    named = {j: name for j, name in enumerate(names) if name}
    unnamed = [j for j, name in enumerate(names) if not name and filled[body, j : j + 1].any()]
    leading = [j for j in unnamed if j < min(named)]
    labels = leading[0] if len(leading) == 1 else None
    if labels is not None:
        notes.append("The first column has no name, so it labels the rows and is not a predictor.")
    elif leading:
        given = {j: f"column_{j + 1}" for j in leading}
        notes.append(f"The first columns have no names, and are called {listing(given.values())}.")
        named = given | named
    if unnamed := unnamed[len(leading) :]:
        notes.append(f"Left out, having no name: column {listing(j + 1 for j in unnamed)}.")
        warn(notes[-1])
    return Layout(named, labels, body, notes, {named[j]: faults[j] for j in faults if j in named})


def _header_among_remarks(grid: Grid, filled: Bools, rows: Ints) -> int:
    """Pass over lines that start with #, unless one has the names that the other lines lack."""
    is_hashed = matches(grid.column(rows, 0), "^#")
    if is_hashed.all():
        return _header_position(grid, filled, rows)
    plain = np.flatnonzero(~is_hashed)
    at = int(plain[_header_position(grid, filled, rows[plain])])
    below, cells = rows[at + 1 :][:50], grid.row(rows[at])
    widths = filled[rows[:at]].sum(axis=1) - _has_loose_hash(grid, rows[:at])
    rivals = np.flatnonzero(is_hashed[:at] & (widths == filled[rows[at:][:50]].any(axis=0).sum()))
    if len(rivals) == 0 or _heads_numbers(grid, rows[at], below):
        return at
    columns = grid.columns(below, range(len(cells))).items()
    recurs = any(column.index(cells[j]).as_py() >= 0 for j, column in columns)
    return at if _is_words(cells) and not recurs else int(rivals[-1])


def _has_loose_hash(grid: Grid, rows: Ints) -> Bools:
    """Return the rows such as NumPy's `# x y`, where splitting at spaces makes a cell of the #."""
    return matches(grid.column(rows, 0), "^#$") & (grid.sep == " ")


def _header_position(grid: Grid, filled: Bools, rows: Ints) -> int:
    """Return the first row about as wide as the data, unless the next is more like a header."""
    widths = filled[rows].sum(axis=1)
    typical = np.quantile(widths[:1000], 0.75, method="higher")
    # A header may leave the cells above the row labels empty. One cell on the right may be a title.
    start = filled[rows].argmax(axis=1)
    indent = (start - start[widths >= typical].min()).clip(0, np.where(widths > 1, np.inf, 1))
    is_wide = (2 * widths > typical) | (widths + indent == typical)
    # Split at spaces, a title may be wider than the table.
    longest = np.quantile(grid.lengths[rows[:1000]], 0.75, method="higher")
    wide = np.flatnonzero(is_wide & (widths <= longest) if grid.sep == " " else is_wide)
    at, widths = int(wide[0]), widths - filled[rows, 0]
    for after in wide[1:30]:
        is_apart = rows[after] > rows[at] + 1 and widths[after] == widths[at]
        is_apart = is_apart and not filled[rows[after] - 1].any()
        if not _heads_numbers(grid, rows[after], rows[after + 1 :][:50]):
            break
        if widths[after] > widths[at] or is_apart:
            at = int(after)
    return at


def _is_remark(grid: Grid, filled: Bools, row: int, header: int) -> bool:
    """Return whether a line starts with # and is no row of data, as `#1,5,2` may be."""
    first = str(grid.row(row)[0])
    if not first.startswith("#") or is_missing_mark(first):
        return False
    length = grid.lengths[header]
    is_ragged = grid.lengths[row] < length or filled[row, length:].any()
    is_alone = filled[row].sum() == 1 < filled[header].sum()
    return bool(is_ragged or is_alone or first.startswith("# "))


def _heads_numbers(grid: Grid, row: int, below: Ints) -> bool:
    """Return whether a row is all words, and stands above a column of numbers."""
    cells = grid.row(row)
    columns = grid.columns(below, range(len(cells))).values() if _is_words(cells) else []
    return any(Spelling.of(column).is_mostly_numbers() for column in columns)


def _is_words(cells: pa.Array) -> bool:
    return bool(Spelling.of(cells.drop_null()).words().all())


def _more_headers(grid: Grid, body: Ints) -> list[int]:
    """Return the first rows of the body, if they are questions, codes or units and not data."""
    rows = list(takewhile(lambda row: _has_no_numbers(grid.row(row)), body[:5]))
    below = body[len(rows) :][:200]
    if len(below) < len(rows):
        return []
    return list(takewhile(lambda row: _is_heading(grid, row, below), rows))


def _has_no_numbers(cells: pa.Array) -> bool:
    spelling = Spelling.of(cells)
    return bool((spelling.words() | spelling.missing).all())


def _is_heading(grid: Grid, row: int, below: Ints) -> bool:
    """Return whether a row has words above numbers, and none that occurs again in its column.

    One word above numbers may be a typo, so it counts only beside another, or beside a word that
    is foreign to a column of levels.
    """
    cells = grid.row(row)
    words = np.flatnonzero(Spelling.of(cells).words())
    above_numbers = above_levels = 0
    for j, column in Spelling.of_each(grid.columns(below, words)).items():
        if column.cells.index(cells[j]).as_py() >= 0:
            return False
        if column.is_mostly_numbers():
            above_numbers += not re.fullmatch(r"\W*\d\S*|[^\w%]+", str(cells[j]))
        else:
            above_levels += 2 * len(column.cells.unique()) <= (~column.missing).sum() + 1
    return above_numbers > 1 or (above_numbers == 1 and above_levels > 0)


def _which_header(grid: Grid, rows: list[int]) -> str:
    lines, shown = grid.lines[rows].tolist(), []
    for row, line in zip(rows, lines, strict=True):
        cells = (cell[:30] for cell in grid.row(row).drop_null().to_pylist())
        shown.append(f"line {line} has {listing(cells, most=3)}")
    header = option(f"read_table(header={lines[0]})", f"--header {lines[0]}")
    return (
        f"In {grid.path}, more than one line could name the columns: {'; '.join(shown)}. Choose "
        f"one, as with {header}, and the others are skipped."
    )


def _without_footer(grid: Grid, filled: Bools, body: Ints) -> tuple[Ints, list[str]]:
    """Drop footnotes: a few words under the table, set apart by a blank line or by being short."""
    if len(body) < 2:
        return body, []
    width = filled[body[:50]].sum(axis=1).max()
    first = grid.column(body, int(filled[body].any(axis=0).argmax()))
    under_numbers = Spelling.of(first).is_mostly_numbers()
    end = len(body)
    for i in range(len(body) - 1, max(len(body) - 20, 0), -1):
        row = body[i]
        if _TOTAL.fullmatch(str(first[i])) and first.index(first[i]).as_py() == i:
            warn(f"Left out line {grid.lines[row]}, {str(first[i])!r}, as a row of totals.")
            end = i
        elif 2 * filled[row].sum() > width or not first[i].is_valid or not _is_words(grid.row(row)):
            break
        elif under_numbers or not filled[row - 1].any() or (grid.sep and grid.lengths[row] < width):
            end = i
    if end == len(body):
        return body, []
    skipped = count(len(body) - end, "line")
    return body[:end], [f"Skipped {skipped} under the table, from {str(first[end])[:40]!r} on."]


def _names(grid: Grid, filled: Bools, header: int, body: Ints) -> list[str]:
    names = [re.sub(r"\s", " ", name or "") for name in grid.row(header).to_pylist()]
    if _has_loose_hash(grid, np.array([header]))[0] and (grid.lengths[body] < len(names)).all():
        return names[1:]
    if len(names) > 1 and names[0] == UNNAMED and any(names[1:]):
        names[0] = ""
    one_longer = len(body) > 0 and (grid.lengths[body] == len(names) + 1).all()
    if one_longer and len(names) > 1 and filled[body, len(names)].any():
        # R's write.table leaves the cell above the row labels out altogether.
        first = grid.column(body, 0).to_pylist()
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
    below, line = grid.columns(body, words), grid.lines[header]
    may_be_split = grid.sep == "," and len(given) == 2 and header > 0
    semicolon = option("read_table(sep=';')", "--sep ';'")
    advice = f" For one column with decimal commas, give {semicolon}." if may_be_split else ""
    if all(column.index(cells[j]).as_py() >= 0 for j, column in below.items()):
        raise InputError(
            f"In {grid.path}, line {line} holds data ({listing(given, most=3)}), where the names "
            "of the columns should be. Add a header row, or give the line of the names with "
            f"{option('read_table(header=)', '--header')}.{advice}"
        )


def _check_lengths(grid: Grid, filled: Bools, names: list[str], body: Ints) -> list[str]:
    """Refuse a row with too many cells, which are in the wrong columns. Warn of too few."""
    if len(long := body[filled[body, len(names) :].any(axis=1)]):
        raise InputError(
            f"In {grid.path}, line {grid.lines[long[0]]} has {grid.lengths[long[0]]} cells and the "
            f"header has {len(names)}. Put quotation marks around values that hold {grid.sep!r}, "
            f"or name the separator with {option('read_table(sep=)', '--sep')}."
        )
    last = max(j for j, name in enumerate(names) if name)
    if len(short := body[grid.lengths[body] <= last]) == 0:
        return []
    lines = listing(grid.lines[short].tolist())
    note = f"Fewer cells than the header on line {lines}: the last columns count as missing there."
    warn(note)
    return [note]


def _faults(grid: Grid, filled: Bools, header: int, body: Ints) -> dict[int, str]:
    """Return each column's first hole. One in the header hides a name, and is refused at once."""
    rows = set(body.tolist()) if grid.holes else set()
    faults: dict[int, str] = {}
    for row, column, cause in grid.holes:
        if row == header and filled[body, column].any():
            raise InputError(f"In {grid.path}, {cause}")
        if row in rows:
            faults.setdefault(column, f"In {grid.path}, {cause}")
    return faults
