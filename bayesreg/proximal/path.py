"""Solve at one lam or along many, and choose the lams."""

from collections.abc import Callable
from itertools import takewhile

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import square_sums
from bayesreg.proximal.newton import Point
from bayesreg.proximal.null import NullModel, default_grid
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.solver import LocalSolver, Solver


def solve(problem: Problem, lam: float, start: Solution | None = None) -> Solution:
    """The minimiser at lam. A `start` near it saves time, and picks among local minima."""
    if problem.penalty.convex:
        return Solver(problem, start).solve(float(lam))
    if start is None:
        return LocalSolver(problem).solve(float(lam))
    return LocalSolver(problem).descend(Point.at(problem, start.w, start.intercept), float(lam))


def solve_path(
    problem: Problem,
    lams: ArrayLike | None = None,
    count: int = 100,
    ratio: float | None = None,
    keep: Callable[[Solution], bool] | None = None,
) -> list[Solution]:
    """Return the minimiser at each lam, in the order given. They are found from the largest down.

    Without `lams` they are those of `default_lams`, from the same null model. The path ends before
    the first solution that it may not `keep`.
    """
    solver = Solver(problem) if problem.penalty.convex else LocalSolver(problem)
    lams = default_grid(problem, solver.null, count, ratio) if lams is None else lams
    values = np.asarray(lams, dtype=float).tolist()
    falling = takewhile(keep or bool, map(solver.solve, sorted(set(values), reverse=True)))
    solutions = {solution.lam: solution for solution in falling}
    return [solutions[lam] for lam in values if lam in solutions]


def kkt(problem: Problem, w: Floats, lam: float) -> float:
    """Return the `kkt` of a `Solution` at this w, in a problem without an intercept."""
    X, loss, (penalty, multiplier) = problem.X, problem.loss, problem.penalty.at(lam)
    g, h = X.T @ loss.gradient(X @ w), as_matrix(loss.curvature(X @ w)).max(axis=1)
    step = 1 / (square_sums(X, h, np.zeros(len(w))).max(initial=0.0) or 1.0)
    scale = lam if problem.penalty.norm else 0.0
    scale = scale or np.abs(X.T @ loss.gradient(np.zeros(loss.shape))).max(initial=0.0) or 1.0
    return float(penalty.majoriser(w).violation(w, g, multiplier, step).max(initial=0.0) / scale)


def lambda_max(problem: Problem) -> float:
    """Return the least lam at which the penalty of the minimiser is 0. It is inf for ridge."""
    return NullModel(problem).lam


def default_lams(problem: Problem, count: int = 100, ratio: float | None = None) -> Floats:
    """Return log-spaced values from lambda_max down to `ratio` times it.

    The ratio defaults to 1e-3, or to 1e-2 with no more rows than columns. Ridge has no
    lambda_max; its values span the eigenvalues of the Hessian, widened a hundredfold each way.
    """
    return default_grid(problem, NullModel(problem), count, ratio)
