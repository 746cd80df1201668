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
        if after - before <= 1e-9 * after and (slack := _slack(solver, high, budget)):
            return slack
        before = after
    return solver.solve(brentq(lambda lam: spent(lam) - budget, high / 4, high, xtol=1e-13 * high))


def _slack(solver: Solver, lam: float, budget: float) -> Solution | None:
    """The unpenalised minimiser, given a lam at which R has stopped growing.

    Where there are many minimisers it is the limit of the path. None if the path has only paused,
    as it does before a very small column enters.
    """
    problem, limit = solver.problem, solver.solve(lam)
    point = Point.at(problem, limit.w, limit.intercept)
    (n, p), (penalty, multiplier) = problem.X.shape, problem.penalty.at(0.0)
    if n >= p + problem.intercept:
        free = solver.solve(0.0)
        if problem.penalty.value(free.w) <= budget:
            return free
        most, now, least = (
            problem.loss.value(at.eta) + (multiplier and multiplier * penalty.value(at.w))
            for at in (solver.null.point, point, Point.at(problem, free.w, free.intercept))
        )
        if now - least > 1e-8 * (most - least) and lam > 1e-100:
            return None
    violation = penalty.violation(limit.w, problem.X.T @ point.r, multiplier, solver.null.t)
    return replace(limit, lam=0.0, kkt=float(violation.max(initial=0.0)) / solver.null.scale)
