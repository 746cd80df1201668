"""The constrained form: minimise the loss subject to R(w) <= budget.

It has the solution of the penalised form at the lam that spends the budget, and that lam is the
constraint's multiplier. R falls as lam rises, so a bracket and a root finder give it.
"""

from dataclasses import replace

import numpy as np

from bayesreg.proximal.newton import Point
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.solver import Solver


def solve_budget(problem: Problem, budget: float) -> Solution:
    """The minimiser within the budget. Its `lam` is the multiplier: 0 if the budget is slack."""
    from scipy.optimize import brentq

    solver = Solver(problem)
    if budget == 0 or solver.null.lam == 0:
        return solver.solve(solver.null.lam)

    def spent(lam: float) -> float:
        return problem.penalty.value(solver.solve(lam).w)

    high = solver.null.lam if solver.null.lam < np.inf else 1.0
    while (before := spent(high)) > budget:
        high *= 10
    while (after := spent(high / 4)) <= budget:
        high /= 4
        if after - before <= 1e-9 * after:
            return _slack(solver, high, budget)
        before = after
    return solver.solve(brentq(lambda lam: spent(lam) - budget, high / 4, high, xtol=1e-13 * high))


def _slack(solver: Solver, lam: float, budget: float) -> Solution:
    """The unpenalised minimiser; where there are many, the limit of the path as lam falls."""
    limit = solver.solve(lam)
    n, p = solver.problem.X.shape
    if n >= p + solver.problem.intercept:
        free = solver.solve(0.0)
        if solver.problem.penalty.value(free.w) <= budget:
            return free
    problem = solver.problem
    g = problem.X.T @ Point.at(problem, limit.w, limit.intercept).r
    violation = problem.penalty.violation(limit.w, g, 0.0, solver.null.t)
    return replace(limit, lam=0.0, kkt=float(violation.max(initial=0.0)) / solver.null.scale)
