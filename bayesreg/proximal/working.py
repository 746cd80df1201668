"""The working set: the few terms that the solver looks at, while the rest stay at 0."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.columns import take
from bayesreg.proximal.newton import Newton, Point
from bayesreg.proximal.penalties.base import Screenable
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.steps import ActiveSet

FEW_TERMS = 100
MOST_EXCHANGES = 20


class WorkingSet:
    """Some `terms` of a problem, in no order, and the `newton` that solves it on them alone.

    It holds all the terms if they are `few`, or if the penalty rests none of them at 0.
    """

    def __init__(self, problem: Problem) -> None:
        self._problem, self._widenings = problem, 0
        self._checked: tuple[Point, Floats] | None = None
        (n, p), penalty = problem.X.shape, problem.penalty
        self.few = p <= FEW_TERMS or p <= min(n, 4 * FEW_TERMS)
        if isinstance(penalty, Screenable) and penalty.l1.any() and not self.few:
            self._hold(np.arange(0))
        else:
            self._hold(np.arange(p))

    def admit(self, point: Point, threshold: float) -> None:
        """Begin a solve from this point, with the terms that would enter above the threshold."""
        self._widenings = 0
        if not self._whole:
            self._select(self._entries(point), threshold)

    def widen(self, point: Point, lam: float) -> bool:
        """Let in terms that keep this point from being optimal. False if there are none."""
        if self._whole:
            return False
        entry = self._entries(point)
        missing = np.flatnonzero((entry > lam) & ~self._held)
        if not len(missing):
            return False
        self._widenings += 1
        if self._widenings > MOST_EXCHANGES:
            # Rounding could make the same terms leave and return for ever.
            self._hold(np.union1d(self.terms, missing))
        else:
            self._select(entry, 0.98 * lam)
        return True

    def _entries(self, point: Point) -> Floats:
        """The lam at which each term would enter; inf for those that have."""
        if self._checked is None or self._checked[0] is not point:
            penalty = self._problem.penalty
            assert isinstance(penalty, Screenable)
            entry = penalty.entry(self._problem.X.T @ point.r)
            entry[penalty.support(point.w)] = np.inf
            self._checked = point, entry
        return self._checked[1]

    def _select(self, entry: Floats, threshold: float) -> None:
        """Hold the terms whose entry reaches the threshold, up to about twice the support."""
        most = 2 * np.count_nonzero(entry == np.inf) + FEW_TERMS
        wanted = np.flatnonzero(entry >= threshold)
        if len(wanted) > most:
            # Cut by value, so that the terms of a group stay together.
            wanted = np.flatnonzero(entry >= np.partition(entry, -most)[-most])
        new, step = wanted[~self._held[wanted]], self.newton.step
        if not len(new):
            return
        if not isinstance(step, ActiveSet):
            self._hold(wanted)
        elif len(wanted) <= len(self.terms):
            self._exchange(step, np.argsort(entry[self.terms])[: len(new)], new)
        else:
            # Spare slots let later terms in without a new Gram matrix.
            size = min(len(wanted) * 5 // 4 + 20, len(entry))
            self._hold(np.sort(np.argpartition(entry, -size)[-size:]))

    def _hold(self, terms: Ints) -> None:
        X, penalty = self._problem.X, self._problem.penalty
        self.terms, self._held = terms, np.zeros(X.shape[1], dtype=bool)
        self._held[terms] = True
        self._whole = len(terms) == X.shape[1]
        if isinstance(penalty, Screenable):
            penalty = penalty.restrict(terms)
        X = X if self._whole else take(X, terms)
        self.newton = Newton(replace(self._problem, X=X, penalty=penalty))

    def _exchange(self, step: ActiveSet, slots: Ints, new: Ints) -> None:
        source, X, penalty = self._problem.X, self.newton.problem.X, self._problem.penalty
        assert isinstance(penalty, Screenable)
        self._held[self.terms[slots]], self._held[new] = False, True
        self.terms[slots] = new
        if isinstance(X, np.ndarray):
            X[:, slots] = np.asarray(take(source, new))
        else:
            X = take(source, self.terms)
        self.newton.problem = replace(self._problem, X=X, penalty=penalty.restrict(self.terms))
        step.exchange(X, slots)
