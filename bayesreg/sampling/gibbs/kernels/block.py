"""The evidence for a block of terms, and a joint draw of their coefficients, given the others.

Let B hold the block's k columns, each times its prior sd over sigma, and let `ratio` multiply
all of those variances. With m rows, a tall block (k <= m) factors I + ratio B'B. A wide one
factors I + ratio B B', after Bhattacharya, Chakraborty and Mallick (2016).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Floats, Ints
from bayesreg.sampling.gibbs.kernels import linear
from bayesreg.sampling.gibbs.kernels.compiled import inlined, kernel, normal
from bayesreg.sampling.gibbs.kernels.linear import add, assign, dot
from bayesreg.sampling.gibbs.kernels.state import System

_SUMMARY = np.dtype(
    [(name, np.int64) for name in ("count", "size")]
    + [(name, float) for name in ("rss", "penalty", "ratio", "log_det", "misfit")]
)
_PANEL = 256


class Block(NamedTuple):
    """Room for one block. The caller fills in `members` and `sd`, then calls `gather`."""

    members: Ints
    sd: Floats
    gram: Floats
    factor: Floats
    panel: Floats
    target: Floats  # B' residual if tall, and the residual without the block if wide
    whitened: Floats  # if tall, the current coefficients over `sd`
    solved: Floats
    ints: Ints
    # `misfit` is the least value of the residual sum of squares plus the prior's penalty.
    summary: Any


def empty_block(terms: int, rows: int) -> Block:
    size = min(terms, rows)
    return Block(
        members=np.empty(terms, np.int64),
        sd=np.empty(terms),
        gram=np.empty((size, size)),
        factor=np.empty((size, size)),
        panel=np.empty((_PANEL, size)),
        target=np.empty(size),
        whitened=np.empty(size),
        solved=np.empty(size),
        ints=np.empty(3, np.int32),
        summary=np.zeros(1, _SUMMARY)[0],
    )


@kernel
def gather(block: Block, system: System, w: Floats, count: int) -> None:
    """Evaluate the first `count` members at ratio 1, keeping all that other ratios can reuse."""
    columns, residual, summary = system.columns, system.residual, block.summary
    rows = len(residual)
    size, vectors = min(count, rows), max(count, rows) if count else 0
    summary.count, summary.size, summary.ratio = count, size, 0.0
    for i in range(size):
        for j in range(i + 1):
            block.gram[i, j] = 0.0
    for start in range(0, vectors, _PANEL):
        filled = min(_PANEL, vectors - start)
        _fill_panel(block.panel, columns, block.members, block.sd, count, start, filled)
        linear.add_outer_products(block.gram, block.panel, size, filled, block.ints)
    if count > rows:
        assign(block.target, 1.0, residual, rows)
        for j in block.members[:count]:
            add(block.target, w[j], columns[j], rows)
    else:
        for i in range(count):
            j = block.members[i]
            block.target[i] = block.sd[i] * dot(columns[j], residual, rows)
            block.whitened[i] = w[j] / block.sd[i]
        summary.rss = dot(residual, residual, rows)
        summary.penalty = dot(block.whitened, block.whitened, count)
    evaluate(block, columns, 1.0)


@kernel
def _fill_panel(
    panel: Floats, columns: Floats, members: Ints, sd: Floats, count: int, start: int, filled: int
) -> None:
    """Some of the vectors whose outer products sum to the Gram matrix: B's rows or its columns."""
    rows = columns.shape[1]
    if count > rows:
        for i in range(filled):
            assign(panel[i], sd[start + i], columns[members[start + i]], rows)
        return
    for j in range(count):
        column, times = columns[members[j], start:], sd[j]
        for i in range(filled):
            panel[i, j] = times * column[i]


