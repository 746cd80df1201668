"""The cells of a text file or a worksheet, before anything is known about their meaning."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from bayesreg.arrays import Bools, Ints
from bayesreg.errors import InputError, listing, option
from bayesreg.tables.spelling import as_cells

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
DELIMITERS = [",", ";", "\t", "|"]
_UNPACK: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
# Read as a row of its own after the last line, unless a quotation mark was left open.
_END = "\0"

Record = tuple[int, Sequence[str]]


@dataclass(frozen=True)
class Grid:
    """Rows of uneven length: `cells` end to end, with each row's `lengths` and line number."""

    cells: pa.Array
    lengths: Ints
    lines: Ints
    notes: tuple[str, ...] = ()
    sep: str | None = None

    @classmethod
    def of(cls, records: Iterator[Record], notes: Iterable[str], sep: str | None = None) -> "Grid":
        blocks, lengths, lines = [as_cells([])], [], []
        # In blocks, because a Python string takes several times the room of its text.
        while block := list(islice(records, 5000)):
            blocks.append(as_cells([cell for _, row in block for cell in row]))
            lengths += [len(row) for _, row in block]
            lines += [line for line, _ in block]
        cells = pa.concat_arrays(blocks)
        return cls(cells, np.array(lengths, int), np.array(lines, int), tuple(notes), sep)

    def filled(self) -> Bools:
        """Rows by columns: which cells hold anything."""
        filled = np.arange(self.lengths.max(initial=0)) < self.lengths[:, None]
        filled[filled.copy()] = np.asarray(self.cells.is_valid())
        return filled

    def row(self, i: int) -> pa.Array:
        return self.cells.slice(self.lengths[:i].sum(), self.lengths[i])

    def columns(self, rows: Ints, columns: Iterable[int]) -> list[pa.Array]:
        lengths = self.lengths[rows]
        starts = np.cumsum(self.lengths)[rows] - lengths
        return [self.cells.take(pa.array(starts + j, mask=lengths <= j)) for j in columns]


def text_grid(path: Path, encoding: str | None, sep: str | None) -> Grid:
    text, encoding = _decode(path, encoding)
    is_plain = text.isascii() or encoding.lower().startswith("utf")
    another = option("read_table(encoding=)", "--encoding")
    notes = [] if is_plain else [f"Decoded as {encoding}; {another} chooses another."]
    sep = {"\\t": "\t", "tab": "\t"}.get(sep or "", sep) or _delimiter(text)
    if len(sep) != 1 or sep in '"\r\n':
        raise InputError(f"The separator must be one character, such as ';' or 'tab', not {sep!r}.")
    return Grid.of(_records(text, sep, path), notes, sep)


def sheet_grid(path: Path, sheet: str | int | None) -> Grid:
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter(
            "ignore", UserWarning
        )  # ModelInfo styles and other parts left unread.
        try:
            content = io.BytesIO(path.read_bytes())
            book = openpyxl.load_workbook(content, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError, ValueError) as error:
            raise InputError(f"{path} is not a readable xlsx workbook: {error}.") from None
        for page in book.worksheets:
            page.reset_dimensions()  # Some programs record a wrong size.
        names = [page.title for page in book.worksheets]
        shown = [page.title for page in book.worksheets if _looks_like_a_table(page)]
        name = _sheet_name(sheet, names, path) if sheet is not None else (shown or names)[0]
        rows = book[name].iter_rows(values_only=True)
        texts = (["" if cell is None else _tidy(str(cell)) for cell in row] for row in rows)
        others = sheet is None and len(names) > 1
        notes = [f"Read the sheet {name!r}, of {listing(names)}."] if others else []
        return Grid.of(enumerate(texts, start=1), notes)


def _looks_like_a_table(page: Any) -> bool:
    """A hidden sheet or a page of remarks is not the one that was meant."""
    rows = islice(page.iter_rows(values_only=True), 50)
    return page.sheet_state == "visible" and any(len(row) - row.count(None) > 1 for row in rows)


def _sheet_name(sheet: str | int, names: list[str], path: Path) -> str:
    if sheet in names:
        return str(sheet)
    if isinstance(sheet, int) and 0 <= sheet < len(names):
        return names[sheet]
    raise InputError(f"{path} has no sheet {sheet!r}. Its sheets are {listing(names, most=12)}.")


def _decode(path: Path, encoding: str | None) -> tuple[str, str]:
    import chardet

    raw = path.read_bytes()
    try:
        raw = _UNPACK.get(path.suffix.lower(), bytes)(raw)
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path} cannot be unpacked: {error}.") from None
    if encoding is None:
        found = chardet.detect(raw, max_bytes=len(raw) + 1, include_encodings=ENCODINGS)
        encoding = found["encoding"]
    if encoding is None:
        raise InputError(f"{path} is not text. Tables are read from CSV, TSV, .xlsx and .parquet.")
    try:
        return _tidy(raw.decode(encoding)), encoding
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} cannot be decoded: {error}. Name its encoding with "
            f"{option('read_table(encoding=)', '--encoding')}."
        ) from None


def _tidy(text: str) -> str:
    """Text that looks the same is the same, so that one level does not become two."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{BYTE ORDER MARK}", "")
    return unicodedata.normalize("NFC", text.replace("\0", ""))


def _delimiter(text: str) -> str:
    import clevercsv

    sample = "\n".join(line for line in text[:50_000].splitlines()[:100] if line.strip())
    dialect = clevercsv.Detector().detect(sample, delimiters=DELIMITERS) if sample else None
    return getattr(dialect, "delimiter", "") or ","


def _records(text: str, sep: str, path: Path) -> Iterator[Record]:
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
        start = line
    raise InputError(f"A quotation mark on line {start} of {path} is never closed.")
