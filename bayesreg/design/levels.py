"""The levels of a factor, which are text, and where values stand among them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd

from bayesreg.arrays import Ints
from bayesreg.errors import InputError, listing
from bayesreg.tables.columns import label
from bayesreg.tables.spelling import is_missing_mark
from bayesreg.tables.table import Table


def levels_of(values: pd.Series) -> tuple[str, ...]:
    """Return the values that occur, in the order of their categories, or else sorted."""
    return tuple(
        dict.fromkeys(map(label, values.dropna().drop_duplicates().sort_values().tolist()))
    )


def codes(name: str, values: pd.Series, levels: Sequence[str], table: Table) -> Ints:
    """Return each row's position among the levels, shape (n,), and -1 where it is missing."""
    seen, index = pd.factorize(values)
    distinct = index.tolist()
    at = positions(distinct, levels)
    if unseen := [i for i, x in enumerate(distinct) if at[i] < 0 and not is_missing_mark(x)]:
        raise InputError(
            f"Factor {name!r} has {listing(label(distinct[i]) for i in unseen)} in "
            f"{table.where(np.isin(seen, unseen))}, and the model has no such level. "
            f"Its levels are {listing(levels, most=12)}."
        )
    return np.array([*at, -1])[seen]


def position(name: str, value: object, levels: Sequence[str]) -> int:
    """Return the position of a level that the user named."""
    if (at := positions([value], levels)[0]) < 0:
        raise InputError(
            f"{label(value)!r} is not a level of {name!r}. Its levels are {listing(levels, 12)}."
        )
    return at


def positions(values: Iterable[object], levels: Sequence[str]) -> list[int]:
    """Find values, or give -1. One file may have made them numbers or dates, and another text."""
    by_text = {level: i for i, level in enumerate(levels)}
    by_meaning: dict[object, list[str]] = defaultdict(list)

    def alike(value: object) -> int:
        for level in () if by_meaning else levels:
            by_meaning[_meaning(level)].append(level)
        matches = by_meaning[meaning := _meaning(label(value))]
        if isinstance(value, str):  # the text '2' is not the text '02'
            matches = [level for level in matches if level in (label(meaning), "True", "False")]
        return by_text[matches[0]] if len(matches) == 1 else -1

    return [by_text[text] if (text := label(x)) in by_text else alike(x) for x in values]


def _meaning(text: str) -> object:
    for read in (float, datetime.fromisoformat):
        with suppress(ValueError):
            return read({"true": "1", "false": "0"}.get(text.lower(), text))
    return text
