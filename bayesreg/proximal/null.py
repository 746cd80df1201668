"""The null model: the best fit that costs no penalty, and the least lam that gives it."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import SparseColumns, square_sums, take, weighted_rows
from bayesreg.proximal.newton import KKTResidual, Newton, Point
from bayesreg.proximal.penalties.base import FreeDirections, Screenable, as_matrix
from bayesreg.proximal.penalties.separable import Box
from bayesreg.proximal.penalties.sum import Sum
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.quadratic import Quadratic, largest_eigenvalue
from bayesreg.proximal.reweighting import Reweighting, minimiser


class NullModel:
    """The solution `point`, with gradient `g`, that holds from `lam` (lambda_max) upward.

    `scale` is the largest gradient at w = 0, and `t` the step at which prox residuals are taken.
    If the null model is the `whole` model, nothing is penalised and it holds at lam 0 too.
    Only then is it sought from the `start`.
    """

    def __init__(self, problem: Problem, start: Solution | None = None) -> None:
        self._problem, penalty = problem, problem.penalty
        self._move(_fit_intercept(problem))
        self.scale = float(np.abs(self.g).max(initial=0.0)) or 1.0
        self._floor: Floats = np.zeros(problem.shape)
        self.t = 1.0
        if not isinstance(penalty, Screenable):
            h = as_matrix(problem.loss.curvature(self.point.eta)).max(axis=1)
            self.t = 1 / (square_sums(problem.X, h, np.zeros(len(self.g))).max(initial=0) or 1)
        flat = penalty.flat(len(self.g))
        self.whole = flat is not None and len(flat.terms) == len(self.g)
        if flat is None:
            self.lam = self._search()
            return
        if len(flat.terms) or flat.level is not None:
            self._fit_flat(flat, start if self.whole else None)
        self.lam = penalty.dual(self.g)
        moved = [part.penalty for part in penalty.joint] if isinstance(penalty, Sum) else [penalty]
        if not all(part.convex for part in moved) and 0 < self.lam < np.inf:
            self.lam = self._first_move()

    def evidence(self, lam: float) -> KKTResidual:
        """That the null model is the solution at a lam of lambda_max or more."""
        if lam == np.inf:
            return KKTResidual(np.zeros(0), np.zeros(0))
        penalty, multiplier = self._problem.penalty.at(lam)
        violation = penalty.violation(self.point.w, self.g, multiplier, self.t)
        return KKTResidual(violation, self._floor.max(initial=0.0))

    def _move(self, point: Point) -> None:
        self.point, self.g = point, self._problem.X.T @ point.r

    def _fit_flat(self, flat: FreeDirections, start: Solution | None) -> None:
        problem, count = self._problem, len(flat.terms)
        X, terms, penalty = take(problem.X, flat.terms), flat.terms, problem.penalty
        if flat.level is not None:
            basis = np.zeros((len(self.g), count + 1))
            basis[flat.terms, np.arange(count)] = basis[flat.level, count] = 1.0
            X, terms = problem.X @ basis, np.append(terms, flat.level[:1])
        penalty = penalty.restrict(terms) if isinstance(penalty, Screenable | Sum) else Box()
        part = replace(problem, X=X, penalty=penalty)
        if start is None:
            first = Point.at(part, penalty.prox(np.zeros(part.shape), 0.0), self.point.intercept)
        else:
            first = Point.at(part, penalty.prox(start.w[terms], 0.0), start.intercept)
        point, evidence = minimiser(part).minimise(first, 0.0, 0.0)
        w: Floats = np.zeros(problem.shape)
        floor = evidence.floor
        w[flat.terms], self._floor[flat.terms] = point.w[:count], floor[:count]
        if flat.level is not None:
            w[flat.level], self._floor[flat.level] = point.w[count], floor[count]
        self._move(replace(point, w=w))

    def _first_move(self) -> float:
        """Return the lam at which a term first leaves 0, by bisection from the lasso's."""
        descent, low, high = Reweighting(self._problem), self.lam / 1.000001, self.lam * 1.000001
        if descent.rests(self.point, high) and not descent.rests(self.point, low):
            return self.lam
        while high < 1e100 and not descent.rests(self.point, high):
            high *= 10
        while low > 1e-100 and descent.rests(self.point, low):
            low /= 10
        while high > low * (1 + 1e-9):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if descent.rests(self.point, middle) else (middle, high)
        return high

    def _search(self) -> float:
        """lambda_max from the value and the prox alone; inf if R never falls to 0."""
        penalty, newton = self._problem.penalty, minimiser(self._problem)
        reference = penalty.value(-self.t * self.g)
        for high in (self.scale * 10.0**power for power in range(7)):
            point, evidence = newton.minimise(self.point, high, 1e-3 * self.scale)
            if penalty.value(point.w) <= 1e-20 * reference:
                break
        else:
            return np.inf
        self._move(point)
        self._floor, low = evidence.floor, 0.0
        for _ in range(80):
            middle = (low + high) / 2
            moved = penalty.prox(point.w - self.t * self.g, self.t * middle)
            is_null = penalty.value(moved) <= 1e-20 * reference
            low, high = (low, middle) if is_null else (middle, high)
        return float(high) if low > 0 else 0.0


def _fit_intercept(problem: Problem) -> Point:
    loss, eta = problem.loss, np.zeros(problem.loss.shape)
    w: Floats = np.zeros(problem.shape)
    point = Point(w, np.zeros(loss.shape[1:]), eta, loss.gradient(eta))
    if not problem.intercept:
        return point
    alone = Problem(np.empty((len(eta), 0)), loss, Box(), intercept=True)
    return replace(Newton(alone).minimise(replace(point, w=w[:0]), 0.0, 0.0)[0], w=w)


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
    root = weighted_rows(problem.X, h, quadratic.means)
    values = np.linalg.eigvalsh(root.T @ root if root.shape[0] > root.shape[1] else root @ root.T)
    values = values[values > 1e-13 * values.max(initial=0.0)]
    return (values[0], values[-1]) if len(values) else (1.0, 1.0)
