"""A frame with text for column names, and what messages need to point at its rows."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Ints
from bayesreg.data.spelling import Convention, Numerals
from bayesreg.errors import InputError, listing, option

OTHER_ENCODINGS = "such as cp949 (Korean), cp932 (Japanese), gbk (Chinese) or cp1251 (Cyrillic)"


class ColumnNames(list[str]):
    """The names of a table's columns, which are garbled if `encoding` was a wrong guess."""

    encoding: str | None = None


@dataclass(frozen=True, eq=False)
class Table:
    """`notes` says how a file was read, and `lines` where in it each row stands.

    `labelled` is false when the index only counts rows, because the source has no index.
    `convention` is how the file as a whole writes numbers, and `encoding` is set if it was a guess.
    `faults` and `caveats` map a column to the error or the warning that using it gives.

    `numerals` is None unless the source is a text file or a worksheet. It then has the spellings
    in each column of numbers. One with twins stays text until a model says what it is.
    Labels in the `verbatim` columns match a level only if they are spelt as it is.
    """

    frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    lines: Ints | None = None
    labelled: bool = True
    convention: Convention | None = None
    encoding: str | None = None
    faults: Mapping[str, str] = field(default_factory=dict)
    caveats: Mapping[str, str] = field(default_factory=dict)
    numerals: Mapping[str, Numerals] | None = None
    verbatim: Collection[str] = ()

    @property
    def columns(self) -> ColumnNames:
        names = ColumnNames(self.frame.columns.tolist())
        names.encoding = self.encoding
        return names

    def __len__(self) -> int:
        return len(self.frame)

    def take(self, rows: Bools | slice) -> "Table":
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, frame=self.frame.iloc[rows], lines=lines)

    def select(self, names: Iterable[str], what: str = "the data") -> "Table":
        """Return these columns, each of which must be readable and be there exactly once."""
        wanted, present = list(dict.fromkeys(names)), self.columns
        require(wanted, present, what)
        counts = Counter(present)
        if repeated := [name for name in wanted if counts[name] > 1]:
            raise InputError(
                f"More than one column of {what} is named {listing(repeated)}. Rename them."
            )
        if faulty := [name for name in wanted if name in self.faults]:
            raise InputError(self.faults[faulty[0]])
        return self if wanted == present else replace(self, frame=self.frame[wanted])

    def where(self, mask: Bools) -> str:
        """Name the rows under a mask: `rows 3 and 8 (lines 4 and 9 of the file)`."""
        positions = np.flatnonzero(mask)
        shown, s = positions[:5], "s" if len(positions) > 1 else ""
        labels = self.frame.index[shown]
        if self.lines is not None and not self.labelled:
            labels = labels + 1  # People count the rows of a file from one.
        text = f"row{s} {_first_of(labels.tolist(), len(positions))}"
        if self.lines is None:
            return text
        lines = _first_of(self.lines[shown].tolist(), len(positions))
        return f"{text} (line{s} {lines} of the file)"


def require(names: Iterable[str], present: list[str], what: str = "the data") -> None:
    """Refuse names that are not columns, and suggest what may have been meant."""
    known = set(present)
    if absent := [name for name in names if name not in known]:
        by_case = {name.casefold().strip(): name for name in present}
        close = get_close_matches(absent[0].casefold().strip(), by_case, n=1, cutoff=0.75)
        hint = f"Did you mean {by_case[close[0]]!r}? " if close else ""
        encoding = present.encoding if isinstance(present, ColumnNames) else None
        raise InputError(
            f"There is no column {listing(absent)} in {what}. {hint}"
            f"The columns are {listing(present, most=12) or 'none'}."
            + (f" {decoded_as(encoding)}" if encoding else "")
        )


def decoded_as(encoding: str) -> str:
    another = option("read_table(encoding=)", "--encoding")
    return f"Decoded as {encoding}; {another} chooses another, {OTHER_ENCODINGS}."


def _first_of(shown: list[object], total: int) -> str:
    if total == len(shown):
        return listing(shown)
    return f"{', '.join(listing([item]) for item in shown)} and {total - len(shown):,} more"


def count(n: int, noun: str) -> str:
    """Return `1 row` or `2,500 rows`."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def text_names(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.inferred_type == "string" and not frame.columns.hasnans:
        return frame
    return frame.set_axis([str(name) for name in frame.columns], axis="columns")
