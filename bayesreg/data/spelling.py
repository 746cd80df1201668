"""Numbers as people spell them: decimal marks, thousands, currencies, marks for a missing value."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from string import ascii_uppercase

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg.arrays import Bools, Floats

# Compared in lower case. Among text they are levels, since NA may be a region, but the first set
# seldom is, and gives a warning.
UNLIKELY_LEVELS = frozenset({"?", ".", "na", "n/a", "n.a.", "<na>", "nan", "null", "#n/a", "\\n"})
MISSING_MARKS = UNLIKELY_LEVELS.union(
    {"", "..", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "none", "missing"}
)
# From here on, a float64 cannot tell neighbouring whole numbers apart.
LONG = 2**53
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
_AMOUNT = r"^[-+(]?(\p{Sc}\p{Z}*(-|[-(]?\d[\d.,]*)|\d[\d.,\p{Z}]*[-%)\p{Sc}])\)?$"


@dataclass(frozen=True)
class Spelling:
    """Which cells of a column are missing, and which are numbers under each decimal mark.

    `typed` has the numbers that were stored as numbers, and NaN elsewhere. Their `cells` are as
    Python prints them, and fit either mark.
    """

    cells: pa.Array
    missing: Bools
    fits: dict[str, Bools]
    typed: Floats

    @classmethod
    def of(cls, cells: pa.Array) -> "Spelling":
        """Return the spelling of trimmed strings, which are null where empty."""
        fits = {mark: matches(cells, _NUMBER[mark]) for mark in _NUMBER}
        missing = is_one_of(cells, MISSING_MARKS) | _mask(cells.is_null())
        return cls(cells, missing, fits, np.broadcast_to(np.nan, len(cells)))

    @classmethod
    def of_each(cls, columns: Mapping[int, pa.Array]) -> dict[int, "Spelling"]:
        """Spell columns of one length in one call, because each call compiles the patterns."""
        if not columns:
            return {}
        whole, spellings = cls.of(pa.concat_arrays(list(columns.values()))), {}
        for position, (j, cells) in enumerate(columns.items()):
            cut = slice(position * len(cells), (position + 1) * len(cells))
            fits = {mark: fit[cut] for mark, fit in whole.fits.items()}
            spellings[j] = cls(cells, whole.missing[cut], fits, whole.typed[cut])
        return spellings

    def with_typed(self, typed: Floats) -> "Spelling":
        fits = {mark: fit | ~np.isnan(typed) for mark, fit in self.fits.items()}
        return replace(self, fits=fits, typed=typed)

    @property
    def numeric(self) -> Bools:
        return self.fits["."] | self.fits[","]

    def words(self) -> Bools:
        """Return the cells that are neither missing, nor numbers, nor amounts such as $12 or 5%."""
        return ~(self.numeric | self.missing | matches(self.cells, _AMOUNT))

    def is_numbers(self, decimal: str) -> bool:
        return bool((self.fits[decimal] | self.missing).all())

    def is_mostly_numbers(self) -> bool:
        """Judge by cells, or by distinct values, as when most cells say "below limit"."""
        if 2 * self.numeric.sum() > (~self.missing).sum():
            return True
        words = self.words()
        amounts = ~(words | self.missing)
        if amounts.sum() > words.sum():
            return True
        distinct = [len(self.cells.filter(mask).unique()) for mask in (amounts, words)]
        return distinct[0] > 10 * max(distinct[1], 1)

    def votes(self, decimal: str) -> int:
        """Return how many cells are numbers only under this decimal mark."""
        return int((self.fits[decimal] & ~self.fits[_GROUP[decimal]]).sum())

    def holds(self, mark: str) -> Bools:
        return _mask(pc.match_substring(self.cells, mark)) & ~self.missing & np.isnan(self.typed)

    def digits(self, decimal: str) -> pa.Array:
        """Return the numbers with a decimal point and no separators, and null for other cells."""
        text = pc.if_else(pa.array(self.fits[decimal]), self.cells, None)
        text = pc.replace_substring_regex(text, f"[{_GROUP[decimal]}{_SPACES}]", "")
        text = pc.replace_substring(pc.replace_substring(text, decimal, "."), "\N{MINUS SIGN}", "-")
        return pc.if_else(pa.array(np.isnan(self.typed)), text, self.cells)

    def without_unit(self) -> "Spelling | None":
        """Return the bare numbers, if all have the same currency sign or all a percent sign."""
        if self.missing.all() or not (unit := _unit(str(self.cells[int(self.missing.argmin())]))):
            return None
        unit = rf"\p{{Z}}*\Q{unit}\E\p{{Z}}*"
        before, after = rf"^([-+(\x{{2212}}]?){unit}", rf"{unit}(\)?)$"
        if not (matches(self.cells, f"{before}|{after}") | self.missing).all():
            return None
        # Accountants write a negative amount in brackets, and 0 as a dash.
        cells = pc.replace_substring_regex(self.cells, r"^(\p{Sc}\p{Z}*-|-\p{Z}*\p{Sc})$", "0")
        for pattern, bare in (before, r"\1"), (after, r"\1"), (r"^\((.*)\)$", r"-\1"):
            cells = pc.replace_substring_regex(cells, pattern, bare)
        numbers = Spelling.of(cells)
        return numbers if numbers.numeric.any() and not numbers.words().any() else None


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

    def read(self, column: Spelling) -> pa.Array | None:
        """Return the column's `digits`, or None if it holds text or could be read in two ways."""
        if not column.numeric.any() or (self.doubted and column.holds(self.decimal).any()):
            return None
        has_groups = column.holds(_GROUP[self.decimal]).any()
        if column.is_numbers(self.decimal) and (self.grouped or not has_groups):
            return column.digits(self.decimal)
        has_points = column.is_numbers(".") and column.votes(".") and not column.holds(",").any()
        return column.digits(".") if has_points and not self.certain else None


