"""A file's numbers as labels, which keep their spelling: 007 is not 7, and 1.10 is not 1.1."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Self

import pandas as pd

from bayesreg.data.columns import are_long, floats, holds_twins, is_numeric, label, with_columns
from bayesreg.data.spelling import Numerals, by_size
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing

# A column with more spellings than this is taken for measurements, and a frame does not carry them.
_MOST_CARRIED = 100_000


class Carried(dict[str, Any]):
    """The numerals in the `attrs` of a frame from `read_table`.

    pandas copies those at each step, and writes them to Parquet. This is shared, and looks empty.
    """

    def __init__(self, numerals: Mapping[str, Numerals]) -> None:
        self.numerals = {
            k: v for k, v in numerals.items() if v.twins or len(v.cells) <= _MOST_CARRIED
        }

    def __deepcopy__(self, memo: object) -> Self:
        return self


def as_labels(table: Table, names: Iterable[str]) -> Table:
    """Give these columns of numbers the file's spelling, as categories in order of size."""
    changed = {}
    for name in set(names).intersection(table.numerals or ()):
        column, numerals = table.select([name]).frame[name], (table.numerals or {})[name]
        if is_numeric(column.dtype) and column.dtype.kind != "b" and not are_long(floats(column)):
            if numerals.twins:
                raise InputError(
                    f"read_table took {listing(numerals.twins[:2])} in column {name!r} for one "
                    "number. To keep them apart as labels, give the file's path as the data."
                )
            spelt = {float(text): text for text in numerals.cells.to_pylist()}
            column = column.map({x: spelt.get(x) or label(x) for x in column.dropna().unique()})
        elif not holds_twins(table, column):
            continue
        changed[name] = pd.Categorical(column, by_size(column.dropna().unique()), ordered=True)
    return with_columns(table, changed)


def twins_in(table: Table, name: str) -> tuple[str, ...]:
    """Return the spellings in a file's column of numbers that share their number with another."""
    return table.numerals[name].twins if table.numerals and name in table.numerals else ()


def clash_in(table: Table, name: str) -> tuple[str, ...]:
    return table.numerals[name].clash if table.numerals and name in table.numerals else ()


def oddly_spelt(table: Table, names: Collection[str]) -> list[str]:
    """Return those of the columns that have more to their spelling than a program gives numbers."""
    chosen = ((name, x) for name, x in (table.numerals or {}).items() if name in names)
    return [name for name, x in chosen if x.twins or not all(map(_is_plain, x.cells.to_pylist()))]


def _is_plain(numeral: str) -> bool:
    """Return whether it is the label of its number. A blank makes programs write 2 as 2.0."""
    return numeral.removesuffix(".0") == label(float(numeral))
