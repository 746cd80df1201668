"""The Hessian of the loss on some of the terms, with the intercept minimised out."""

from collections.abc import Callable

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import Columns, cross, square_sums
from bayesreg.proximal.penalties.base import as_matrix


class Quadratic:
    """(X - means)' diag(h) (X - means), for each response's curvature h.

    Minimising over an intercept centres the columns at their means weighted by h.
    """

    def __init__(self, X: Columns, h: Floats, intercept: bool) -> None:
        self.X, self.h, self.intercept = X, h, intercept
        self.total = h.sum(axis=0)
        shape = (X.shape[1], *h.shape[1:])
        self.means = X.T @ h / self.total if intercept else np.zeros(shape)
        self.diagonal = np.empty(shape)
        for diagonal, (weights, means) in zip(
            as_matrix(self.diagonal).T, self.responses(), strict=True
        ):
            diagonal[:] = square_sums(X, weights, means)

    def responses(self) -> list[tuple[Floats, Floats]]:
        """The curvature and the means of each response."""
        return list(zip(as_matrix(self.h).T, as_matrix(self.means).T, strict=True))

    def __matmul__(self, d: Floats) -> Floats:
        return self.X.T @ (self.h * (self.X @ d - (self.means * d).sum(axis=0)))

    def grams(self) -> list[Floats]:
        """The Hessian of each response, written out."""
        return [cross(self.X, self.X, h, means, means) for h, means in self.responses()]


def largest_eigenvalue(times: Callable[[Floats], Floats], shape: tuple[int, ...]) -> float:
    """Estimate it, from below, by power iteration."""
    v, value = np.random.default_rng(0).standard_normal(shape), 0.0
    for _ in range(200):
        v = times(v / np.linalg.norm(v))
        value, previous = float(np.linalg.norm(v)), value
        if value <= previous * (1 + 1e-4):
            break
    return value
