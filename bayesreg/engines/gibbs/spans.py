"""Builds the basis of `kernels/span.py`, for a working Gaussian with random effects."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.engines.gibbs.kernels.span import Span
from bayesreg.regression import Regression
from bayesreg.regression.random_block import RandomBlock

# With so many rows for each column, a working Gaussian is reduced.
TALL = 3


def span_of(dense: Regression, curvature: Floats) -> Span:
    """It is empty without random effects, for a sparse X or several etas, or with few rows."""
    (rows, p), blocks = dense.X.shape, sorted(dense.random, key=lambda block: -block.shape[0])
    is_dense = isinstance(dense.X, np.ndarray)
    if not (blocks and is_dense) or dense.shape[1] > 1 or rows < TALL * (p + blocks[0].size):
        empty = np.zeros((0, 0), np.uint32), np.zeros((0, 0, 0)), np.zeros((0, 0)), np.zeros(0)
        return Span(False, *empty)
    cells = np.unique([block.level for block in blocks], axis=1, return_inverse=True)[1].ravel()
    units = _orthonormal(cells, np.hstack([block.values for block in blocks]) * curvature**0.5)
    factors: list[tuple[Ints, Floats]] = [(cells, units := units[units.any(axis=1)])]
    if not (reduces := rows > TALL * (p + len(units) * (cells.max() + 1))):
        factors = [(x.level, _orthonormal(x.level, x.values * curvature**0.5)) for x in blocks]
    values = np.zeros((len(factors), max(len(units) for _, units in factors), rows))
    left = (np.asarray(dense.X) * curvature**0.5).T.copy()
    left /= np.linalg.norm(left, axis=1, keepdims=True).clip(1e-300)
    for (level, units), padded in zip(factors, values, strict=True):
        padded[: len(units)] = units
        for column in left:
            _remove(column, units, level)
    _, singular, basis = np.linalg.svd(left, full_matrices=False)
    levels = np.array([level for level, _ in factors], np.uint32)
    columns = np.ascontiguousarray(basis[singular > 1e-11])
    return Span(bool(reduces), levels, values, columns, np.zeros(levels.max() + 1))


def coordinates(span: Span, X: Floats) -> Floats:
    """Return the columns of X, which are in working rows, on the reduced ones."""
    sums = [[np.bincount(span.level[0], unit * x) for x in X.T] for unit in span.values[0]]
    return np.vstack([*map(np.transpose, sums), span.columns @ X])


def on_coordinates(span: Span, block: RandomBlock) -> RandomBlock:
    """Return a block on the reduced rows. It has no part in the rows of the `columns`."""
    level, size = np.zeros(len(span.sums), int), len(span.sums) * span.values.shape[1]
    level[span.level[0]], values = block.level, coordinates(span, block.values)
    values[size:] = 0
    return replace(block, level=np.resize(level, len(values)), values=values)


def _orthonormal(level: Ints, values: Floats) -> Floats:
    """Return a row for each column of the values, by Gram-Schmidt within each level."""
    units = values.T.copy()
    for j, unit in enumerate(units):
        before = np.bincount(level, unit**2)
        _remove(unit, units[:j], level)
        squares = np.bincount(level, unit**2)
        unit /= np.where(squares > 1e-20 * before, squares**0.5, np.inf)[level]
    return units


def _remove(x: Floats, units: Floats, level: Ints) -> None:
    for unit in [*units, *units]:  # a second pass takes off the rounding error of the first
        x -= unit * np.bincount(level, unit * x)[level]
