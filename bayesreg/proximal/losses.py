"""The smooth part of the objective, as a function of the linear predictor."""

from abc import ABC, abstractmethod

import numpy as np

from bayesreg.arrays import Floats, Ints


class Hessian(ABC):
    """The second derivatives of a loss that ties entries of eta together.

    The default `gram` serves an eta of one column, and gives `@` several changes side by side.
    """

    @abstractmethod
    def __matmul__(self, v: Floats) -> Floats:
        """Return the Hessian times a change in eta, of shape (n, k)."""

    def of_intercept(self, column: int, shape: tuple[int, ...]) -> Floats:
        """Return the Hessian times a rise of 1 in one column of an eta of this shape."""
        return self @ np.tile(np.eye(shape[1])[column], (shape[0], 1))

    def gram(self, X: Floats, left: Ints, right: Ints) -> Floats:
        """Return X' H X between two lists of positions in w, of shape (terms, k), flattened."""
        return (X.T @ (self @ X[:, right]))[left]


class Loss(ABC):
    """A smooth function of eta, of shape (n,) or (n, k), already weighted and divided by n."""

    quadratic = False
    """Whether the curvature is constant, so that a Newton step needs no line search."""

    shape: tuple[int, ...]
    """The shape of eta."""

    @abstractmethod
    def value(self, eta: Floats) -> float:
        """The loss, which may be inf on overflow."""

    @abstractmethod
    def gradient(self, eta: Floats) -> Floats:
        """The first derivative in each entry of eta."""

    @abstractmethod
    def curvature(self, eta: Floats) -> Floats:
        """The second derivative in each entry, or a positive stand-in where that is negative."""

    def hessian(self, eta: Floats) -> Hessian | None:
        """Return the Hessian if it is not diagonal. The `curvature` must then lie above it."""
        return None


class Squares(Loss):
    """sum(weights * (y - eta)^2) / (2 n). With data reduced to a triangle, n is not len(y)."""

    quadratic = True

    def __init__(self, y: Floats, n: float, weights: Floats | None = None) -> None:
        self.y = np.asarray(y, dtype=float)
        self.shape = self.y.shape
        rows = 1.0 if weights is None else np.asarray(weights).T
        self._curvature = (np.ones(self.y.shape).T * rows / n).T

    def value(self, eta: Floats) -> float:
        return float(np.sum(self._curvature * (eta - self.y) ** 2)) / 2

    def gradient(self, eta: Floats) -> Floats:
        return self._curvature * (eta - self.y)

    def curvature(self, eta: Floats) -> Floats:
        return self._curvature
