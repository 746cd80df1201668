"""Follow the minimiser from one lam to the next, on a working set where the penalty has one."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import ConvergenceWarning, warn
from bayesreg.proximal.columns import take
from bayesreg.proximal.newton import KKTResidual, Newton, Point
from bayesreg.proximal.null import NullModel, default_grid
from bayesreg.proximal.penalties.base import Screenable, as_matrix
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.reweighting import Reweighting
from bayesreg.proximal.working import WorkingSet

PROMISED = 1e-6
_MOST_COMPARED = 500
# Two lams that are this close, relatively, are one stop of a route.
_ROUNDING = 1e-12


class Solver:
    """Solves one problem at any lam, each time from the last solution."""

    def __init__(self, problem: Problem, start: Solution | None = None) -> None:
        self.problem, self.null = problem, NullModel(problem, start)
        self._point, self._lam = self.null.point, self.null.lam
        if start is not None and start.lam < self.null.lam:
            self._point, self._lam = Point.at(problem, start.w, start.intercept), start.lam
        self._before = self._point, self._lam
        self._working: WorkingSet | None = None

    def solve(self, lam: float) -> Solution:
        if self.null.whole or (lam > 0 and lam >= self.null.lam):
            point, evidence = self.null.point, self.null.evidence(lam)
        else:
            evidence = self._approach(lam) if lam > 0 else self._unpenalised()
            point = self._point
        return self._solution(point, evidence, lam)

    def _scale(self, lam: float) -> float:
        return lam if lam > 0 and self.problem.penalty.norm else self.null.scale

    def _solution(self, point: Point, evidence: KKTResidual, lam: float) -> Solution:
        scale = self._scale(lam)
        kkt = float(evidence.violation.max(initial=0.0)) / scale
        if not evidence.within(PROMISED * scale):
            stop = f"The mode at lam = {lam:.4g} stopped with kkt = {kkt:.2g}, above {PROMISED:g}."
            warn(" ".join([stop, *_remedies(self.problem, point, lam)]), ConvergenceWarning)
        intercept = float(point.intercept) if point.w.ndim == 1 else point.intercept.copy()
        return Solution(point.w + 0.0, intercept, lam, kkt)

    def _unpenalised(self) -> KKTResidual:
        self._point, evidence = Newton(self.problem).minimise(self._point, 0.0, self.null.scale)
        self._before, self._lam = (self._point, 0.0), 0.0
        return evidence

    def _approach(self, lam: float) -> KKTResidual:
        """Get to lam by way of larger ones: a long leap lets in many terms that must leave."""
        self._working = working = self._working or WorkingSet(self.problem)
        if not working.few:
            while max(2 * lam, 1e-10 * self.null.lam) < self._lam / 2 < np.inf:
                self._descend(working, self._lam / 3, 1e3 * self._lam)
        if self.problem.penalty.norm:
            return self._descend(working, lam, lam)
        # The elastic net's kkt is not relative to lam, but its zeros depend on that.
        kinked = self.null.lam < np.inf
        return self._descend(working, lam, min(self.null.scale, lam if kinked else np.inf))

    def _descend(self, working: WorkingSet, lam: float, scale: float) -> KKTResidual:
        """Solve on the working set, and widen that until no other term would enter."""
        # The strong rule (Tibshirani et al., 2012) guesses that entries move no faster than lam.
        working.admit(self._point, min(lam, max(2 * lam - self._lam, 0.9 * lam)))
        start = self._extrapolate(working, lam)
        self._before, self._lam = (self._point, self._lam), lam
        while True:
            point, evidence = working.newton.minimise(start, lam, scale)
            w: Floats = np.zeros(self.problem.shape)
            w[working.terms] = point.w
            self._point = replace(point, w=w)
            if not working.widen(self._point, lam):
                return evidence
            start = replace(point, w=w[working.terms])

    def _extrapolate(self, working: WorkingSet, lam: float) -> Point:
        """Continue the line through the last two solutions, unless one step is exact anyway."""
        point, (before, before_lam) = self._point, self._before
        part, w = working.newton.problem, point.w[working.terms]
        near = abs(lam - self._lam) < 1.5 * abs(self._lam - before_lam) < self._lam / 2
        if not near or working.newton.direct or not isinstance(part.penalty, Screenable):
            return replace(point, w=w)
        ahead = (lam - self._lam) / (self._lam - before_lam)
        guess = w + ahead * (w - before.w[working.terms])
        intercept = point.intercept + ahead * (point.intercept - before.intercept)
        return Point.at(part, part.penalty.clip(np.where(guess * w > 0, guess, 0.0)), intercept)


class LocalSolver(Solver):
    """Finds local minima under a non-convex penalty, by continuation along a `route` of lams.

    Each lam is reached from the last stop above it, so its mode does not depend on which other
    lams were asked for. They must come in falling order.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._descent, self.route = Reweighting(problem), default_grid(problem, self.null).tolist()
        self._evidence: KKTResidual | None = None

    def solve(self, lam: float) -> Solution:
        if lam >= self.null.lam or self.null.whole:
            return super().solve(lam)
        while self.route and (stop := self.route[0]) >= lam * (1 - _ROUNDING):
            del self.route[0]
            if stop < self.null.lam:
                moved = self._descent.minimise(self._point, stop, self._scale(stop))
                (self._point, self._evidence), self._lam = moved, stop
        if abs(lam - self._lam) <= _ROUNDING * lam and self._evidence:
            return self._solution(self._point, self._evidence, lam)
        return self.descend(self._point, lam)

    def descend(self, start: Point, lam: float) -> Solution:
        return self._solution(*self._descent.minimise(start, lam, self._scale(lam)), lam)


def _remedies(problem: Problem, point: Point, lam: float) -> list[str]:
    """Return the remedies for slow convergence whose cause this problem shows."""
    weighted = np.sign(as_matrix(problem.loss.curvature(point.eta)).max(axis=1))
    sizes = np.sqrt(Quadratic(problem.X, weighted, problem.intercept).diagonal)
    uneven = sizes.max(initial=0.0) > 100 * sizes.min(initial=np.inf, where=sizes > 0)
    active = np.flatnonzero(as_matrix(point.w).any(axis=1) & (sizes > 0))[:_MOST_COMPARED]
    gram = Quadratic(take(problem.X, active), weighted, problem.intercept).grams()[0]
    least = np.linalg.eigvalsh(gram / np.outer(sizes[active], sizes[active])).min(initial=1.0)
    applies = {
        "Standardise the columns, whose scales differ widely.": uneven,
        "Remove columns that are nearly collinear with others.": least < 1e-6,
        "Use a larger lam.": lam > 0,
    }
    return [remedy for remedy in applies if applies[remedy]]
