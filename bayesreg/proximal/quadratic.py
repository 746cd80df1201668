"""The Hessian of the loss on some of the terms, with the intercept minimised out."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.columns import Columns, cross, square_sums, take, weighted_rows
from bayesreg.proximal.penalties.base import as_matrix

SMALL = 200
MOST_CELLS = 4_000_000

Built = TypeVar("Built")


class Quadratic:
    """(X - means)' diag(h) (X - means), for each response's curvature h.

    Minimising over an intercept centres the columns at their means weighted by h.
    """

    def __init__(self, X: Columns, h: Floats, intercept: bool) -> None:
        self.X, self.h, self._intercept = X, h, intercept
        self.total = h.sum(axis=0)
        self.sums = X.T @ h
        self.means = self.sums / self.total * intercept
        diagonals = [square_sums(X, h, means) for h, means in self.responses()]
        self.diagonal = np.transpose(diagonals).reshape(self.means.shape)
        self.small = self.means.size <= SMALL
        self._hessian: Floats | None = None

    def __matmul__(self, d: Floats) -> Floats:
        if self.small:
            return (self.hessian() @ d.ravel()).reshape(d.shape)
        eta = self.X @ d
        if self._intercept:
            eta -= (self.means * d).sum(axis=0)
        return self.X.T @ (self.h * eta)

    def reduced(self, g: Floats, pull: Floats) -> Floats:
        """Return the gradient in w once the intercept, whose gradient is `pull`, is minimised."""
        return g - self.means * pull

    def shift(self, d: Floats, pull: Floats) -> Floats:
        """Return how far the best intercept falls as w moves by d."""
        return pull / self.total + (self.means * d).sum(axis=0)

    def repeated(self) -> Callable[[Floats], Floats]:
        """The product for use thousands of times: by the Gram matrices if they are the smaller."""
        n, p = self.X.shape
        if self.small or p > n or p * self.means.size > MOST_CELLS:
            return self.__matmul__
        grams = self.grams()
        if grams[0] is grams[-1]:
            return lambda d: grams[0] @ d
        stack = np.array(grams)
        return lambda d: (stack @ d.T[:, :, None])[:, :, 0].T

    def rough(self) -> Callable[[Floats], Floats]:
        """The product in single precision where that is faster, for finding a direction."""
        if not isinstance(self.X, np.ndarray) or self.h.ndim > 1:
            return self.__matmul__
        # Unit columns and a unit vector keep the numbers within single precision's range.
        sizes = np.sqrt(np.where(self.diagonal > 0, self.diagonal, 1))
        root = weighted_rows(self.X, self.h, self.means)
        single = np.divide(root, sizes, out=np.empty(root.shape, np.float32, order="F"))

        def times(d: Floats) -> Floats:
            length = np.linalg.norm(d * sizes) or 1.0
            unit = (d * sizes / length).astype(np.float32)
            return (single.T @ (single @ unit)) * (sizes * length)

        return times

    def responses(self) -> list[tuple[Floats, Floats]]:
        """The curvature and the means of each response."""
        return list(zip(as_matrix(self.h).T, as_matrix(self.means).T, strict=True))

    def each(self, build: Callable[[Floats, Floats], Built]) -> list[Built]:
        """`build(h, means)` for each response; only once if they all have one curvature."""
        responses, h = self.responses(), as_matrix(self.h)
        if len(responses) == 1 or (h == h[:, :1]).all():
            return [build(*responses[0])] * len(responses)
        return [build(*response) for response in responses]

    def grams(self) -> list[Floats]:
        """The Hessian of each response, written out."""
        return self.each(lambda h, means: cross(self.X, self.X, h, means, means))

    def hessian(self) -> Floats:
        """The Hessian in w flattened, written out."""
        if self._hessian is None:
            grams = self.grams()
            self._hessian = np.zeros((self.means.size,) * 2)
            for response, G in enumerate(grams):
                self._hessian[response :: len(grams), response :: len(grams)] = G
        return self._hessian

    def exchange(self, X: Columns, slots: Ints) -> list[Floats]:
        """Take an X with new columns at `slots`. Returns those columns of each Gram matrix."""
        new = self.replace(X, slots)
        return self.each(lambda h, means: cross(X, new, h, means, means[slots]))

    def replace(self, X: Columns, slots: Ints) -> Columns:
        """Take an X with new columns at `slots`, and return those."""
        new = Quadratic(take(X, slots), self.h, self._intercept)
        self.X, self._hessian = X, None
        self.sums[slots], self.means[slots] = new.sums, new.means
        self.diagonal[slots] = new.diagonal
        return new.X


def largest_eigenvalue(times: Callable[[Floats], Floats], shape: tuple[int, ...]) -> float:
    """Estimate it, from below, by power iteration."""
    v: Floats = np.random.default_rng(0).standard_normal(shape)
    value = 0.0
    for _ in range(200):
        v = times(v / np.linalg.norm(v))
        value, previous = float(np.linalg.norm(v)), value
        if value <= previous * (1 + 1e-4):
            break
    return value
