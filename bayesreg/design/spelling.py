"""Numbers as people spell them: decimal points and commas, thousands, marks for a missing value."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arrays import Bools, Floats

# Compared in lower case. In a column of text only an empty cell is missing: NA may be a region.
MISSING_MARKS = frozenset(
    {"", "?", ".", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "n.a.", "<na>"}
    | {"nan", "null", "none", "missing", "#n/a", "\\n"}
)
_SPACES = (
    "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE} '\N{RIGHT SINGLE QUOTATION MARK}"
)


def _pattern(point: str, group: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    )
    number = rf"(({grouped}|\d+)([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?"
    return rf"(?i)^[-+\x{{2212}}]?({number}|inf|infinity)$"


_GROUP = {".": ",", ",": "."}
_NUMBER = {point: _pattern(point, group) for point, group in _GROUP.items()}


@dataclass(frozen=True)
class Spelling:
    """Which cells of a column are missing, and which are numbers under each decimal mark."""

    cells: pa.Array
    missing: Bools
    fits: dict[str, Bools]

    @classmethod
    def of(cls, cells: pa.Array) -> "Spelling":
        """`cells` are trimmed strings, null where empty."""
        marked = pc.is_in(pc.utf8_lower(cells), pa.array(sorted(MISSING_MARKS), cells.type))
        fits = {mark: _mask(pc.match_substring_regex(cells, _NUMBER[mark])) for mark in _NUMBER}
        return cls(cells, _mask(pc.or_(marked, cells.is_null())), fits)

    def is_numbers(self, decimal: str) -> bool:
        return bool((self.fits[decimal] | self.missing).all())

    def is_mostly_numbers(self) -> bool:
        return 2 * (self.fits["."] | self.fits[","]).sum() > (~self.missing).sum()

    def votes(self, decimal: str) -> int:
        """How many cells are numbers only under this decimal mark."""
        return int((self.fits[decimal] & ~self.fits[_GROUP[decimal]]).sum())

    def holds(self, mark: str) -> Bools:
        return _mask(pc.match_substring(self.cells, mark)) & ~self.missing

    def numbers(self, decimal: str) -> Floats:
        """The values, NaN wherever a cell is not a number."""
        text = pc.if_else(pa.array(self.fits[decimal]), self.cells, None)
        text = pc.replace_substring_regex(text, f"[{_GROUP[decimal]}{_SPACES}]", "")
        text = pc.replace_substring(pc.replace_substring(text, decimal, "."), "\N{MINUS SIGN}", "-")
        return pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)


def as_cells(values: Iterable[str | None]) -> pa.Array:
    """Strings without the space around them, null where nothing is left."""
    cells = pa.array(values, pa.large_string(), from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def is_missing_mark(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in MISSING_MARKS


def _mask(flags: pa.Array) -> Bools:
    return np.asarray(flags.fill_null(False))
