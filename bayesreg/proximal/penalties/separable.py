"""Penalties that act on each coefficient alone: lasso, ridge, elastic net and bounds."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.penalties.base import (
    FreeDirections,
    Screenable,
    as_matrix,
    factor_array,
    pick,
    sign_bounds,
    spread,
)
from bayesreg.proximal.penalties.group_norm import GroupNorm


class Separable(Screenable):
    """R(w) = sum(l1 |w| + l2 w^2 / 2), for lower <= w <= upper.

    Each array goes by term. `l1` may also have the shape (k, p), for a weight on each entry.
    """

    def __init__(self, l1: ArrayLike, l2: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> None:
        self.l1 = np.asarray(l1, dtype=float)
        self.l2 = np.asarray(l2, dtype=float)
        self.lower = np.asarray(lower, dtype=float)
        self.upper = np.asarray(upper, dtype=float)
        self.norm = not self.l2.any() and bool(self.l1.any())

    @property
    def only_bounds(self) -> bool:
        return not (self.l1.any() or self.l2.any())

    @property
    def smooth(self) -> bool:
        """Whether there is no kink and no bound, so that a linear solve finds the minimiser."""
        return not (self.l1.any() or np.isfinite(self.lower).any() or np.isfinite(self.upper).any())

    def value(self, w: Floats) -> float:
        size = np.abs(w.T)
        return float((size * (self.l1 + self.l2 / 2 * size)).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        threshold = t * self.l1
        shrunk = z.T - np.minimum(np.maximum(z.T, -threshold), threshold)
        return self.clip((shrunk / (1 + t * self.l2)).T)

    def violation(self, w: Floats, g: Floats, lam: float, t: float) -> Floats:
        """The steepest descent open to each entry, upward or downward."""
        w, kink = w.T, lam * self.l1
        slope = g.T + lam * self.l2 * w
        up = np.where(w < 0, kink, -kink) - slope
        down = np.where(w > 0, kink, -kink) + slope
        return np.maximum(np.maximum(up * (w < self.upper), down * (w > self.lower)), 0).T

    def entry(self, g: Floats) -> Floats:
        g = as_matrix(g).T
        pull = np.maximum(-g * (self.upper > 0), g * (self.lower < 0))
        return np.divide(pull, self.l1, out=np.full(g.shape, np.inf), where=self.l1 > 0).max(axis=0)

    def of_response(self, response: int) -> "Separable":
        if self.l1.ndim < 2:
            return self
        return Separable(self.l1[response].copy(), self.l2, self.lower, self.upper)

    def restrict(self, terms: Ints) -> "Separable":
        return Separable(*(pick(a, terms) for a in (self.l1, self.l2, self.lower, self.upper)))

    def group_norm(self, shape: tuple[int, ...]) -> GroupNorm:
        return GroupNorm(
            None, *(spread(a, shape) for a in (self.l1, self.l2, self.lower, self.upper))
        )

    def at_zero(self) -> "Box":
        return Box(self.lower, self.upper)

    def flat(self, p: int) -> FreeDirections:
        return FreeDirections(np.flatnonzero(np.broadcast_to(self.l1 + self.l2, p) == 0))

    def dual(self, g: Floats) -> float:
        return np.inf if np.any(self.l2 > 0, where=self.l1 == 0) else super().dual(g)


class L1L2(Separable):
    """The elastic net, R(w) = sum(factors * (a |w| + (1 - a) w^2 / 2)) with a = `l1_ratio`."""

    def __init__(
        self, l1_ratio: float, factors: ArrayLike | None = None, signs: ArrayLike | None = None
    ) -> None:
        weights = factor_array(factors)
        super().__init__(l1_ratio * weights, (1 - l1_ratio) * weights, *sign_bounds(signs))


class L1(L1L2):
    """The lasso, R(w) = sum(factors * |w|). Its prox is the soft threshold."""

    def __init__(self, factors: ArrayLike | None = None, signs: ArrayLike | None = None) -> None:
        super().__init__(1.0, factors, signs)


class L2(L1L2):
    """Ridge, R(w) = sum(factors * w^2) / 2. Its prox shrinks, and never to zero."""

    def __init__(self, factors: ArrayLike | None = None, signs: ArrayLike | None = None) -> None:
        super().__init__(0.0, factors, signs)


class Box(Separable):
    """R(w) = 0 for lower <= w <= upper. Its prox is the projection."""

    def __init__(self, lower: ArrayLike = -np.inf, upper: ArrayLike = np.inf) -> None:
        super().__init__(0.0, 0.0, lower, upper)
