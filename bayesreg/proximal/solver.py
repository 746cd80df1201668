"""Follow the minimiser from one lam to the next, on a working set where the penalty has one."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.errors import ConvergenceWarning, warn
from bayesreg.proximal.columns import take
from bayesreg.proximal.newton import Newton, Point
from bayesreg.proximal.null import Null
from bayesreg.proximal.penalties.base import Penalty, Selecting, as_matrix
from bayesreg.proximal.problem import Problem, Solution

PROMISED = 1e-6
AIM = 1e-9
FEW_TERMS = 100


class Solver:
    """Solves one problem at any lam, each time from the last solution."""

    def __init__(self, problem: Problem, start: Solution | None = None) -> None:
        self.problem, self.null = problem, Null(problem)
        self._point, self._g, self._lam = self.null.point, self.null.g, self.null.lam
        if start is not None:
            eta = problem.predictor(start)
            r = problem.loss.gradient(eta)
            self._point = Point(start.w, np.asarray(start.intercept), eta, r)
            self._g, self._lam = problem.X.T @ r, min(start.lam, self.null.lam)
        self._terms: Ints = np.arange(0)
        self._newton: Newton | None = None
        self._penalty = problem.penalty
        self.shortfall = 0.0

    def solve(self, lam: float) -> Solution:
        if lam >= self.null.lam and lam > 0:
            self._point, self._g, self._lam = self.null.point, self.null.g, self.null.lam
            return self._solution(lam, self.null.floor)
        penalty = self.problem.penalty if lam > 0 else self.problem.penalty.at_zero()
        if penalty is not self._penalty:
            self._penalty, self._newton = penalty, None
        return self._solution(lam, self._descend(lam, AIM * self._scale(lam)))

    def _scale(self, lam: float) -> float:
        return lam if lam > 0 and self.problem.penalty.norm else self.null.scale

    def _descend(self, lam: float, tolerance: float) -> Floats:
        X, penalty = self.problem.X, self._penalty
        p = X.shape[1]
        floor = np.zeros(self.problem.shape)
        terms = self._candidates(penalty, lam, max(2 * lam - self._lam, 0.9 * lam))
        while True:
            if self._newton is None or not np.isin(terms, self._terms).all():
                part = penalty.restrict(terms) if isinstance(penalty, Selecting) else penalty
                columns = X if len(terms) == p else take(X, terms)
                self._terms = terms
                self._newton = Newton(replace(self.problem, X=columns, penalty=part))
            start = replace(self._point, w=self._point.w[self._terms])
            point, floor[self._terms] = self._newton.minimise(start, lam, tolerance)
            w = np.zeros(self.problem.shape)
            w[self._terms] = point.w
            self._point, self._g, self._lam = replace(point, w=w), X.T @ point.r, lam
            terms = self._candidates(penalty, lam, lam)
            if np.isin(terms, self._terms).all():
                return floor
            terms = np.union1d(terms, self._terms)

    def _candidates(self, penalty: Penalty, lam: float, threshold: float) -> Ints:
        p = len(self._g)
        if p <= FEW_TERMS or not isinstance(penalty, Selecting):
            return np.arange(p)
        entry = penalty.entry(self._g)
        support = as_matrix(self._point.w).any(axis=1)
        entry[support] = np.inf
        most = 2 * support.sum() + FEW_TERMS
        if most < p:
            threshold = max(threshold, np.partition(entry, -most)[-most])
        return np.flatnonzero(entry >= threshold)

    def _solution(self, lam: float, floor: Floats) -> Solution:
        point, scale = self._point, self._scale(lam)
        violation = np.zeros(point.w.shape)
        if lam < np.inf:
            violation = self.problem.penalty.violation(point.w, self._g, lam, self.null.t)
        kkt = float(violation.max(initial=0.0)) / scale
        if not (violation <= np.maximum(PROMISED * scale, 16 * floor)).all():
            warn(
                f"The mode at lam = {lam:.4g} stopped with kkt = {kkt:.2g}, above {PROMISED:g}. "
                "Standardise the columns, remove near-copies among them, or use a larger lam.",
                ConvergenceWarning,
            )
        intercept = float(point.intercept) if point.w.ndim == 1 else point.intercept.copy()
        return Solution(point.w + 0.0, intercept, lam, kkt)
