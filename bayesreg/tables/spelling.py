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
_BLANKS = (
    " \t\r\n\f\v\x1a\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
    "\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{BYTE ORDER MARK}"
)


def _pattern(point: str, group: str) -> str:
    grouped = (
        rf"[1-9]\d{{0,2}}([{group}{_SPACES}]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}}"
    )
    number = rf"(({grouped}|\d+)([{point}]\d*)?|[{point}]\d+)(e[-+]?\d+)?"
    return rf"(?i)^[-+\x{{2212}}]?({number}|inf|infinity)$"


_GROUP = {".": ",", ",": "."}
_NUMBER = {point: _pattern(point, group) for point, group in _GROUP.items()}
_AMOUNT = r"^[-+(]?(\p{Sc}[\s\p{Z}]?-?\d[\d.,]*|\d[\d.,\p{Z}]*[-%)\p{Sc}])\)?$"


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

    @classmethod
    def of_each(cls, columns: list[pa.Array]) -> list["Spelling"]:
        """For columns of one length. In one call, because each call compiles the patterns."""
        if not columns:
            return []
        whole, n = cls.of(pa.concat_arrays(columns)), len(columns[0])
        cuts = [slice(j * n, (j + 1) * n) for j in range(len(columns))]
        return [
            cls(cells, whole.missing[cut], {mark: fit[cut] for mark, fit in whole.fits.items()})
            for cells, cut in zip(columns, cuts, strict=True)
        ]

    @property
    def numeric(self) -> Bools:
        return self.fits["."] | self.fits[","]

    def is_numbers(self, decimal: str) -> bool:
        return bool((self.fits[decimal] | self.missing).all())

    def is_mostly_numbers(self) -> bool:
        """By cells, or by distinct values, as when most cells say "below limit".

        Amounts such as $12, 5% or (3.50) count here, so that they are never taken for levels.
        """
        if 2 * self.numeric.sum() > (~self.missing).sum():
            return True
        amounts = self.numeric | _mask(pc.match_substring_regex(self.cells, _AMOUNT))
        words = ~(amounts | self.missing)
        if amounts.sum() > words.sum():
            return True
        distinct = [len(self.cells.filter(mask).unique()) for mask in (amounts, words)]
        return distinct[0] > 10 * max(distinct[1], 1)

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


@dataclass(frozen=True)
class Convention:
    """How a file writes numbers. 1,234 alone settles nothing, so other cells must.

    `grouped` says that some number shows separators of thousands beyond doubt, as 1,234.5 does.
    `certain` says that the user named the decimal mark, and `doubted` that nothing supports it.
    """

    decimal: str
    grouped: bool
    certain: bool = False
    doubted: bool = False

    @classmethod
    def of(cls, columns: Iterable[Spelling], commas_likely: bool = False) -> "Convention":
        numeric = [column for column in columns if column.is_mostly_numbers()]
        votes = {mark: sum(column.votes(mark) for column in numeric) for mark in ".,"}
        decimal = max(".,", key=votes.__getitem__)
        group = _GROUP[decimal]
        grouped = any((c.fits[decimal] & ~c.fits[group] & c.holds(group)).any() for c in numeric)
        return cls(decimal, grouped, doubted=commas_likely and not votes[decimal])

    def read(self, column: Spelling) -> Floats | None:
        """The column's numbers. None if it holds text, or could be read in two ways."""
        if not column.numeric.any() or (self.doubted and column.holds(self.decimal).any()):
            return None
        has_groups = column.holds(_GROUP[self.decimal]).any()
        if column.is_numbers(self.decimal) and (self.grouped or not has_groups):
            return column.numbers(self.decimal)
        has_points = column.is_numbers(".") and column.votes(".") and not column.holds(",").any()
        return column.numbers(".") if has_points and not self.certain else None


def as_cells(values: Iterable[str | None]) -> pa.Array:
    """Strings without the space around them, null where nothing is left."""
    cells = pa.array(values, pa.large_string(), from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = pc.utf8_trim(cells, _BLANKS)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def is_missing_mark(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in MISSING_MARKS


def _mask(flags: pa.Array) -> Bools:
    return np.asarray(flags.fill_null(False))
