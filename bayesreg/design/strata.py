"""Each row's stratum, which has a label and no coefficient."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.design import levels
from bayesreg.design.vectors import beside
from bayesreg.errors import InputError
from bayesreg.tables.columns import label, settle
from bayesreg.tables.numerals import as_labels, oddly_spelt
from bayesreg.tables.table import Table


class StrataColumns(tuple[str, ...]):
    """Several columns whose cells are the strata. A plain tuple would be a label for each row."""


def columns_named(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given if isinstance(given, StrataColumns) else ()


def labels(table: Table, given: Any, known: Sequence[str] | None = None) -> pd.Series:
    """Return each row's, from columns' names, an array or one label. It may be missing.

    New rows are to be found among the `known` strata.
    """
    if names := columns_named(given):
        columns = table.select(list(names))
    else:
        columns = beside(table, [given] * len(table) if np.isscalar(given) else given, "strata")
    every = columns.columns
    spelt = as_labels(columns, every if known else oddly_spelt(columns, every))
    frame = settle(spelt, every).frame
    if frame.shape[1] == 1:
        return frame.iloc[:, 0]
    cells = [cell for text in known or () if len(cell := text.split(", ")) == len(every)]
    parts = []
    for j, (name, values) in enumerate(frame.items()):
        seen, distinct = pd.factorize(values, use_na_sentinel=False)
        own = list({cell[j] for cell in cells})
        at = levels.positions(distinct.tolist(), own, name in table.verbatim)
        found = [label(x) if i < 0 else own[i] for x, i in zip(distinct.tolist(), at, strict=True)]
        parts.append(np.array(found, dtype=object)[seen])
    joint = pd.Series(map(", ".join, zip(*parts, strict=True)), frame.index, dtype=object)
    return joint.where(frame.notna().all(axis="columns"))


def codes(table: Table, given: Any, known: Sequence[str] | None = None) -> Floats:
    """Return each row's position among the strata, by default the table's own, or NaN."""
    values = labels(table, given, known)
    at = levels.codes("strata", values, known or levels.levels_of(values), table)
    return np.where(at < 0, np.nan, at)


def joined(given: Any, names: Sequence[str]) -> Any:
    """Return the strata of the formula's `strata()` terms, if it has any, or else those given."""
    if names and given is not None:
        raise InputError("The formula has strata(), and strata are given beside it. Keep one.")
    return given if not names else names[0] if len(names) == 1 else StrataColumns(names)
