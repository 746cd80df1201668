"""What a penalty must have, and what it may declare."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import InputError
from bayesreg.proximal.penalties.group_norm import GroupNorm


@dataclass(frozen=True, eq=False)
class FreeDirections:
    """The directions that cost nothing: single terms, and terms that may share one level."""

    terms: Ints
    level: Ints | None = None


class Penalty(ABC):
    """A convex function R of w, of shape (p,) or (p, k). A subclass needs `value` and `prox`.

    It sees only its own block's terms, standardised. One that is not convex subclasses
    `ConcavePenalty` instead.
    """

    convex = True
    """Whether every local minimum is a global one. If not, the solver needs `majoriser`."""

    has_jumps = False
    """Whether 0 is a local minimum for any gradient, so that a term can only jump from it."""

    norm = True
    """Whether R(c w) = c R(w) for c > 0, so that lam has the units of the gradient."""

    @abstractmethod
    def value(self, w: Floats) -> float:
        """R(w), for a w that meets the penalty's constraints."""

    @abstractmethod
    def prox(self, z: Floats, t: float) -> Floats:
        """The w that minimises t R(w) + |w - z|^2 / 2."""

    def violation(self, w: Floats, g: Floats, lam: float, t: float) -> Floats:
        """How far each entry is from optimal, in the units of the loss's gradient g.

        By default, how far a proximal gradient step of length t would move it, divided by t.
        """
        return np.abs(w - self.prox(w - t * g, t * lam)) / t

    def majoriser(self, w: Floats) -> "Penalty":
        """Return a convex penalty that, up to a constant, touches R at w and lies above it."""
        return self

    def jumps(self, w: Floats, g: Floats, h: Floats) -> Floats:
        """Return w with each entry moved to 0 or away from it, where that alone would gain.

        The loss over lam is taken to have the gradient g and the curvature h in each entry.
        """
        return w

    def at(self, lam: float) -> tuple["Penalty", float]:
        """Return the whole penalty at this lam, as a function and a multiplier of it.

        By default that is R and lam. A penalty whose shape depends on lam returns another function.
        """
        return self if lam > 0 else self.at_zero(), lam

    def at_zero(self) -> "Penalty":
        """Return what is left at lam 0: the constraints."""
        return self

    def flat(self, p: int) -> FreeDirections | None:
        """Where R is 0. None if that is not known, and must be found from the prox."""
        return None

    def dual(self, g: Floats) -> float:
        """The least lam at which a flat w with gradient g is optimal. It comes with `flat`."""
        raise InputError(f"{type(self).__name__} defines flat(), and so needs dual() too.")


class Screenable(Penalty):
    """A sum over terms or groups, each of which rests at 0 until its gradient is large enough.

    Such a problem can be solved on a working set of terms, and checked on the rest.
    """

    l1: Floats
    lower: Floats
    upper: Floats

    @abstractmethod
    def entry(self, g: Floats) -> Floats:
        """For each term, the lam below which it leaves 0; inf if it never rests there."""

    @abstractmethod
    def restrict(self, terms: Ints) -> "Screenable":
        """The penalty on these terms alone, with each of its arrays written out in full."""

    @abstractmethod
    def group_norm(self, shape: tuple[int, ...]) -> GroupNorm:
        """The penalty on a w of this shape, flattened."""

    def flat(self, p: int) -> FreeDirections:
        return FreeDirections(np.flatnonzero(np.broadcast_to(self.l1, p) == 0))

    def dual(self, g: Floats) -> float:
        penalised = np.broadcast_to(self.l1, len(g)) > 0
        return float(self.entry(g).max(initial=0.0, where=penalised))

    def support(self, w: Floats) -> Bools:
        """The terms that have left 0."""
        return np.asarray(as_matrix(w).any(axis=1))

    def clip(self, z: Floats) -> Floats:
        """The nearest point within the bounds."""
        return np.minimum(np.maximum(z.T, self.lower), self.upper).T


def factor_array(factors: ArrayLike | None) -> Floats:
    return np.asarray(1.0 if factors is None else factors, dtype=float)


def sign_bounds(signs: ArrayLike | None) -> tuple[Floats, Floats]:
    """The lower and upper bounds that signs of -1, 0 and +1 stand for."""
    signs = np.asarray(0 if signs is None else signs)
    return np.where(signs > 0, 0.0, -np.inf), np.where(signs < 0, 0.0, np.inf)


def pick(values: Floats, terms: Ints) -> Floats:
    """Index an array by term, on its last axis, where a scalar stands for all terms."""
    return values[..., terms] if values.ndim else np.full(len(terms), values)


def spread(values: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """An array by term, with a value for each entry of a w of this shape, flattened."""
    return np.broadcast_to(values, shape[::-1]).T.flatten()


def as_matrix(w: Floats) -> Floats:
    """A view with a column for each response."""
    return w if w.ndim == 2 else w[:, None]
