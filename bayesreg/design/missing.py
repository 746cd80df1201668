"""What becomes of rows with a missing or infinite value."""

from collections.abc import Mapping
from typing import NoReturn

import numpy as np

from bayesreg.arrays import Bools
from bayesreg.errors import InputError, listing, option, warn
from bayesreg.tables.table import Table, count


def complete_rows(
    gaps: Mapping[str, Bools], table: Table, missing: str
) -> tuple[Bools | slice, list[str]]:
    """The rows to keep and a note on the others, or under `missing="raise"` an error."""
    check_policy(missing)
    if len(table) == 0:
        raise InputError("The data have no rows.")
    if not gaps:
        return slice(None), []
    if empty := [name for name, mask in gaps.items() if mask.all()]:
        raise InputError(
            f"Every value of {listing(empty)} is missing. Leave it out with "
            f"{option('exclude=', '--exclude')}."
        )
    if missing == "raise":
        refuse_gaps(gaps, table)
    lost = any_gap(gaps, len(table))
    if lost.all():
        raise InputError(
            f"No row is complete: {describe(gaps, table)}. Leave out the columns with most gaps "
            f"with {option('exclude=', '--exclude')}."
        )
    note = (
        f"Dropped {lost.sum():,} of {count(len(table), 'row')} with missing or infinite values: "
        f"{describe(gaps, table)}."
    )
    warn(note)
    return ~lost, [note]


def check_policy(missing: str) -> None:
    if missing not in ("raise", "drop"):
        raise InputError(f"missing must be 'raise' or 'drop', not {missing!r}.")


def refuse_gaps(gaps: Mapping[str, Bools], table: Table) -> NoReturn:
    drop = option('missing="drop"', "--drop-missing")
    raise InputError(
        f"Values are missing or infinite: {describe(gaps, table)}. Fill them in, or leave "
        f"those rows out with {drop}."
    )


def any_gap(gaps: Mapping[str, Bools], n: int) -> Bools:
    lost = np.zeros(n, dtype=bool)
    for mask in gaps.values():
        lost |= mask
    return lost


def describe(gaps: Mapping[str, Bools], table: Table, most: int = 4) -> str:
    """`'bmi' in rows 3 and 8; 'age' in row 5`, the column with most gaps first."""
    names = sorted(gaps, key=lambda name: -gaps[name].sum())
    shown = [f"{name!r} in {table.where(gaps[name])}" for name in names[:most]]
    if len(names) > most:
        shown.append(f"and {count(len(names) - most, 'more column')}")
    return "; ".join(shown)
