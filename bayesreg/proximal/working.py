"""The working set: the few terms that the solver looks at, while the rest stay at 0."""

from dataclasses import replace

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.columns import take
from bayesreg.proximal.newton import Newton
from bayesreg.proximal.penalties import Separable
from bayesreg.proximal.penalties.base import Selecting
from bayesreg.proximal.problem import Problem
from bayesreg.proximal.steps import ActiveSet

FEW_TERMS = 100


class WorkingSet:
    """Some `terms` of a problem, in no order, and the `newton` that solves it on them alone."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        n, p = problem.X.shape
        selecting = isinstance(problem.penalty, Selecting)
        self.whole = not selecting or p <= FEW_TERMS or p <= min(n, 4 * FEW_TERMS)
        self._hold(np.arange(p if self.whole else 0))

    def admit(self, entry: Floats, threshold: float) -> None:
        """Hold the terms whose `entry` reaches the threshold, or as many as is prudent.

        An entry of inf marks a term that must be held.
        """
        most = 2 * np.count_nonzero(entry == np.inf) + FEW_TERMS
        wanted = np.flatnonzero(entry >= threshold)
        if len(wanted) > most:
            # Cut by value, so that the terms of a group stay together.
            wanted = np.flatnonzero(entry >= np.partition(entry, -most)[-most])
        new = wanted[~self.held[wanted]]
        step = self.newton.step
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

    def extend(self, terms: Ints) -> None:
        """Hold these terms as well as all the present ones."""
        self._hold(np.union1d(self.terms, terms))

    def _hold(self, terms: Ints) -> None:
        X, penalty = self._problem.X, self._problem.penalty
        self.terms, self.held = terms, np.zeros(X.shape[1], dtype=bool)
        self.held[terms] = True
        self.whole = len(terms) == X.shape[1]
        if isinstance(penalty, Selecting):
            penalty = penalty.restrict(terms)
        X = X if self.whole else take(X, terms)
        self.newton = Newton(replace(self._problem, X=X, penalty=penalty))

    def _exchange(self, step: ActiveSet, slots: Ints, new: Ints) -> None:
        source, X, penalty = self._problem.X, self.newton.problem.X, self._problem.penalty
        assert isinstance(penalty, Separable)
        self.held[self.terms[slots]], self.held[new] = False, True
        self.terms[slots] = new
        if isinstance(X, np.ndarray):
            X[:, slots] = take(source, new)
        else:
            X = take(source, self.terms)
        penalty = penalty.restrict(self.terms)
        self.newton.problem = replace(self._problem, X=X, penalty=penalty)
        step.exchange(X, penalty, slots)
