"""What the moves ask of the columns of X, which are the rows of an array or else `Sparse`."""

from typing import NamedTuple

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel, or_for_arrays
from bayesreg.engines.gibbs.kernels.linear import add, dot


class Sparse(NamedTuple):
    """Columns in CSC form, from which the flat ones are projected out without filling them in.

    A vector has its entries as they stand, and then its loadings on an orthonormal basis of the
    flat columns. The inner product of two projections is that of the entries less that of those.
    """

    values: Floats
    rows: Ints
    starts: Ints
    loadings: Floats  # of shape (flat columns, all columns)
    basis: Floats  # of shape (flat columns, rows)


@kernel
def _is_one_run(columns: Sparse, start: int, stop: int) -> bool:
    """A column of one class has its entries side by side, and is read as a dense one."""
    return stop > start + 8 and columns.rows[stop - 1] - columns.rows[start] == stop - 1 - start


def _dense_dot(columns: Floats, j: int, vector: Floats) -> float:
    return dot(columns[j], vector, len(vector))


@or_for_arrays(_dense_dot)
def column_dot(columns: Sparse, j: int, vector: Floats) -> float:
    total, first = 0.0, len(vector) - len(columns.loadings)
    start, stop = columns.starts[j], columns.starts[j + 1]
    if _is_one_run(columns, start, stop):
        total = dot(columns.values[start:], vector[columns.rows[start] :], stop - start)
        start = stop
    for i in range(start, stop):
        total += columns.values[i] * vector[columns.rows[i]]
    for a in range(len(columns.loadings)):
        total -= columns.loadings[a, j] * vector[first + a]
    return total


def _dense_add(columns: Floats, j: int, times: float, target: Floats) -> None:
    add(target, times, columns[j], len(target))


@or_for_arrays(_dense_add)
def add_column(columns: Sparse, j: int, times: float, target: Floats) -> None:
    first = len(target) - len(columns.loadings)
    start, stop = columns.starts[j], columns.starts[j + 1]
    if _is_one_run(columns, start, stop):
        add(target[columns.rows[start] :], times, columns.values[start:], stop - start)
        start = stop
    for i in range(start, stop):
        target[columns.rows[i]] += times * columns.values[i]
    for a in range(len(columns.loadings)):
        target[first + a] += times * columns.loadings[a, j]


def _dense_inner(columns: Floats, a: Floats, b: Floats) -> float:
    return dot(a, b, len(a))


@or_for_arrays(_dense_inner)
def inner(columns: Sparse, a: Floats, b: Floats) -> float:
    first = len(a) - len(columns.loadings)
    return dot(a, b, first) - dot(a[first:], b[first:], len(columns.loadings))


def _dense_product(columns: Floats, j: int, k: int) -> float:
    return dot(columns[j], columns[k], columns.shape[1])


@or_for_arrays(_dense_product)
def column_product(columns: Sparse, j: int, k: int) -> float:
    total, rows, i, other = 0.0, columns.rows, columns.starts[j], columns.starts[k]
    end, other_end = columns.starts[j + 1], columns.starts[k + 1]
    if _is_one_run(columns, i, end) and _is_one_run(columns, other, other_end):
        first, stop = max(rows[i], rows[other]), min(rows[end - 1], rows[other_end - 1]) + 1
        if first < stop:
            a, b = i + first - rows[i], other + first - rows[other]
            total = dot(columns.values[a:], columns.values[b:], stop - first)
        i = end
    while i < end and other < other_end:
        ours, theirs = rows[i], rows[other]
        if ours == theirs:
            total += columns.values[i] * columns.values[other]
        i, other = i + (ours <= theirs), other + (theirs <= ours)
    for a in range(len(columns.loadings)):
        total -= columns.loadings[a, j] * columns.loadings[a, k]
    return total


@kernel
def add_fit(target: Floats, times: float, columns: Floats, w: Floats, count: int) -> None:
    """target += times X w, over the first `count` columns."""
    for j in range(count):
        if w[j]:
            add_column(columns, j, times * w[j], target)
