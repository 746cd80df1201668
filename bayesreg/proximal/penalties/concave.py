"""Penalties that are concave in the size of each coefficient, and so spare the large ones."""

import copy
from abc import abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.penalties.base import Penalty, Screenable, factor_array, pick, sign_bounds
from bayesreg.proximal.penalties.group_norm import GroupNorm
from bayesreg.proximal.penalties.separable import Box, Separable

# It stands for an infinite slope, so that a coefficient of 0 costs 0.
VERTICAL = 1e100
_MOST_ITERATIONS = 20_000


class ConcavePenalty(Screenable):
    """lam R(w) is the sum of `cost(|w|, lam * factor)`. A subclass needs `cost` and `slope`.

    The cost must rise from 0 and be concave in the size. Both methods take arrays of one shape.
    """

    convex = False

    def __init__(self, factors: ArrayLike | None = None, signs: ArrayLike | None = None) -> None:
        self.l1, self._lam = factor_array(factors), 1.0
        self.lower, self.upper = sign_bounds(signs)

    @abstractmethod
    def cost(self, size: Floats, lam: Floats) -> Floats:
        """Return the penalty, times lam, on coefficients of these sizes."""

    @abstractmethod
    def slope(self, size: Floats, lam: Floats) -> Floats:
        """Return the derivative of the cost in the size. At 0 it may be infinite."""

    @property
    def norm(self) -> bool:  # type: ignore[override]
        """Whether the slope at 0 is finite, so that lam has the units of the gradient."""
        return bool(self._slopes(np.zeros(1), np.ones(1))[0] < VERTICAL)

    @property
    def has_jumps(self) -> bool:  # type: ignore[override]
        return not self.norm

    def at(self, lam: float) -> tuple[Penalty, float]:
        shaped = copy.copy(self)
        shaped._lam = lam
        return shaped if lam > 0 else Box(self.lower, self.upper), lam

    def value(self, w: Floats) -> float:
        return float(self.cost(np.abs(w.T), self._lams(w)).sum()) / self._lam

    def majoriser(self, w: Floats) -> Separable:
        """Return the tangent in |w|, which is a weighted lasso (Zou and Li, 2008)."""
        slopes = self._slopes(np.abs(w.T), self._lams(w)) / self._lam
        return Separable(np.minimum(slopes, VERTICAL), 0.0, self.lower, self.upper)

    def prox(self, z: Floats, t: float | Floats) -> Floats:
        """Return the better of the least and the largest stationary point, entry by entry.

        That is the global minimiser if the scalar problem is concave on at most one interval.
        """
        target, lams = np.abs(self.clip(z).T), self._lams(z)
        steps = np.broadcast_to(np.transpose(t), target.shape) / self._lam
        ends = [self._stationary(start, target, steps, lams) for start in (0 * target, target)]
        low, high = (steps * self.cost(x, lams) + x * (x / 2 - target) for x in ends)
        return np.where(high < low, ends[1], ends[0]).T * np.sign(z) + 0.0

    def jumps(self, w: Floats, g: Floats, h: Floats) -> Floats:
        best = self.prox(w - g / h, 1 / h)
        return np.where((best == 0) != (w == 0), best, w)

    def violation(self, w: Floats, g: Floats, lam: float, t: float) -> Floats:
        return self.majoriser(w).violation(w, g, lam, t)

    def entry(self, g: Floats) -> Floats:
        """Return the lasso's, which is right if the slope at 0 is lam."""
        return Separable(self.l1, 0.0, self.lower, self.upper).entry(g)

    def restrict(self, terms: Ints) -> Self:
        part = copy.copy(self)
        part.l1, part.lower, part.upper = (
            pick(a, terms) for a in (self.l1, self.lower, self.upper)
        )
        return part

    def group_norm(self, shape: tuple[int, ...]) -> GroupNorm:
        return self.majoriser(np.zeros(shape)).group_norm(shape)

    def _lams(self, w: Floats) -> Floats:
        return np.broadcast_to(self._lam * self.l1, w.T.shape)

    def _slopes(self, size: Floats, lam: Floats) -> Floats:
        with np.errstate(divide="ignore", over="ignore"):
            return np.minimum(self.slope(size, lam), VERTICAL**2)

    def _stationary(self, start: Floats, target: Floats, steps: Floats, lams: Floats) -> Floats:
        """Repeat the soft threshold at the current slope, which moves one way to a root."""
        x, target, steps, lams = (a.flatten() for a in (start, target, steps, lams))
        at = np.arange(len(x))
        for _ in range(_MOST_ITERATIONS):
            before = x[at]
            x[at] = np.maximum(target[at] - steps[at] * self._slopes(before, lams[at]), 0)
            if not len(at := at[np.abs(x[at] - before) > 1e-15 * target[at]]):
                break
        return x.reshape(start.shape)
