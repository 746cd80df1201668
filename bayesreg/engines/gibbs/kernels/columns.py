"""What the moves ask of the columns of X: the rows of an array, or `Sparse` or `Lazy` ones."""

from typing import NamedTuple

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import instead_of, kernel
from bayesreg.engines.gibbs.kernels.linear import add, dot, multiply


class Sparse(NamedTuple):
    """Columns in CSC form, from which the flat ones are projected out without filling them in.

    A vector has its entries as they stand, and then its loadings on an orthonormal basis of the
    flat columns. The inner product of two projections is that of the entries less that of those.
    """

    values: Floats
    rows: Ints
    starts: Ints
    loadings: Floats  # of shape (flat columns, all columns)
    basis: Floats  # a vector for each flat column, whose own loadings are 0
    original: Floats  # the values without the precisions that a sweep draws


class Lazy(NamedTuple):
    """Dense columns that are reweighted when they are read, for sweeps that read few of them.

    A column's entries in `squares` and `loadings` hold only once it has been read.
    """

    original: Floats
    roots: Floats  # of the rows' precisions
    basis: Floats  # of the flat columns
    squares: Floats
    loadings: Floats
    recent: Floats  # the last two columns to be read
    held: Ints  # which those are, and the place of the later
    shape: tuple[int, int]


@kernel
def project(vector: Floats, basis: Floats, count: int, loadings: Floats, j: int) -> None:
    """Take the first `count` of an orthonormal basis out of column j."""
    for a in range(count):
        loadings[a, j] = dot(basis[a], vector, len(vector))
        add(vector, -loadings[a, j], basis[a], len(vector))


def _stored(columns: Floats, j: int) -> tuple[Floats]:
    return (columns[j],)


@instead_of(_stored, Lazy)
def column(columns: Lazy, j: int) -> tuple[Floats]:
    """Return it in a tuple, since a kernel may return no bare view."""
    held = columns.held
    if held[held[2]] != j:
        held[2] = 1 - held[2]
    vector = columns.recent[held[2]]
    if held[held[2]] != j:
        held[held[2]] = j
        multiply(vector, 1.0, columns.roots, columns.original[j], len(vector))
        project(vector, columns.basis, len(columns.loadings), columns.loadings, j)
        columns.squares[j] = dot(vector, vector, len(vector))
    return (vector,)


@kernel
def _is_one_run(columns: Sparse, start: int, stop: int) -> bool:
    """A column of one class has its entries side by side, and is read as a dense one."""
    return stop > start + 8 and columns.rows[stop - 1] - columns.rows[start] == stop - 1 - start


def _dense_dot(columns: Floats, j: int, vector: Floats) -> float:
    return dot(column(columns, j)[0], vector, len(vector))


@instead_of(_dense_dot, Sparse)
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
    add(target, times, column(columns, j)[0], len(target))


@instead_of(_dense_add, Sparse)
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


@instead_of(_dense_inner, Sparse)
def inner(columns: Sparse, a: Floats, b: Floats) -> float:
    first = len(a) - len(columns.loadings)
    return dot(a, b, first) - dot(a[first:], b[first:], len(columns.loadings))


def _dense_product(columns: Floats, j: int, k: int) -> float:
    return dot(column(columns, j)[0], column(columns, k)[0], columns.shape[1])


@instead_of(_dense_product, Sparse)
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


def _add_dense_fit(
    columns: Floats, original: Floats, times: float, w: Floats, target: Floats
) -> None:
    add_fit(target, times, original, w, len(w))


@instead_of(_add_dense_fit, Sparse)
def add_predictor(
    columns: Sparse, original: Floats, times: float, w: Floats, target: Floats
) -> None:
    """target += times X w, for the `original` X, which is neither reweighted nor projected."""
    for j in range(len(w)):
        for i in range(columns.starts[j], columns.starts[j + 1] if w[j] else 0):
            target[columns.rows[i]] += times * w[j] * columns.original[i]


@kernel
def add_fit(target: Floats, times: float, columns: Floats, w: Floats, count: int) -> None:
    """target += times X w, over the first `count` columns."""
    for j in range(count):
        if w[j]:
            add_column(columns, j, times * w[j], target)
