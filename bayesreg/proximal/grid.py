"""The lams of a default path."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import SparseColumns
from bayesreg.proximal.null import NullModel
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue


def default_grid(
    problem: Problem, null: NullModel, count: int = 100, ratio: float | None = None
) -> Floats:
    if null.lam == np.inf:
        low, high = _spectrum(problem, null)
        return np.geomspace(100 * high, low / 100, count)
    n, p = problem.X.shape
    return (null.lam or null.scale) * np.geomspace(1, ratio or (1e-3 if n > p else 1e-2), count)


def _spectrum(problem: Problem, null: NullModel) -> tuple[float, float]:
    """The least and the largest eigenvalue of the Hessian, leaving out those that are 0."""
    h = as_matrix(problem.loss.curvature(null.point.eta)).mean(axis=1)
    quadratic = Quadratic(problem.X, h, problem.intercept)
    if isinstance(problem.X, SparseColumns):
        high = largest_eigenvalue(quadratic.__matmul__, quadratic.diagonal.shape) or 1.0
        return high / 1000, high
    root = (problem.X - quadratic.means) * np.sqrt(h)[:, None]
    values = np.linalg.eigvalsh(root.T @ root if root.shape[0] > root.shape[1] else root @ root.T)
    values = values[values > 1e-13 * values.max(initial=0.0)]
    return (values[0], values[-1]) if len(values) else (1.0, 1.0)
