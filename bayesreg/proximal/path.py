"""Solve at one lam or along many, and choose the lams."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import SparseColumns
from bayesreg.proximal.null import NullModel
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.solver import Solver


def solve(problem: Problem, lam: float, start: Solution | None = None) -> Solution:
    """The minimiser at lam. A `start` near it saves time."""
    return Solver(problem, start).solve(float(lam))


def solve_path(
    problem: Problem, lams: ArrayLike | None = None, count: int = 100, ratio: float | None = None
) -> list[Solution]:
    """Return the minimiser at each lam, in the order given. They are found from the largest down.

    Without `lams` they are those of `default_lams`, from the same null model.
    """
    solver = Solver(problem)
    lams = _grid(problem, solver.null, count, ratio) if lams is None else lams
    values = np.asarray(lams, dtype=float).tolist()
    solutions = {lam: solver.solve(lam) for lam in sorted(set(values), reverse=True)}
    return [solutions[lam] for lam in values]


def lambda_max(problem: Problem) -> float:
    """Return the least lam at which the penalty of the minimiser is 0. It is inf for ridge."""
    return NullModel(problem).lam


def default_lams(problem: Problem, count: int = 100, ratio: float | None = None) -> Floats:
    """Return log-spaced values from lambda_max down to `ratio` times it.

    The ratio defaults to 1e-3, or to 1e-2 with no more rows than columns. Ridge has no
    lambda_max; its values span the eigenvalues of the Hessian, widened a hundredfold each way.
    """
    return _grid(problem, NullModel(problem), count, ratio)


def _grid(problem: Problem, null: NullModel, count: int, ratio: float | None) -> Floats:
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
