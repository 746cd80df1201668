"""The form that the lasso, ridge, bounds and groups share, and its smooth faces."""

from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class GroupNorm:
    """R(w) = sum over groups of l1 |w_b|, plus sum(l2 w^2) / 2, for lower <= w <= upper.

    Here w is flat, and each array has a value for each of its entries. `labels` numbers the
    groups from 0; None makes each entry a group.
    """

    labels: Ints | None
    l1: Floats
    l2: Floats
    lower: Floats
    upper: Floats

    def sums(self, v: Floats) -> Floats:
        """For each entry, the sum over its group."""
        if self.labels is None:
            return v
        return np.asarray(np.bincount(self.labels, v), dtype=float)[self.labels]

    def lengths(self, w: Floats) -> Floats:
        return np.abs(w) if self.labels is None else np.sqrt(self.sums(w * w))

    def rise(self, w: Floats, new: Floats) -> float:
        """R(new) - R(w), free of the cancellation that would hide a small step's effect."""
        squares, lengths = (new - w) * (new + w), self.lengths(new) + self.lengths(w)
        return float(squares @ (self.l1 / np.where(lengths > 0, lengths, 1) + self.l2 / 2))


class Face:
    """lam R around w, in the entries that are at no kink and no bound, where it is smooth.

    With u = w_b / |w_b|, a group's norm has gradient u and Hessian (I - u u') / |w_b|.
    """

    def __init__(self, norm: GroupNorm, w: Floats, lam: float, diagonal: Floats) -> None:
        self._norm, self._w = norm, w
        lengths = norm.lengths(w)
        self._lengths = np.where(lengths > 0, lengths, np.inf)
        self._u = w / self._lengths
        self._ridge = lam * norm.l2
        self._bend = lam * norm.l1 / self._lengths * (norm.labels is not None)
        self.slope = lam * norm.l1 * self._u + self._ridge * w

        diagonal = diagonal + self._ridge
        inside = (norm.lower < w) & (w < norm.upper) & (diagonal + self._bend > 0)
        self.moving = inside & ((lengths > 0) | (norm.l1 == 0))
        self._inverse = self.moving / np.where(self.moving, diagonal + self._bend, 1)
        # Sherman and Morrison's formula for the inverse of diagonal + bend (I - u u').
        self._v = self._inverse * self._u
        rest = norm.sums(self._v * self._u * diagonal)
        self._boost = self._v * self._bend / np.where(rest > 0, rest, np.inf)

    def __matmul__(self, d: Floats) -> Floats:
        """The Hessian times d."""
        if self._norm.labels is None:
            return self._ridge * d
        return self._ridge * d + self._bend * (d - self._u * self._norm.sums(self._u * d))

    def hessian(self) -> Floats:
        """The Hessian in the moving entries, written out."""
        at = self.moving
        H = np.diag(self._ridge[at] + self._bend[at])
        if self._norm.labels is not None:
            labels, u = self._norm.labels[at], self._u[at]
            H -= np.outer(self._bend[at] * u, u) * (labels[:, None] == labels)
        return H

    def precondition(self, v: Floats) -> Floats:
        """Solve with the Hessian plus the loss's diagonal. Entries at rest get 0."""
        if self._norm.labels is None:
            return self._inverse * v
        return self._inverse * v + self._boost * self._norm.sums(self._v * v)

    def stops(self, d: Floats) -> tuple[Floats, Floats]:
        """For each entry, the length of step along d that reaches a bound, and a kink."""
        norm = self._norm
        bound = np.where(d > 0, norm.upper, norm.lower)
        inward = -norm.sums(self._u * d) * (norm.l1 > 0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            to_bound = np.where(d != 0, (bound - self._w) / d, np.inf)
            to_kink = np.where(inward > 0, self._lengths / inward, np.inf)
        return to_bound, to_kink

    def move(self, d: Floats, length: float, stops: tuple[Floats, Floats]) -> Floats:
        """w + length * d, with each entry held where it leaves the face."""
        bound = np.where(d > 0, self._norm.upper, self._norm.lower)
        new = np.where(stops[0] <= length, bound, self._w + length * d)
        return np.where(stops[1] <= length, 0.0, new)
