"""The evidence for a subset of the terms, and a joint draw of their coefficients given the others.

Let B hold the subset's k columns, each times its prior sd over sigma. A `ratio` multiplies the
variances of the leading, `moving` members. With m rows, a tall subset (k <= m) factors I + B'B.
A wide one factors I + B B', after Bhattacharya, Chakraborty and Mallick (2016).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints, Record
from bayesreg.compiled import inlined, instead_of, kernel
from bayesreg.engines.gibbs.kernels import linear
from bayesreg.engines.gibbs.kernels.columns import (
    Sparse,
    add_column,
    column,
    column_dot,
    column_product,
    inner,
)
from bayesreg.engines.gibbs.kernels.linear import add, assign, dot, multiply
from bayesreg.engines.gibbs.kernels.state import System
from bayesreg.engines.gibbs.kernels.variates import normal

_SUMMARY = np.dtype(
    [(name, np.int64) for name in ("count", "moving", "size")]
    + [(name, float) for name in ("rss", "ratio", "log_det", "misfit")]
)
_PANEL = 256
# So few columns, with so few entries in all, are multiplied more quickly one by one than in panels.
_FEW, _CACHED = 64, 2**16
# The most sparse columns that are drawn together by a factorisation.
MOST_SPARSE = 400


class Subset(NamedTuple):
    """Room for one subset. The caller fills in `members` and `sd`, then calls `form_gram`."""

    members: Ints
    sd: Floats
    stretch: Floats  # of each member's sd, at the ratio last evaluated
    gram: Floats  # at ratio 1: B'B if tall, and the moving members' part of B B' if wide
    others: Floats  # if wide, the rest of B B'
    factor: Floats
    diagonal: Floats  # of the Gram matrix that was last factored
    panel: Floats
    target: Floats  # B' residual if tall, and the residual without the subset if wide
    whitened: Floats  # if tall, the current coefficients over `sd`
    solved: Floats
    by_term: Floats  # four vectors, for conjugate gradients
    ints: Ints
    # `misfit` is the least value of the residual sum of squares plus the prior's penalty.
    summary: Record


def empty_subset(terms: int, rows: int, sparse: bool = False) -> Subset:
    size = min(terms, rows, MOST_SPARSE if sparse else rows)
    shapes: dict[str, Any] = dict.fromkeys(("sd", "stretch"), (terms,))
    shapes |= dict.fromkeys(("diagonal", "target", "whitened", "solved"), (size,))
    squares = dict.fromkeys(("gram", "others", "factor"), (size, size))
    squares["panel"] = (1, rows) if sparse else (_PANEL, size)
    shapes["by_term"] = (4, terms * sparse)
    return Subset(
        members=np.empty(terms, np.int64),
        ints=np.empty(3, np.int32),
        summary=np.zeros(1, _SUMMARY)[0],
        **{name: np.zeros(shape) for name, shape in (shapes | squares).items()},
    )


@kernel
def form_gram(subset: Subset, system: System, w: Floats, count: int, moving: int) -> None:
    """Evaluate the first `count` members at ratio 1, keeping all that other ratios can reuse."""
    columns, residual, summary = system.columns, system.residual, subset.summary
    rows = len(residual)
    summary.count, summary.moving = count, moving
    summary.size, summary.ratio = min(count, rows), 0.0
    for i in range(count):
        subset.stretch[i] = 1.0
    _fill_gram(columns, subset)
    if count > rows:
        assign(subset.target, 1.0, residual, rows)
        for j in subset.members[:count]:
            add_column(columns, j, w[j], subset.target)
    else:
        for i in range(count):
            j = subset.members[i]
            subset.target[i] = subset.sd[i] * column_dot(columns, j, residual)
            subset.whitened[i] = w[j] / subset.sd[i]
        summary.rss = inner(columns, residual, residual)
    evaluate(subset, columns, 1.0)


def _fill_dense_gram(columns: Floats, subset: Subset) -> None:
    count, moving, rows = subset.summary.count, subset.summary.moving, columns.shape[1]
    if count <= min(rows, _FEW) and count * rows < _CACHED:
        for i in range(count):
            for j in range(i + 1):
                product = column_product(columns, subset.members[i], subset.members[j])
                subset.gram[i, j] = subset.sd[i] * subset.sd[j] * product
        return
    vectors = moving if count > rows else rows if count else 0
    _sum_outer_products(subset.gram, subset, columns, np.int64(0), vectors)
    if count > rows and moving < count:
        _sum_outer_products(subset.others, subset, columns, moving, count)


@instead_of(_fill_dense_gram, Sparse)
def _fill_gram(columns: Sparse, subset: Subset) -> None:
    """Sparse subsets are tall. Their panel is one vector, which is kept at zero."""
    members, sd, vector = subset.members, subset.sd, subset.panel[0]
    for i in range(subset.summary.count):
        add_column(columns, members[i], 1.0, vector)
        for j in range(i + 1):
            subset.gram[i, j] = sd[i] * sd[j] * column_dot(columns, members[j], vector)
        add_column(columns, members[i], -1.0, vector)


@kernel
def _sum_outer_products(
    gram: Floats, subset: Subset, columns: Floats, first: int, stop: int
) -> None:
    size = subset.summary.size
    for i in range(size):
        for j in range(i + 1):
            gram[i, j] = 0.0
    for start in range(first, stop, _PANEL):
        filled = min(_PANEL, stop - start)
        _fill_panel(subset, columns, start, filled)
        linear.add_outer_products(gram, subset.panel, size, filled, subset.ints)


@kernel
def _fill_panel(subset: Subset, columns: Floats, start: int, filled: int) -> None:
    """Copy some of the vectors whose outer products sum to the Gram matrix: B's rows or columns."""
    panel, members, rows = subset.panel, subset.members, columns.shape[1]
    if subset.summary.count > rows:
        for i in range(start, start + filled):
            assign(
                panel[i - start],
                subset.sd[i] * subset.stretch[i],
                column(columns, members[i])[0],
                rows,
            )
        return
    for j in range(subset.summary.count):
        values, times = column(columns, members[j])[0][start:], subset.sd[j] * subset.stretch[j]
        for i in range(filled):
            panel[i, j] = times * values[i]


