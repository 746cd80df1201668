"""A local minimum under a non-convex penalty, by majorisation-minimisation.

Each round solves the convex problem whose penalty touches the true one at the current point, so
the objective never rises. Those rounds find which terms move, and Newton steps do the converging.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg.blas import dtrsv

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.columns import square_sums, take
from bayesreg.proximal.newton import AIM_LARGE, AIM_SMALL, TINY, KKTResidual, Newton, Point
from bayesreg.proximal.penalties.base import Penalty, Screenable, as_matrix
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.quadratic import SMALL, Quadratic
from bayesreg.proximal.steps import MOST_IN_GRAM
from bayesreg.proximal.working import FEW_TERMS

MOST_ROUNDS = 2000
MOST_JUMPS = 20
# A term is in the working set once its gradient is this near to moving it.
_NEARLY = 0.85


def minimiser(problem: Problem) -> "Newton | Reweighting":
    return Newton(problem) if problem.penalty.convex else Reweighting(problem)


class Reweighting:
    """Descends from a point until it is stationary, and no jump of one coefficient gains."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._gradient: tuple[Point, Floats] | None = None
        self._curvatures: tuple[Point, Floats] | None = None

    def minimise(self, point: Point, lam: float, scale: float) -> tuple[Point, KKTResidual]:
        penalty, lam = self.problem.penalty.at(lam)
        terms = self._candidates(penalty, lam, point, _NEARLY)
        for _ in range(MOST_ROUNDS):
            point, evidence = self._on_terms(terms, penalty, point, lam, scale)
            if not np.isin(self._candidates(penalty, lam, point, 1.0), terms).all():
                terms = np.union1d(terms, self._candidates(penalty, lam, point, _NEARLY))
            elif (jumped := self._jump(penalty, point, lam)) is not point:
                point, terms = jumped, self._candidates(penalty, lam, jumped, _NEARLY)
            else:
                break
        return point, evidence

    def _proposal(self, penalty: Penalty, lam: float, point: Point) -> Floats:
        """Return w with each entry at its own jump, under a quadratic model of the loss."""
        if not penalty.has_jumps:
            return point.w
        X, loss = self.problem.X, self.problem.loss
        if self._curvatures is None or not (loss.quadratic or self._curvatures[0] is point):
            h = np.maximum(as_matrix(loss.curvature(point.eta)), TINY).T
            means = [X.T @ row / row.sum() * self.problem.intercept for row in h]
            sums = [square_sums(X, *pair) for pair in zip(h, means, strict=True)]
            self._curvatures = point, np.transpose(sums).reshape(point.w.shape).clip(1e-100)
        return penalty.jumps(point.w, self._g(point) / lam, self._curvatures[1] / lam)

    def rests(self, point: Point, lam: float) -> bool:
        """Return whether every term that is 0 would stay there at this lam."""
        penalty, lam = self.problem.penalty.at(lam)
        zero, g = point.w == 0, self._g(point)
        pulled = penalty.majoriser(point.w).violation(point.w, g, lam, 1.0)[zero].any()
        return not (pulled or self._jump(penalty, point, lam).w[zero].any())

    def _g(self, point: Point) -> Floats:
        if self._gradient is None or self._gradient[0] is not point:
            self._gradient = point, self.problem.X.T @ point.r
        return self._gradient[1]

    def _candidates(self, penalty: Penalty, lam: float, point: Point, share: float) -> Ints:
        """Return the support, and the terms whose gradient passes this share of their slope."""
        convex = penalty.majoriser(point.w)
        if not isinstance(convex, Screenable):
            return np.arange(len(point.w))
        entry = convex.entry(self._g(point))
        entry[convex.support(point.w)] = np.inf
        most = min(2 * int(np.sum(entry == np.inf)) + FEW_TERMS, len(entry))
        last = np.partition(entry, -most)[-most] if most else 0.0
        return np.flatnonzero((entry > share * lam) & (entry >= last))

    def _on_terms(
        self, terms: Ints, penalty: Penalty, point: Point, lam: float, scale: float
    ) -> tuple[Point, KKTResidual]:
        X, w = self.problem.X, np.zeros(self.problem.shape)
        if isinstance(penalty, Screenable):
            X, penalty = take(X, terms), penalty.restrict(terms)
        part = replace(self.problem, X=X, penalty=penalty)
        end, evidence = _descend(part, replace(point, w=point.w[terms]), lam, scale)
        w[terms], spread = end.w, np.zeros((2, *w.shape))
        spread[:, terms] = evidence.violation, evidence.floor
        return replace(end, w=w), KKTResidual(spread[0], spread[1], evidence.drift)

    def _jump(self, penalty: Penalty, point: Point, lam: float) -> Point:
        """Try the longest jumps one at a time, and keep each that lowers the objective."""
        proposed, problem = self._proposal(penalty, lam, point), self.problem
        change = np.abs(proposed - point.w).ravel()
        if not len(entries := np.flatnonzero(change)):
            return point
        least = _objective(problem, penalty, lam, point)
        for entry in entries[np.argsort(-change[entries])][:MOST_JUMPS]:
            w, term = point.w.copy(), np.array([entry * len(proposed) // proposed.size])
            w.flat[entry] = proposed.flat[entry]
            shift = take(problem.X, term) @ (w - point.w)[term]
            h = np.maximum(problem.loss.curvature(point.eta), TINY)
            level = (h * shift).sum(axis=0) / h.sum(axis=0) * problem.intercept
            moved = Point(w, point.intercept - level, point.eta + shift - level, point.r)
            if (value := _objective(problem, penalty, lam, moved)) < least - 1e-12 * abs(least):
                point, least = replace(moved, r=problem.loss.gradient(moved.eta)), value
        return point


def _descend(problem: Problem, point: Point, lam: float, scale: float) -> tuple[Point, KKTResidual]:
    """Reweight until the point is stationary. The problem's penalty is already shaped for lam.

    Each convex problem is solved only a little better than the last one left the true problem.
    """
    penalty, newton, every = problem.penalty, Newton(problem), np.arange(len(point.w))
    aim, worst = AIM_SMALL if point.w.size <= SMALL else AIM_LARGE, 0.1 * scale
    convex = penalty.majoriser(point.w)
    for _ in range(MOST_ROUNDS):
        convex = convex.restrict(every) if isinstance(convex, Separable) else convex
        newton.problem, exact = replace(problem, penalty=convex), worst / 30 <= aim * scale
        point, solved = newton.minimise(point, lam, max(scale, worst / 30 / aim))
        assert newton.step is not None
        quadratic, g = newton.step.quadratic, problem.X.T @ point.r
        convex, t = penalty.majoriser(point.w), 1 / (quadratic.diagonal.max(initial=0.0) or 1.0)
        evidence = replace(solved, violation=convex.violation(point.w, g, lam, t))
        worst = min(worst, max(evidence.violation.max(initial=0.0), evidence.drift))
        if evidence.within(max(aim * scale, 1.01 * exact * solved.violation.max(initial=0.0))):
            break
        if isinstance(convex, Separable) and point.w.size <= MOST_IN_GRAM:
            point = _newton_step(problem, quadratic, convex, point, g, lam)
            convex = penalty.majoriser(point.w)
    return point, evidence


def _newton_step(
    problem: Problem, quadratic: Quadratic, convex: Separable, point: Point, g: Floats, lam: float
) -> Point:
    """Move the non-zero entries under the penalty's own curvature, if the objective then falls.

    Where that curvature outweighs the loss's, only part of it is counted.
    """
    w, penalty, nudge = point.w, problem.penalty, 1e-7
    further = penalty.majoriser(w * (1 + nudge))
    assert isinstance(further, Separable)
    moving = ((w.T != 0) & (convex.lower < w.T) & (convex.upper > w.T)).T
    slope = (g + lam * (convex.l1 * np.sign(w.T) + convex.l2 * w.T).T)[moving]
    bend = np.broadcast_to(further.l1 - convex.l1, w.T.shape).T[moving] / np.abs(nudge * w[moving])
    ridge, at = np.broadcast_to(convex.l2, w.T.shape).T[moving], np.flatnonzero(moving)
    H, least = quadratic.hessian()[at][:, at], _objective(problem, penalty, lam, point)
    for share in (1.0, 0.8) if len(at) else ():
        try:  # SciPy's own factorisation would start a second pool of threads, which fights NumPy's
            upper = np.linalg.cholesky(H + np.diag(lam * (ridge + share * bend))).T
        except np.linalg.LinAlgError:
            continue
        solved = dtrsv(upper, dtrsv(upper, -slope, trans=1))
        for length in (1.0, 0.4, 0.1):
            new = w.copy()
            new[moving] += length * solved
            new = convex.clip(np.where(new * w > 0, new, 0.0))
            level = quadratic.shift(new - w, 0 * point.intercept)
            moved = Point.at(problem, new, point.intercept - level)
            if _objective(problem, penalty, lam, moved) <= least + 1e-14 * abs(least):
                return moved
    return point


def _objective(problem: Problem, penalty: Penalty, lam: float, point: Point) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return problem.loss.value(point.eta) + lam * penalty.value(point.w)
