"""Telling a file's first or last row for one of totals by its numbers, whatever its label."""

from collections.abc import Collection, Iterator

import numpy as np

from bayesreg.arrays import Bools, Floats
from bayesreg.data.columns import floats, is_numeric, label
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, option

# A printed total is that of the unrounded values.
_TOLERANCE = 0.005
# Among many columns of small counts, a few add up by chance.
_CHANCE = 0.05


def check_totals(
    source: Table, used: Table, responses: Collection[str] = (), kept: Bools | slice = slice(None)
) -> Iterator[str]:
    """Refuse a `kept` row that totals a response and another `used` column. Yield lesser doubts.

    Other columns may hold averages there. The fewer the rows, the more columns must agree.
    """
    if source.numerals is None or not len(source):
        return
    numeric = used.frame.loc[:, [is_numeric(dtype) for dtype in used.frame.dtypes]]
    X = floats(numeric)
    for row in sorted({0, len(X) - 1}.intersection(np.arange(len(X))[kept][[0, -1]])):
        names, filled = numeric.columns[_totalled(X, row)].tolist(), np.isfinite(X[row]).sum()
        if len(names) > max(1, _CHANCE * filled) and set(names).intersection(responses):
            finding, remedy = _describe(source, row, names)
            raise InputError(
                f"{finding} Leave this row of totals out with {remedy}. If it is an observation, "
                "move it between two other rows to keep it."
            )
        if names and len(names) >= (0.25 if len(X) > 10 else 0.5) * filled:
            finding, remedy = _describe(source, row, names)
            yield f"{finding} If it is a row of totals, leave it out with {remedy}."


def _totalled(X: Floats, row: int) -> list[int]:
    """Return the columns in which this row is the sum of the others, and the largest."""
    with np.errstate(all="ignore"):
        adds_up = np.abs(np.nansum(X, axis=0) / X[row] - 2) <= _TOLERANCE
    return [j for j in np.flatnonzero(adds_up).tolist() if _is_remarkable(np.abs(X[:, j]), row)]


def _is_remarkable(sizes: Floats, row: int) -> bool:
    """It is not among a few values, or in 1, 2, 4, ..., where each is nearly the sum before it."""
    positive = np.sort(sizes[sizes > 0])
    if len(positive) < 4 or np.count_nonzero(sizes >= sizes[row]) > 1:
        return False
    return not np.allclose(positive[1:] / positive[:-1], 2, rtol=0.1)


def _describe(table: Table, row: int, names: list[str]) -> tuple[str, str]:
    """Return what was found, and how to leave the row out."""
    cells = table.frame.iloc[[row]].astype(object).iloc[0].dropna().map(label).tolist()
    shown = listing([label(table.frame.index[row]), *cells] if table.labelled else cells, most=3)
    if table.lines is None:
        place = "The last row" if row else "The first row"
        remedy = "data.iloc[:-1]" if row else "data.iloc[1:]"
    else:
        place = f"Line {table.lines[row]} of the file"
        remedy = option(f"read_table(skip={table.lines[row]})", f"--skip {table.lines[row]}")
    return f"{place} ({shown}) is the sum of the other rows in {listing(names)}.", remedy
