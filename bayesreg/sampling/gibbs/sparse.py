"""A Gaussian regression on a large sparse X, which is never filled in."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csc_array, diags_array, hstack

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal import SparseColumns
from bayesreg.regression import Regression
from bayesreg.sampling.gibbs.kernels.columns import Sparse
from bayesreg.sampling.gibbs.kernels.state import System


def uncentred(regression: Regression) -> tuple[Regression, Floats]:
    """Return it as `Regression.dense` would, but with sparse columns that keep their means.

    Also return what its theta is multiplied by, to give the change in the intercept.
    """
    X, likelihood, first = regression.X, regression.likelihood, int(regression.intercept)
    assert isinstance(X, SparseColumns)
    roots = np.ones((X.shape[0], 1)) if (w := likelihood.multipliers) is None else np.sqrt(w)
    columns = [csc_array(np.ones((X.shape[0], first))), X.matrix @ diags_array(1 / X.scale)]
    matrix = csc_array(diags_array(roots[:, 0]) @ hstack(columns))
    likelihood = replace(likelihood, y=likelihood.y * roots, weights=None, precisions=None)
    blocks = tuple(replace(block, columns=block.columns + first) for block in regression.blocks)
    plain = SparseColumns(matrix, np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]))
    shift = np.append(np.zeros(first), first * X.center / X.scale)
    return replace(
        regression, X=plain, intercept=False, likelihood=likelihood, blocks=blocks
    ), shift


def sparse_system(regression: Regression, order: Ints, terms: int) -> System:
    assert isinstance(regression.X, SparseColumns)
    matrix, y = regression.X.matrix[:, order].sorted_indices(), regression.likelihood.y[:, 0]
    basis = np.linalg.qr(matrix[:, terms:].toarray())[0]
    loadings = np.ascontiguousarray(np.vstack([matrix.T @ basis, y @ basis]).T)
    squares = (matrix.power(2).sum(axis=0) - np.sum(loadings[:, :-1] ** 2, axis=0))[:terms].clip(0)
    response = np.append(y - basis @ loadings[:, -1], np.zeros(len(loadings)))
    arrays = matrix.data, matrix.indices.astype(np.uint32), matrix.indptr.astype(np.int64)
    columns = Sparse(*arrays, loadings, np.ascontiguousarray(basis.T))
    dof = float(regression.likelihood.n - len(loadings))
    return System(columns, loadings, squares, response, np.zeros(len(response)), dof)
