"""The group lasso (Yuan and Lin, 2006), which keeps or drops whole groups of terms."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.proximal.penalties.base import (
    Screenable,
    as_matrix,
    factor_array,
    pick,
    sign_bounds,
    spread,
)
from bayesreg.proximal.penalties.group_norm import GroupNorm
from bayesreg.proximal.penalties.separable import Box


class GroupL2(Screenable):
    """R(w) = sum over groups of factor * sqrt(size) * |w_g|.

    With k responses a group is its rows of w, and its size is k times its number of terms.
    """

    def __init__(
        self, groups: ArrayLike, factors: ArrayLike | None = None, signs: ArrayLike | None = None
    ) -> None:
        _, self.groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        self._factors = factor_array(factors)
        self._signs = np.asarray(0 if signs is None else signs)
        self.l1 = self._factors * np.sqrt(sizes[self.groups])
        self.lower, self.upper = sign_bounds(signs)

    def weights(self, w: Floats) -> Floats:
        """factor * sqrt(size) of each term's group."""
        return self.l1 * np.sqrt(as_matrix(w).shape[1])

    def lengths(self, w: Floats) -> Floats:
        """|w_g| of each term's group."""
        return np.sqrt(np.bincount(self.groups, (as_matrix(w) ** 2).sum(axis=1)))[self.groups]

    def directions(self, w: Floats) -> Floats:
        """w_g / |w_g|, or 0 in a group that is 0."""
        lengths = self.lengths(w)
        return (w.T / np.where(lengths > 0, lengths, 1)).T

    def value(self, w: Floats) -> float:
        return float(((w * self.directions(w)).T * self.weights(w)).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        # Shrinking keeps a point in its cone, so the signs can be imposed first.
        z = self.clip(z)
        lengths = self.lengths(z)
        kept = np.maximum(lengths - t * self.weights(z), 0) / np.where(lengths > 0, lengths, 1)
        return (z.T * kept).T + 0.0

    def violation(self, w: Floats, g: Floats, lam: float, t: float) -> Floats:
        """The prox residual in the limit of a short step, where it is largest."""
        slope = g + (lam * self.weights(w) * self.directions(w).T).T
        moving = np.where(w == 0, self.clip(-slope), slope)
        return np.abs(np.where(self.lengths(w) > 0, moving.T, self.prox(-g, lam).T).T)

    def entry(self, g: Floats) -> Floats:
        pull = self.lengths(self.clip(-g))
        return np.divide(pull, self.weights(g), out=np.full(len(g), np.inf), where=self.l1 > 0)

    def support(self, w: Floats) -> Bools:
        return self.lengths(w) > 0

    def restrict(self, terms: Ints) -> "GroupL2":
        """The terms must be whole groups."""
        return GroupL2(self.groups[terms], pick(self._factors, terms), pick(self._signs, terms))

    def group_norm(self, shape: tuple[int, ...]) -> GroupNorm:
        arrays = self.groups, self.weights(np.empty(shape)), np.zeros(()), self.lower, self.upper
        return GroupNorm(*(spread(a, shape) for a in arrays))

    def at_zero(self) -> Box:
        return Box(self.lower, self.upper)