@dataclass(frozen=True)
class Numerals:
    """The different ways in which a column's numbers are written, which are its labels if any.

    `twins` are those that share their number with another, as 1.1 and 1.10 do, in order of size.
    """

    cells: pa.Array
    twins: tuple[str, ...]

    @classmethod
    def of(cls, digits: pa.Array) -> "Numerals":
        numbers = parsed(cells := digits.unique().drop_null())
        ordered = np.sort(numbers)
        shared = ordered[1:][ordered[1:] == ordered[:-1]]
        twins = cells.filter(np.isin(numbers, shared)).to_pylist() if len(shared) else []
        return cls(cells, tuple(by_size(twins)))

    @property
    def clash(self) -> tuple[str, ...]:
        """The first two twins that differ by more than programs make 2 and 2.0 differ, if any."""
        pairs = pairwise(self.twins)
        return next(((a, b) for a, b in pairs if float(a) == float(b) and b != f"{a}.0"), ())


def by_size(numerals: Iterable[str]) -> list[str]:
    return sorted(numerals, key=lambda text: (float(text), len(text), text))


def parsed(digits: pa.Array) -> Floats:
    return pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)


def as_cells(values: Iterable[str | None]) -> pa.Array:
    """Return the strings without the space around them, and null where nothing is left."""
    cells = pa.array(values, pa.large_string(), from_pandas=True)
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    cells = pc.utf8_trim(cells, _BLANKS)
    return pc.if_else(pc.equal(cells, ""), None, cells)


def tidy(text: str) -> str:
    """Make text that looks the same be the same, so that one level does not become two."""
    text = text.replace("\N{NO-BREAK SPACE}", " ").replace("\N{BYTE ORDER MARK}", "")
    return unicodedata.normalize("NFC", text.replace("\0", ""))


def numbers_among(marks: Iterable[str]) -> list[float]:
    return pd.to_numeric(pd.Series(list(marks), dtype=object), errors="coerce").dropna().tolist()


def is_missing_mark(value: object) -> bool:
    return isinstance(value, str) and value.strip().lower() in MISSING_MARKS


def is_one_of(cells: pa.Array, marks: Iterable[str]) -> Bools:
    return _mask(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(marks), cells.type)))


def matches(cells: pa.Array, pattern: str) -> Bools:
    return _mask(pc.match_substring_regex(cells, pattern))


def _unit(cell: str) -> str:
    """Return the `%`, `$` or `US$` around a number, or nothing."""
    unit = cell.strip(f"0123456789.,+-()\N{MINUS SIGN}{_SPACES}")
    sign = unit.lstrip(ascii_uppercase)
    return unit if unit == "%" or (len(sign) == 1 and unicodedata.category(sign) == "Sc") else ""


def _mask(flags: pa.Array) -> Bools:
    return np.asarray(flags.fill_null(False))
