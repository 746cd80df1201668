"""The parts of a design matrix: runs of plain columns, and products of variables.

formulaic's materialiser builds each column as an object of its own. For a factor of 5,000 levels
that takes 0.9 s on each chunk of 200 new rows, against 0.01 s here. For the 4,950 pairs of 100
columns it takes 1.7 s, against 0.4 s.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise, product, starmap
from math import prod
from typing import TypeAlias

import numpy as np
from scipy import sparse

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.data.columns import floats, matrix_gaps
from bayesreg.data.table import Table, count
from bayesreg.formula.variables import Variable
from bayesreg.memory import check_memory

Matrix: TypeAlias = Floats | sparse.csc_array
Entries = tuple[Floats, Ints]

# A design is sparse from this many terms, if a row fills at most this share of them.
SPARSE_FROM_TERMS, SPARSE_SHARE = 1000, 0.1
_FIRST_COLUMN = np.zeros((1, 1), dtype=int)


@dataclass(frozen=True)
class Columns:
    """Numeric columns as they stand, each a term and a group of its own."""

    terms: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.terms)

    entries_per_row = width


@dataclass(frozen=True)
class Product:
    """Every product of one column from each variable. The first variable changes fastest."""

    group: str
    variables: tuple[Variable, ...]

    @cached_property
    def width(self) -> int:
        return prod([x.width for x in self.variables if x.suffixes is not None])

    @property
    def entries_per_row(self) -> int:
        return prod([x.entries_per_row for x in self.variables if x.suffixes is not None])

    @property
    def computes(self) -> bool:
        """Whether finite columns may give values that are not."""
        first, *others = self.variables
        return bool(others or first.levels or not isinstance(first.source, str))

    @cached_property
    def terms(self) -> tuple[str, ...]:
        slowest_first = [variable.terms for variable in reversed(self.variables)]
        return tuple(":".join(reversed(names)) for names in product(*slowest_first))


Part = Columns | Product


def assemble(parts: Sequence[Part], table: Table) -> Matrix:
    """Return the parts side by side, of shape (n, terms), in an array of its own."""
    n, p = len(table), sum(part.width for part in parts)
    filled = sum(part.entries_per_row for part in parts)
    is_sparse = p >= SPARSE_FROM_TERMS and filled <= SPARSE_SHARE * p
    check_size(n, p, 5 * filled if is_sparse else p)
    computed: dict[int, Entries] = {}
    entries = (_entries(part, table, computed) for part in parts)
    if is_sparse:
        blocks = [_sparse(*x, part.width) for x, part in zip(entries, parts, strict=True)]
        return sparse.hstack(blocks, format="csc")
    X = np.zeros((n, p), order="F")
    for (values, columns), (part, span) in zip(entries, spans(parts), strict=True):
        if values.shape[1] == part.width:
            X[:, span] = values
        else:
            X[np.arange(n)[:, None], span.start + columns] = values
    return X


def spans(parts: Sequence[Part]) -> Iterator[tuple[Part, slice]]:
    """Yield each part with its place among the terms."""
    ends = pairwise(accumulate((part.width for part in parts), initial=0))
    return zip(parts, starmap(slice, ends), strict=True)


def check_size(n: int, p: int, numbers_per_row: int) -> None:
    what = f"a design of {count(n, 'row')} and {count(p, 'term')}"
    size = 8 * n * numbers_per_row
    if numbers_per_row > 1:  # one column is no more than the table holds already
        check_memory(size, what, "the rows, the columns or the levels of factors")


def spread(X: Matrix, rows: Bools) -> Matrix:
    """Return a matrix with the rows of X under this mask, and zeros in the others."""
    return sparse.eye_array(len(rows), format="csc")[:, rows] @ X


def gaps_in(X: Matrix, names: Sequence[str]) -> dict[str, Bools]:
    """Return, for each column that has any, the rows that are not finite."""
    if isinstance(X, np.ndarray):
        return matrix_gaps(X, names)
    columns = np.searchsorted(X.indptr, np.flatnonzero(~np.isfinite(X.data)), side="right") - 1
    return {names[j]: ~np.isfinite(X[:, [j]].toarray()[:, 0]) for j in np.unique(columns)}


def _entries(part: Part, table: Table, computed: dict[int, Entries]) -> Entries:
    """Return a part as `Variable.entries` would. `computed` has those of the variables so far."""
    if isinstance(part, Columns):
        return floats(table.frame[list(part.terms)]), np.arange(part.width)[None]
    values, columns, stride = [], [_FIRST_COLUMN], 1
    for variable in part.variables:
        if (entries := computed.get(id(variable))) is None:
            entries = computed[id(variable)] = variable.entries(table)
        values.append(entries[0])
        if variable.suffixes is not None:
            columns.append(entries[1] * stride)
            stride *= variable.width
    with np.errstate(all="ignore"):
        return _row_wise_outer(np.multiply, values), _row_wise_outer(np.add, columns)


def _row_wise_outer(combine: np.ufunc, matrices: list[np.ndarray]) -> np.ndarray:
    def pair(fast: np.ndarray, slow: np.ndarray) -> np.ndarray:
        if slow.shape[1] == 1:
            return combine(slow, fast)
        cube = combine(slow[:, :, None], fast[:, None, :])
        return cube.reshape(len(cube), slow.shape[1] * fast.shape[1])

    return reduce(pair, matrices)


def _sparse(values: Floats, columns: Ints, width: int) -> sparse.csc_array:
    at = np.nonzero(values)
    where = at[0], np.broadcast_to(columns, values.shape)[at]
    return sparse.csc_array((values[at], where), (len(values), width))
