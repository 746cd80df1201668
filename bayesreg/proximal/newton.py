"""Proximal Newton (Lee, Sun and Saunders, 2014) on a set of terms, the others held at 0.

Each round minimises a quadratic model of the loss plus the penalty, then searches along the line
to that point. A model is kept, with its factorisation, for as long as it converges quickly.
"""

from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps import Step, choose_step

EPS = np.finfo(float).eps
MOST_ROUNDS = 500


@dataclass(frozen=True, eq=False)
class Point:
    """Coefficients, with their linear predictor and the loss's gradient r in it."""

    w: Floats
    intercept: Floats
    eta: Floats
    r: Floats


class Newton:
    """Minimises one problem, at any lam."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.step: Step | None = None

    def minimise(self, point: Point, lam: float, tolerance: float) -> tuple[Point, Floats]:
        """Go on until each violation is within `tolerance`, or is rounding error.

        Returns the point, and for each entry the violation that rounding alone may cause.
        """
        X, loss, penalty = self.problem.X, self.problem.loss, self.problem.penalty
        step = self.step or self._model(point)
        excess, stalls = np.inf, 0
        for done in range(MOST_ROUNDS):
            g = X.T @ point.r
            floor, slack = self._slack(step.quadratic, point, tolerance)
            t = 1 / (step.quadratic.diagonal.max(initial=0.0) or 1.0)
            violation = penalty.violation(point.w, g, lam, t)
            worst = max((violation / slack).max(initial=0.0), self._drift(step, point, tolerance))
            # An exact step is taken twice: the second refines the first on its true residual.
            if worst <= 1 and done >= (2 if step.exact else 0):
                break
            stalls += worst >= excess
            if stalls > 20:
                break
            if not loss.quadratic and worst > max(1, 0.2 * excess):
                step = self._model(point)
            excess = worst
            if not step.exact and not loss.quadratic:
                slack = slack * max(1, worst / 100)
            point = self._advance(step, point, g, lam, floor if step.exact else slack)
        return point, floor

    def _model(self, point: Point) -> Step:
        problem = self.problem
        h = np.maximum(problem.loss.curvature(point.eta), 1e-200)
        self.step = choose_step(Quadratic(problem.X, h, problem.intercept), problem.penalty)
        return self.step

    def _slack(self, quadratic: Quadratic, point: Point, tolerance: float) -> tuple[Floats, Floats]:
        """For each entry, the rounding error of its gradient, and the violation it is allowed."""
        sizes = np.sqrt(quadratic.diagonal + quadratic.total * quadratic.means**2)
        noise = self._noise(quadratic, point) + EPS * (sizes * np.abs(point.w)).sum(axis=0)
        if not hasattr(self.problem.penalty, "entry"):
            sizes = np.full(sizes.shape, sizes.max(initial=0.0))
            noise = 4 * noise.max()
        floor = 4 * sizes * noise + 1e-300
        # A small column has a small gradient, however wrong its coefficient.
        return floor, np.maximum(floor, np.minimum(tolerance, 1e8 * floor))

    def _noise(self, quadratic: Quadratic, point: Point) -> Floats:
        residual = np.abs(point.r).sum(axis=0) / np.sqrt(quadratic.total)
        return EPS * (residual + np.abs(point.intercept) * np.sqrt(quadratic.total))

    def _drift(self, step: Step, point: Point, tolerance: float) -> float:
        """The intercept's violation, as a multiple of what it is allowed."""
        if not self.problem.intercept:
            return 0.0
        h = step.quadratic.h
        floor = 8 * EPS * (np.abs(point.r) + h * np.abs(point.eta)).sum(axis=0) + 1e-300
        slack = np.maximum(floor, np.minimum(tolerance, 1e8 * floor))
        return float((np.abs(point.r.sum(axis=0)) / slack).max())

    def _advance(self, step: Step, point: Point, g: Floats, lam: float, slack: Floats) -> Point:
        problem, quadratic = self.problem, step.quadratic
        pull = point.r.sum(axis=0) * problem.intercept
        w = step(point.w, g - quadratic.means * pull, lam, slack) if g.size else point.w
        shift = pull / quadratic.total + (quadratic.means * (w - point.w)).sum(axis=0)
        intercept = point.intercept - shift
        eta = problem.X @ w + intercept
        if problem.loss.quadratic:
            return Point(w, intercept, eta, problem.loss.gradient(eta))
        with np.errstate(over="ignore", invalid="ignore"):
            return self._search(point, w, intercept, eta, lam)

    def _search(self, old: Point, w: Floats, intercept: Floats, eta: Floats, lam: float) -> Point:
        """Halve the step until the objective falls by a share of what the model promised."""
        loss, penalty = self.problem.loss, self.problem.penalty
        cost = lam * penalty.value(old.w)
        before = loss.value(old.eta) + cost
        promise = np.vdot(old.r, eta - old.eta) + lam * penalty.value(w) - cost
        for _ in range(200):
            after = loss.value(eta) + lam * penalty.value(w)
            # Close to the minimum the fall is lost in the rounding of the objective.
            unseen = max(abs(promise), abs(after - before)) <= 1e-10 * (abs(before) + cost)
            if unseen or after <= before + 1e-4 * promise:
                return Point(w, intercept, eta, loss.gradient(eta))
            w, intercept = (old.w + w) / 2, (old.intercept + intercept) / 2
            eta, promise = (old.eta + eta) / 2, promise / 2
        return old
