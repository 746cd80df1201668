"""From a text file to a grid of cells.

The csv module splits the rows. Unlike the readers of pandas and pyarrow, it takes rows of any
length and tells their lines, which finding the table and naming a fault both need.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle

from bayesreg.data.grid import Grid
from bayesreg.data.spelling import Spelling, as_cells, tidy
from bayesreg.data.table import OTHER_ENCODINGS, decoded_as
from bayesreg.data.typed import reading
from bayesreg.errors import InputError, option

LONGEST_CELL = 1_000_000
# chardet knows prose, and a table is mostly digits. Offered Korean, Japanese, Chinese or Cyrillic
# as well, it takes small Western files for those: a lone "Größe" becomes Korean.
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
DELIMITERS = [",", ";", "\t", "|"]
_SEPARATOR_NAMES = {"\\t": "\t", "tab": "\t", "space": " ", "\\s+": " "}
# Tidy text has no NUL, so one can mark a quoted cell, and two the end of the file.
_QUOTED, _END = "\0", "\0\0"
_REMARKS = re.compile(r"\A(?:[ \t]*+(?:#[^\r\n]*+)?[\r\n])*+")


def text_grid(path: Path, encoding: str | None, sep: str | None, header: int | None) -> Grid:
    text, used = _decode(path, encoding)
    is_plain = text.isascii() or used.lower().startswith("utf")
    text = _REMARKS.sub(_with_quotes_closed, text, count=1)
    sep = _SEPARATOR_NAMES.get(sep or "", sep) or _separator(text, header or 1)
    if len(sep) != 1 or sep in '"\r\n':
        raise InputError(f"The separator must be one character, such as ';' or 'tab', not {sep!r}.")
    # Quotation marks matter only where they may tell R's missing value from a level.
    has_marks = "NA" in text and '"' in text
    text = _single_spaced(text) if sep == " " else text
    if has_marks:  # One mark after each run of them, which leaves a doubled one whole.
        text = text.replace('"', f'"{_QUOTED}').replace(f'{_QUOTED}"', '"')
    records = _records(text, sep, path)
    blocks, lengths, lines = [pa.array([], pa.large_string())], [], []
    limit = csv.field_size_limit(LONGEST_CELL)
    try:
        # In blocks, because a Python string takes several times the room of its text.
        while block := list(islice(records, 5000)):
            blocks.append(pa.array([cell for _, row in block for cell in row], pa.large_string()))
            lengths += [len(row) for _, row in block]
            lines += [line for line, _ in block]
    finally:
        csv.field_size_limit(limit)
    cells, quoted = pa.concat_arrays(blocks), None
    del blocks
    if has_marks:
        cells, quoted = pc.replace_substring(cells, _QUOTED, ""), pc.match_substring(cells, _QUOTED)
    notes, guess = ([], None) if is_plain else ([decoded_as(used)], None if encoding else used)
    shape = np.array(lengths, int), np.array(lines, int)
    return Grid(path, as_cells(cells), *shape, notes, sep, guess, quoted)


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    import chardet

    with (
        reading(path, "text file"),
        get_handle(path.absolute(), "rb", compression="infer", is_text=False) as unpacked,
    ):
        raw = unpacked.handle.read()
    if not encoding:
        guess = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)
        encoding = guess["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. Save the table as CSV, .xlsx or .parquet.")
    try:
        return tidy(raw.decode(encoding)), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be decoded: {error}. Name its encoding with "
            f"{option('read_table(encoding=)', '--encoding')}, {OTHER_ENCODINGS}."
        ) from None


def _with_quotes_closed(remarks: re.Match[str]) -> str:
    """Return the opening lines with #, less any lone quotation mark, which would swallow rows."""
    lines = remarks[0].splitlines(keepends=True)
    return "".join(line.replace('"', "") if line.count('"') % 2 else line for line in lines)


def _without_remarks(text: str) -> str:
    """Return the lines that do not start with #, under the last that does if they have no names."""
    first = re.search(r"(?m)(?:^ *#(.*)\s*)?^(?! *#)(.*\S.*)", text)
    rest = re.sub(r"(?m)^ *#.*\n?", "", text)
    if first is None or rest.strip().count("\n") == 0:
        return text
    return rest if re.search(r"[^\W\deE]", first[2]) else f"{first[1] or ''}\n{rest}"


def _separator(text: str, first_line: int) -> str:
    import clevercsv

    start = "".join(islice(io.StringIO(text[:1_000_000], newline=None), first_line - 1, None))
    start = _without_remarks(start)
    # A long word, such as a DNA sequence, takes clevercsv a time quadratic in its length.
    start = re.sub(r'(?<![^\s,;|])([^\s,;|]{100})[^\s,;|"]+', r"\1", start)
    sample = "\n".join(line for line in start[:50_000].splitlines()[:100] if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS) if sample else None
    sep = getattr(dialect, "delimiter", "") or ","
    # clevercsv knows nothing of runs of blanks. They win where they bring out more numbers, but
    # tabs that give a table yield only if spaces part numbers too: "Ward 7" is a common cell.
    (even, digits), (spaced, more) = _split(sample, sep), _split(_single_spaced(sample), " ")
    has_lead = sep == "\t" and spaced >= even and re.search(r"\d +-?\d|\d  +\S", sample)
    return " " if spaced and more > digits and (has_lead or not even) else sep


def _split(sample: str, sep: str) -> tuple[int, int]:
    """Return how many rows of one length stand under a header, and how many digits make numbers."""
    rows = list(csv.reader(io.StringIO(sample), delimiter=sep, skipinitialspace=True)) or [[]]
    [(width, times)] = Counter(map(len, rows)).most_common(1)
    cells = Spelling.of(as_cells([cell for row in rows for cell in row]))
    by_row = np.split(cells.numeric, np.cumsum([len(row) for row in rows])[:-1])
    wide = [numeric for numeric in by_row if max(width - 1, 2) <= len(numeric) <= width]
    is_table = 2 * times > len(rows) and not all(numeric.any() for numeric in wide[:2])
    digits = pc.sum(pc.count_substring_regex(cells.cells.filter(cells.numeric), r"\d")).as_py()
    return times if is_table else 0, digits or 0


def _single_spaced(text: str) -> str:
    """Turn tabs outside quotation marks to spaces, of which the reader takes a run as one."""
    return re.sub(r'((?<!\S)"[^"]*(?:""[^"]*)*")|\t', lambda match: match[1] or " ", text)


def _records(text: str, sep: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the number of its first line."""
    lines = chain(io.StringIO(text, newline=None), [_END])
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    line = start = 1
    try:
        for row in reader:
            if row == [_END]:
                return
            yield line, row
            start, line = line, reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"A cell on line {line} of {path} is longer than the limit of {LONGEST_CELL:,} "
            "characters. Look for a quotation mark that is never closed."
        ) from None
    raise InputError(f"A quotation mark on line {start} of {path} is never closed.")
