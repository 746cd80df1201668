"""The columns that are no terms: weights, offset, exposure, trials, strata and clusters."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.data.columns import label, with_types
from bayesreg.data.numerals import as_labels, oddly_spelt
from bayesreg.data.table import Table
from bayesreg.errors import InputError
from bayesreg.formula import levels
from bayesreg.formula.vectors import beside, vector


class StrataColumns(tuple[str, ...]):
    """Several columns whose cells are the strata. A plain tuple would be a label for each row."""


def columns_named(given: Any) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else given if isinstance(given, StrataColumns) else ()


def strata_labels(table: Table, given: Any, known: Sequence[str] | None = None) -> pd.Series:
    """Return each row's, from columns' names, an array or one label. It may be missing.

    New rows are to be found among the `known` strata.
    """
    if names := columns_named(given):
        columns = table.select(list(names))
    else:
        columns = beside(table, [given] * len(table) if np.isscalar(given) else given, "strata")
    every = columns.columns
    spelt = as_labels(columns, every if known else oddly_spelt(columns, every))
    frame = with_types(spelt, every).frame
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


def strata_codes(table: Table, given: Any, known: Sequence[str] | None = None) -> Floats:
    """Return each row's position among the strata, by default the table's own, or NaN."""
    values = strata_labels(table, given, known)
    at = levels.codes("strata", values, known or levels.levels_of(values), table)
    return np.where(at < 0, np.nan, at)


def cluster_codes(table: Table, given: Any) -> Floats:
    """Return a number for each row's label, or NaN."""
    if not isinstance(given, str) and (np.ndim(given) != 1 or len(given) != len(table)):
        raise InputError(
            "cluster takes one column's name, or a label for each row. For nested clusters, give "
            "the largest."
        )
    codes = pd.factorize(strata_labels(table, given))[0]
    return np.where(codes < 0, np.nan, codes)


def joined_strata(given: Any, names: Sequence[str]) -> Any:
    """Return the strata of the formula's `strata()` terms, if it has any, or else those given."""
    if names and given is not None:
        raise InputError("The formula has strata(), and strata are given beside it. Keep one.")
    return given if not names else names[0] if len(names) == 1 else StrataColumns(names)


# How each is read from a table, given a column's name, an array or one value.
ROLES: dict[str, Callable[[Table, Any], Floats]] = {
    **{role: partial(vector, name=role) for role in ("weights", "offset", "exposure", "trials")},
    "strata": strata_codes,
    "cluster": cluster_codes,
}
