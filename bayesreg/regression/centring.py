"""Columns that are the same whatever the origin of a number, or the baseline of a factor.

A product gives way to its residual on the terms of lower order, which a change of origin does not
move. A factor gains a column for its baseline, so that each level is like any other. The new
columns are X times a `basis`, and so their coefficients c mean w = basis c.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bayesreg.arrays import Floats, Ints
from bayesreg.formula.hierarchy import with_lower_terms
from bayesreg.formula.parts import Product
from bayesreg.priors import Block
from bayesreg.priors.curvature import Curvature
from bayesreg.proximal.columns import combined, square_sums
from bayesreg.regression.regression import Regression

# A combination of unit columns that is shorter than this is rounding error.
NEGLIGIBLE = 1e-11


class Centred(NamedTuple):
    """There is a new column in the place of each of X's, and then those of the baselines."""

    basis: Any  # sparse, of shape (columns of X, new columns)
    source: Ints  # for each new column, one of X's from the same part of the formula
    sd: Floats  # of each new column, and 0 if it is negligible


def centred(regression: Regression, block: Block) -> Centred:
    """Return them for one block, standardised if it is. Other blocks' columns stay as they are."""
    size, shares = regression.X.shape[1], regression.row_shares
    before = np.sqrt(square_sums(regression.X, shares, np.zeros(size)))
    column, of_block = np.full((2, len(regression.recipe.terms)), -1)
    for other in (b for b in regression.blocks if not isinstance(b.prior, Curvature)):
        column[other.positions] = np.where(before[other.columns], other.columns, -1)
    of_block[block.positions] = block.columns
    factors, signs = regression.by_column("factors"), regression.by_column("signs")
    source = list(range(size))
    entries: list[Any] = [(np.ones(size), np.arange(size), np.arange(size))]

    def add(matrix: Floats, to: Ints, at: Ints) -> None:
        i, j = np.nonzero(matrix)
        entries.append((matrix[i, j], to[i], at[j]))

    for product, terms, lower in with_lower_terms(regression.recipe):
        present, parents = of_block[terms] >= 0, column[lower][column[lower] >= 0]
        own = of_block[terms][present]
        if not len(own):
            continue
        slopes = np.zeros((0, len(own)))
        if len(parents):
            A, B = (regression.columns(x) * shares[:, None] ** 0.5 for x in (parents, own))
            slopes = np.linalg.lstsq(A / before[parents], B, NEGLIGIBLE)[0] / before[parents, None]
            add(-slopes, parents, own)
        if not signs[own].any() and np.ptp(factors[own]) == 0:
            baselines = _baselines(product)[present] * regression.units.scale[terms][present, None]
            at = len(source) + np.arange(baselines.shape[1])
            add(np.vstack([baselines, -slopes @ baselines]), np.append(own, parents), at)
            source += [own[0]] * len(at)
    values, rows, places = map(np.concatenate, zip(*entries, strict=True))
    basis = sparse.csc_array((values, (rows, places)), (size, len(source)))
    if basis.nnz == size:
        return Centred(basis, np.arange(size), before)
    after = np.sqrt(square_sums(combined(regression.X, basis), shares, np.zeros(len(source))))
    after = np.where(after > NEGLIGIBLE * (abs(basis).T @ before), after, 0.0)
    stretch = np.divide(1, after, np.ones(len(after)), where=(after > 0) & block.standardized)
    stretch[np.delete(np.arange(size), block.columns)] = 1.0
    kept = np.flatnonzero((after > 0) | (np.arange(len(after)) < size))
    basis = sparse.csc_array(basis @ sparse.diags_array(stretch))[:, kept]
    return Centred(basis, np.array(source)[kept], (after * stretch)[kept])


def _baselines(product: Product) -> Floats:
    """Return the cells that a baseline leaves out, as combinations of the product's columns.

    Once they are centred, the levels' columns add up to 0. With two levels, each is minus the other
    and nothing is left out.
    """
    has_baseline = [x.baseline is not None and x.width > 1 for x in product.variables]
    if not any(has_baseline):
        return np.zeros((product.width, 0))
    levels = [
        sparse.hstack([sparse.eye_array(x.width), -np.ones((x.width, int(more)))])
        for x, more in zip(product.variables, has_baseline, strict=True)
    ]
    cells = sparse.csc_array(reduce(sparse.kron, reversed(levels)))
    return cells[:, abs(cells).sum(axis=0) > 1].toarray()