@kernel
def evaluate(block: Block, columns: Floats, ratio: float) -> None:
    """Set the summary's `log_det` and `misfit` at this ratio.

    A tall block works from the current coefficients, where the residual is small, so that a
    close fit loses no digits.
    """
    summary, solved, size = block.summary, block.solved, block.summary.size
    if ratio == summary.ratio:
        return
    summary.ratio, summary.log_det = ratio, 0.0
    if size and not _factor_gram(block.factor, block.gram, ratio, size, block.ints):
        _factor_by_rotations(block, columns, ratio)
    for i in range(size):
        summary.log_det += 2 * math.log(block.factor[i, i])
    if summary.count > size:
        assign(solved, 1.0, block.target, size)
        linear.solve_lower(block.factor, solved, size)
        summary.misfit = dot(solved, solved, size)
        return
    assign(solved, math.sqrt(ratio), block.target, size)
    add(solved, -1 / math.sqrt(ratio), block.whitened, size)
    linear.solve_lower(block.factor, solved, size)
    current = summary.rss + summary.penalty / ratio
    summary.misfit = max(current - dot(solved, solved, size), 1e-14 * current)


@kernel
def _factor_gram(factor: Floats, gram: Floats, ratio: float, size: int, ints: Ints) -> bool:
    """Cholesky, and whether every pivot kept seven digits. Near-copies of a column can undo it."""
    for i in range(size):
        assign(factor[i], ratio, gram[i], i + 1)
        factor[i, i] += 1
    accurate = linear.cholesky(factor, size, ints)
    for i in range(size):
        accurate &= factor[i, i] ** 2 > 1e-9 * ratio * gram[i, i]
    return accurate


@kernel
def _factor_by_rotations(block: Block, columns: Floats, ratio: float) -> None:
    """The same factor from B itself, which does not square its condition number."""
    count, size = block.summary.count, block.summary.size
    for i in range(size):
        for j in range(i + 1):
            block.factor[i, j] = i == j
    vectors = max(count, columns.shape[1])
    for start in range(0, vectors, _PANEL):
        filled = min(_PANEL, vectors - start)
        _fill_panel(block.panel, columns, block.members, block.sd, count, start, filled)
        for i in range(filled):
            assign(block.solved, math.sqrt(ratio), block.panel[i], size)
            linear.rotate_in(block.factor, block.solved, size)


@kernel
def draw(rng: Generator, block: Block, system: System, w: Floats, sigma: float) -> None:
    """Draw the members' coefficients at the ratio last evaluated."""
    count, rows = block.summary.count, len(system.residual)
    if count > rows:
        _draw_wide(rng, block, system, w, sigma)
        return
    for i in range(count):
        block.solved[i] += sigma * normal(rng)
    linear.solve_upper(block.factor, block.solved, count)
    for i in range(count):
        j, change = block.members[i], math.sqrt(block.summary.ratio) * block.sd[i] * block.solved[i]
        w[j] += change
        add(system.residual, -change, system.columns[j], rows)


@inlined
def _draw_wide(rng: Generator, block: Block, system: System, w: Floats, sigma: float) -> None:
    """Draw coefficients and errors from their prior, then move both to fit the data exactly."""
    count, ratio, rows = block.summary.count, block.summary.ratio, len(system.residual)
    columns, residual, errors, gap = system.columns, system.residual, block.target, block.solved
    assign(residual, 1.0, block.target, rows)
    for i in range(count):
        j = block.members[i]
        w[j] = math.sqrt(ratio) * block.sd[i] * sigma * normal(rng)
        add(residual, -w[j], columns[j], rows)
    largest = 0.0
    for i in range(rows):
        errors[i] = sigma * normal(rng)
        largest = max(largest, ratio * block.gram[i, i])
    # Large variances magnify rounding, which further passes remove.
    for _ in range(1 if largest < 1e6 else 3):
        assign(gap, 1.0, residual, rows)
        add(gap, -1.0, errors, rows)
        linear.solve_lower(block.factor, gap, rows)
        linear.solve_upper(block.factor, gap, rows)
        add(errors, 1.0, gap, rows)
        for i in range(count):
            j = block.members[i]
            change = ratio * block.sd[i] ** 2 * dot(columns[j], gap, rows)
            w[j] += change
            add(residual, -change, columns[j], rows)
