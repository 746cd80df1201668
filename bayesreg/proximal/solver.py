"""Follow the minimiser from one lam to the next, on a working set where the penalty has one."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.errors import ConvergenceWarning, warn
from bayesreg.proximal.newton import Evidence, Newton, Point
from bayesreg.proximal.null import Null
from bayesreg.proximal.penalties.base import Selecting, as_matrix
from bayesreg.proximal.problem import Problem, Solution
from bayesreg.proximal.screen import Screen
from bayesreg.proximal.working import WorkingSet

PROMISED = 1e-6


class Solver:
    """Solves one problem at any lam, each time from the last solution."""

    def __init__(self, problem: Problem, start: Solution | None = None) -> None:
        self.problem, self.null = problem, Null(problem)
        self._point, self._lam = self.null.point, self.null.lam
        if start is not None and start.lam < self.null.lam:
            eta = problem.predictor(start)
            self._point = Point(
                start.w, np.asarray(start.intercept), eta, problem.loss.gradient(eta)
            )
            self._lam = start.lam
        self._set: WorkingSet | None = None
        self._screen = Screen(problem)
        self._entry: Floats | None = None

    def solve(self, lam: float) -> Solution:
        scale = self._scale(lam)
        if lam >= self.null.lam and lam > 0:
            point, evidence = self.null.point, self.null.evidence(lam)
        else:
            evidence = self._approach(lam) if lam > 0 else self._unpenalised()
            point = self._point
        kkt = float(evidence.violation.max(initial=0.0)) / scale
        if not evidence.within(PROMISED * scale):
            warn(
                f"The mode at lam = {lam:.4g} stopped with kkt = {kkt:.2g}, above {PROMISED:g}. "
                "Standardise the columns, remove near-copies among them, or use a larger lam.",
                ConvergenceWarning,
            )
        intercept = float(point.intercept) if point.w.ndim == 1 else point.intercept.copy()
        return Solution(point.w + 0.0, intercept, lam, kkt)

    def _scale(self, lam: float) -> float:
        return lam if lam > 0 and self.problem.penalty.norm else self.null.scale

    def _unpenalised(self) -> Evidence:
        penalty, p = self.problem.penalty.at_zero(), self.problem.X.shape[1]
        if isinstance(penalty, Selecting):
            penalty = penalty.restrict(np.arange(p))
        newton = Newton(replace(self.problem, penalty=penalty))
        self._point, evidence = newton.minimise(self._point, 0.0, self.null.scale)
        self._lam, self._entry = 0.0, None
        return evidence

    def _approach(self, lam: float) -> Evidence:
        """Get to lam by way of larger ones: a long leap lets in many terms that must leave."""
        self._set = working = self._set or WorkingSet(self.problem)
        if not working.whole or not isinstance(self.problem.penalty, Selecting):
            while max(2 * lam, 1e-8 * self.null.lam) < self._lam / 2 < np.inf:
                self._descend(working, self._lam / 3, 1e4 * self._lam)
        # The elastic net's kkt is not relative to lam, but its zeros are.
        return self._descend(working, lam, lam if self.null.lam < np.inf else self.null.scale)

    def _descend(self, working: WorkingSet, lam: float, scale: float) -> Evidence:
        """Solve on the working set, and widen that until no other term would enter."""
        scale = min(scale, self.null.scale) if not self.problem.penalty.norm else scale
        # The strong rule (Tibshirani et al., 2012) guesses that entries move no faster than lam.
        threshold = min(lam, max(2 * lam - self._lam, 0.9 * lam))
        for attempt in range(len(self._point.w) + 100):
            if not working.whole:
                entry = self._entries(lam)
                if attempt > 30:
                    # Rounding could make the same terms leave and return for ever.
                    working.extend(np.flatnonzero(entry > lam))
                else:
                    working.admit(entry, threshold)
            start = replace(self._point, w=self._point.w[working.terms])
            point, evidence = working.newton.minimise(start, lam, scale)
            w = np.zeros(self.problem.shape)
            w[working.terms] = point.w
            self._point, self._lam, self._entry = replace(point, w=w), lam, None
            if working.whole or not (self._entries(lam)[~working.held] > lam).any():
                break
        return evidence

    def _entries(self, lam: float) -> Floats:
        """The lam at which each term would enter; inf for those that have."""
        if self._entry is None:
            self._entry = self._screen.entries(self._point.r, lam)
            self._entry[as_matrix(self._point.w).any(axis=1)] = np.inf
        return self._entry
