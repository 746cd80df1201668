"""The parts of a design matrix: runs of plain columns, and products of variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats, Ints
from bayesreg.design.expressions import Expression
from bayesreg.errors import InputError, listing
from bayesreg.tables.columns import floats, label
from bayesreg.tables.spelling import is_missing_mark
from bayesreg.tables.table import Table

# Where a variable's values come from: a column's name, which is never evaluated, or an expression.
Source = str | Expression


def columns_of(source: Source) -> tuple[str, ...]:
    return (source,) if isinstance(source, str) else source.columns


def values_of(source: Source, frame: pd.DataFrame) -> Any:
    return frame[source] if isinstance(source, str) else source.evaluate(frame)


@dataclass(frozen=True)
class Numeric:
    """One column of numbers, or with `suffixes` several, as a spline gives."""

    name: str
    source: Source
    suffixes: tuple[str, ...] | None = None

    @property
    def terms(self) -> list[str]:
        if self.suffixes is None:
            return [self.name]
        return [f"{self.name}[{suffix}]" for suffix in self.suffixes]

    def matrix(self, table: Table) -> Floats:
        values = values_of(self.source, table.frame)
        numbers = floats(values) if isinstance(values, pd.Series) else np.asarray(values, float)
        return numbers.reshape(len(table), len(self.terms))


@dataclass(frozen=True)
class Factor:
    """Levels as indicators of all but the `baseline`, or as the rows of a matrix of `contrasts`."""

    name: str
    source: Source
    levels: tuple[str, ...]
    suffixes: tuple[str, ...]
    baseline: str | None = None
    contrasts: tuple[tuple[float, ...], ...] | None = None

    @property
    def terms(self) -> list[str]:
        return [f"{self.name}[{suffix}]" for suffix in self.suffixes]

    def matrix(self, table: Table) -> Floats:
        codes = self.codes(table)
        if self.contrasts is not None:
            matrix = np.array(self.contrasts, dtype=np.float64)[codes]
        else:
            shown = [i for i, level in enumerate(self.levels) if level != self.baseline]
            matrix = (codes[:, None] == np.array(shown, dtype=int)).astype(np.float64)
        matrix[codes < 0] = np.nan
        return matrix

    def codes(self, table: Table) -> Ints:
        """Each row's position among the levels, and -1 where it is missing."""
        seen, values = pd.factorize(pd.Series(values_of(self.source, table.frame)))
        positions = {level: i for i, level in enumerate(self.levels)}
        found = [position_of(value, positions) for value in values]
        unseen = [i for i, at in enumerate(found) if at is None and not is_missing_mark(values[i])]
        if unseen:
            raise InputError(
                f"Factor {self.name!r} has {listing(label(values[i]) for i in unseen)} in "
                f"{table.where(np.isin(seen, unseen))}, and the model has no such level. "
                f"Its levels are {listing(self.levels, most=12)}."
            )
        return np.array([*(-1 if at is None else at for at in found), -1])[seen]


@dataclass(frozen=True)
class Columns:
    """Numeric columns as they stand, each a term and a group of its own."""

    terms: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.terms)

    def matrix(self, table: Table) -> Floats:
        return floats(table.frame[list(self.terms)])


@dataclass(frozen=True)
class Product:
    """Every product of one column from each variable. The first variable changes fastest."""

    group: str
    variables: tuple[Numeric | Factor, ...]

    @property
    def width(self) -> int:
        return prod(len(variable.terms) for variable in self.variables)

    @property
    def terms(self) -> tuple[str, ...]:
        slowest_first = [variable.terms for variable in reversed(self.variables)]
        return tuple(":".join(reversed(names)) for names in product(*slowest_first))

    def matrix(self, table: Table) -> Floats:
        with np.errstate(all="ignore"):
            return reduce(_row_products, (variable.matrix(table) for variable in self.variables))


Part = Columns | Product


def assemble(parts: Sequence[Part], table: Table) -> Floats:
    """The parts side by side, in an array of its own."""
    X = np.empty((len(table), sum(part.width for part in parts)), order="F")
    start = 0
    for part in parts:
        X[:, start : start + part.width] = part.matrix(table)
        start += part.width
    return X


def position_of(value: object, positions: dict[str, int]) -> int | None:
    """Find a value among levels, even if one file made it a number and another left it text."""
    if (text := label(value)) in positions:
        return positions[text]
    meaning = _meaning(text)
    matches = [
        at
        for level, at in positions.items()
        if meaning is not None
        and _meaning(level) == meaning
        and (not isinstance(value, str) or level in (label(meaning), "True", "False"))
    ]
    return matches[0] if len(matches) == 1 else None


def _meaning(text: str) -> float | None:
    try:
        return float({"true": "1", "false": "0"}.get(text.lower(), text))
    except ValueError:
        return None


def _row_products(fast: Floats, slow: Floats) -> Floats:
    return (slow[:, :, None] * fast[:, None, :]).reshape(len(fast), slow.shape[1] * fast.shape[1])
