"""An orthonormal basis for the columns of the terms and the random effects, in working rows.

Where the rows fall into few cells, a sweep is made on their coordinates in it. Otherwise it serves
to project the gradient. A row's true curvature may be far from its working one, as a zero's is in a
zero-inflated family, but within a level those errors mostly cancel.
"""

from typing import NamedTuple

from bayesreg.arrays import Floats, Ints
from bayesreg.compiled import kernel
from bayesreg.engines.gibbs.kernels.linear import add, dot


class Span(NamedTuple):
    """If it `reduces`, its one factor is the cells. Otherwise it is only nearly orthogonal."""

    reduces: bool
    level: Ints  # (factors, rows)
    values: Floats  # (factors, terms, rows), orthonormal within each level
    columns: Floats  # an orthonormal basis of what the factors leave of the terms
    sums: Floats  # room for a number for each level


@kernel
def _sum(level: Ints, values: Floats, x: Floats, sums: Floats) -> None:
    for at in range(len(sums)):
        sums[at] = 0.0
    for i in range(len(level)):
        sums[level[i]] += values[i] * x[i]


@kernel
def _spread(level: Ints, values: Floats, x: Floats, sums: Floats, sign: float) -> None:
    for i in range(len(level)):
        x[i] += sign * values[i] * sums[level[i]]


@kernel
def remove(span: Span, x: Floats) -> None:
    """Take its projection off x."""
    for f in range(len(span.level)):
        for j in range(span.values.shape[1]):
            _sum(span.level[f], span.values[f, j], x, span.sums)
            _spread(span.level[f], span.values[f, j], x, span.sums, -1.0)
    for j in range(len(span.columns)):
        add(x, -dot(span.columns[j], x, len(x)), span.columns[j], len(x))


@kernel
def reduce(span: Span, x: Floats, coordinates: Floats) -> None:
    """They are by term and then by cell, with those of the `columns` last."""
    cells, terms = len(span.sums), span.values.shape[1]
    for j in range(terms):
        _sum(span.level[0], span.values[0, j], x, coordinates[j * cells : (j + 1) * cells])
    for j in range(len(span.columns)):
        coordinates[terms * cells + j] = dot(span.columns[j], x, len(x))


@kernel
def expand(span: Span, coordinates: Floats, x: Floats) -> None:
    cells, terms = len(span.sums), span.values.shape[1]
    for i in range(len(x)):
        x[i] = 0.0
    for j in range(terms):
        _spread(span.level[0], span.values[0, j], x, coordinates[j * cells :], 1.0)
    for j in range(len(span.columns)):
        add(x, coordinates[terms * cells + j], span.columns[j], len(x))
