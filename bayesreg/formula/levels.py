"""The levels of a factor, which are text, and where values stand among them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_integer

from bayesreg.arrays import Ints
from bayesreg.data.columns import label
from bayesreg.data.spelling import LONG, is_missing_mark
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing

_TRUTHS = {"true": "1", "false": "0"}


def levels_of(values: pd.Series) -> tuple[str, ...]:
    """Return the values that occur, in the order of their categories, or else sorted."""
    distinct = values.dropna().drop_duplicates().sort_values().tolist()
    return tuple(dict.fromkeys(map(label, distinct)))


def codes(name: str, values: pd.Series, levels: Sequence[str], table: Table) -> Ints:
    """Return each row's position among the levels, shape (n,), and -1 where it is missing."""
    seen, index = pd.factorize(values)
    distinct = index.tolist()
    at = positions(distinct, levels, values.name in table.verbatim)
    if unseen := [i for i, x in enumerate(distinct) if at[i] < 0 and not is_missing_mark(x)]:
        raise InputError(
            f"Factor {name!r} has {listing(label(distinct[i]) for i in unseen)} in "
            f"{table.where(np.isin(seen, unseen))}, and the model has no such level. "
            f"Its levels are {listing(levels, most=12)}."
        )
    return np.array([*at, -1])[seen]


def position(name: str, value: object, levels: Sequence[str]) -> int:
    """Return the position of a level that the user named. A command line names 02 as '2'."""
    at = positions([value], levels)[0]
    if at < 0 and isinstance(value, str) and value.isdecimal():
        at = positions([int(value)], levels)[0]
    if at < 0:
        raise InputError(
            f"{label(value)!r} is not a level of {name!r}. Its levels are {listing(levels, 12)}."
        )
    return at


def positions(values: Iterable[object], levels: Sequence[str], verbatim: bool = False) -> list[int]:
    """Find values, or give -1. One file may have made them numbers or dates, and another text.

    If the levels are `verbatim`, the text '1.10' is not the level '1.1'.
    """
    by_text = {level: i for i, level in enumerate(levels)}
    by_meaning = cache(lambda: _grouped(levels, _meaning))
    are_rounded = cache(lambda: all(label(key) in by_text for key in by_meaning()))

    def find(value: object) -> int:
        text, is_real = label(value), isinstance(value, float | np.floating)
        is_whole = is_integer(value) and abs(int(text)) < LONG
        if text in by_text and not (is_real or is_whole):
            return by_text[text]
        matches = by_meaning().get(meaning := _meaning(text), [])
        if is_real:  # A level may have every digit of a float32, and its label has not.
            matches = by_meaning().get(value, matches)
        if is_real or is_whole:
            matches = [x for x in matches if x.lower() not in _TRUTHS] or matches
            if len(matches) > 1:
                raise InputError(
                    f"The number {text} could be the level {listing(matches)}. Give it as text, "
                    "in the level's own spelling."
                )
        elif isinstance(meaning, float) and abs(meaning) >= LONG:
            # A long id is no other id, unless the fit had them as floats.
            matches = matches if are_rounded() and not verbatim else []
        elif verbatim and isinstance(value, str) and _is_numeral(text):
            matches = [x for x in matches if x.removesuffix(".0") == text.removesuffix(".0")]
        elif isinstance(value, str):  # the text '2' is not the text '02'
            matches = [x for x in matches if x in (label(meaning), "True", "False")]
        return by_text[matches[0]] if len(matches) == 1 else -1

    return list(map(find, values))


def twins(levels: Iterable[str]) -> list[str]:
    """Return the levels that spell the same number as another, as 1.1 and 1.10 do."""
    numerals = _grouped(filter(_is_numeral, levels), _meaning)
    return [x for key, group in numerals.items() if group[1:] and abs(key) < LONG for x in group]


def _grouped(levels: Iterable[str], key: Callable[[str], object]) -> dict[Any, list[str]]:
    groups = defaultdict(list)
    for level in levels:
        groups[key(level)].append(level)
    return groups


def _is_numeral(text: str) -> bool:
    return text.lower() not in _TRUTHS and isinstance(_meaning(text), float)


def _meaning(text: str) -> object:
    for read in (float, datetime.fromisoformat):
        with suppress(ValueError):
            return read(_TRUTHS.get(text.lower(), text))
    return text


def near_duplicates(levels: Iterable[str]) -> list[str]:
    """Return the levels that differ from another only in case, spacing, width or punctuation."""
    groups = _grouped(levels, _plain).values()
    return [level for group in groups if len(group) > 1 for level in group]


def _plain(level: str) -> str:
    text = unicodedata.normalize("NFKC", level).strip().rstrip(".,;:\N{IDEOGRAPHIC FULL STOP}")
    text = re.sub(r"^(-?\d+)\.0$", r"\1", text)
    text = " ".join(re.sub(r"(?<=[^\W\d])[-_](?=[^\W\d])", " ", text).split())
    # In a short code, such as the genotypes AA and Aa, case carries meaning.
    return text.casefold() if len(text) > 2 else text