@kernel
def evaluate(subset: Subset, columns: Floats, ratio: float) -> None:
    """Set the summary's `log_det` and `misfit` at this ratio.

    A tall subset works from the current coefficients, where the residual is small, so that a
    close fit loses no digits.
    """
    summary, solved, size = subset.summary, subset.solved, subset.summary.size
    if ratio == summary.ratio:
        return
    summary.ratio, summary.log_det, root = ratio, 0.0, math.sqrt(ratio)
    for i in range(summary.moving):
        subset.stretch[i] = root
    if size and not _factor_gram(subset):
        _refactor(columns, subset)
    for i in range(size):
        summary.log_det += 2 * math.log(subset.factor[i, i])
    if summary.count > size:
        assign(solved, 1.0, subset.target, size)
        linear.solve_lower(subset.factor, solved, size)
        summary.misfit = dot(solved, solved, size)
        return
    current = summary.rss
    for i in range(size):
        whitened = subset.whitened[i] / subset.stretch[i]
        solved[i] = subset.stretch[i] * subset.target[i] - whitened
        current += whitened**2
    linear.solve_lower(subset.factor, solved, size)
    summary.misfit = max(current - dot(solved, solved, size), 1e-14 * current)


@kernel
def _factor_gram(subset: Subset) -> bool:
    """Return whether Cholesky kept seven digits in each pivot. Near-copies can undo it."""
    summary, factor, size = subset.summary, subset.factor, subset.summary.size
    for i in range(size):
        if summary.count > size:
            assign(factor[i], summary.ratio, subset.gram[i], i + 1)
            if summary.moving < summary.count:
                add(factor[i], 1.0, subset.others[i], i + 1)
        else:
            multiply(factor[i], subset.stretch[i], subset.stretch, subset.gram[i], i + 1)
        subset.diagonal[i] = factor[i, i]
        factor[i, i] += 1
    accurate = linear.cholesky(factor, size, subset.ints)
    for i in range(size):
        accurate &= factor[i, i] ** 2 > 1e-9 * subset.diagonal[i]
    return accurate


def _factor_by_rotations(columns: Floats, subset: Subset) -> None:
    """Form the same factor from B itself, which does not square its condition number."""
    size = subset.summary.size
    for i in range(size):
        for j in range(i + 1):
            subset.factor[i, j] = i == j
    vectors = max(subset.summary.count, columns.shape[1])
    for start in range(0, vectors, _PANEL):
        filled = min(_PANEL, vectors - start)
        _fill_panel(subset, columns, start, filled)
        for i in range(filled):
            linear.rotate_in(subset.factor, subset.panel[i], size)


@instead_of(_factor_by_rotations, Sparse)
def _refactor(columns: Sparse, subset: Subset) -> None:
    """Sparse columns are not filled in for that, so their Cholesky factor stands."""


@kernel
def draw(rng: Generator, subset: Subset, system: System, w: Floats, sigma: float) -> None:
    """Draw the members' coefficients at the ratio last evaluated."""
    count, rows = subset.summary.count, len(system.residual)
    if count > rows:
        _draw_wide(rng, subset, system, w, sigma)
        return
    for i in range(count):
        subset.solved[i] += sigma * normal(rng)
    linear.solve_upper(subset.factor, subset.solved, count)
    for i in range(count):
        j, change = subset.members[i], subset.stretch[i] * subset.sd[i] * subset.solved[i]
        w[j] += change
        add_column(system.columns, j, -change, system.residual)


@inlined
def _draw_wide(rng: Generator, subset: Subset, system: System, w: Floats, sigma: float) -> None:
    """Draw coefficients and errors from their prior, then move both to fit the data exactly."""
    count, rows = subset.summary.count, len(system.residual)
    columns, residual, errors, gap = system.columns, system.residual, subset.target, subset.solved
    assign(residual, 1.0, subset.target, rows)
    for i in range(count):
        j = subset.members[i]
        w[j] = subset.stretch[i] * subset.sd[i] * sigma * normal(rng)
        add_column(columns, j, -w[j], residual)
    largest = 0.0
    for i in range(rows):
        errors[i] = sigma * normal(rng)
        largest = max(largest, subset.diagonal[i])
    # Large variances magnify rounding, which further passes remove.
    for _ in range(1 if largest < 1e6 else 3):
        assign(gap, 1.0, residual, rows)
        add(gap, -1.0, errors, rows)
        linear.solve_lower(subset.factor, gap, rows)
        linear.solve_upper(subset.factor, gap, rows)
        add(errors, 1.0, gap, rows)
        for i in range(count):
            j = subset.members[i]
            change = (subset.stretch[i] * subset.sd[i]) ** 2 * column_dot(columns, j, gap)
            w[j] += change
            add_column(columns, j, -change, residual)
