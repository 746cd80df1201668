"""A normal likelihood in which all the entries of eta are correlated. It is no user's family."""

from dataclasses import dataclass

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.families.base import Family, Noise
from bayesreg.proximal import Hessian


class Correlated(Family):
    """log p = -r'Mr / (2 sigma^2), where r is y - eta, flattened.

    It stands `like` another family, and ignores any shift that that one ignores.
    """

    name, parameters, additive, pointwise = "correlated", ("sigma",), True, False

    def __init__(self, M: Floats, like: Family) -> None:
        self.M = M
        vars(self).update(contrasts=like.contrasts, without_shift=like.without_shift)
        self._bound = np.linalg.eigvalsh(M)[-1]

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        return (eta - y) * self.score(y, eta, noise) / 2

    def score(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        return ((y - eta).ravel() @ self.M).reshape(y.shape) / noise["sigma"] ** 2

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.full(y.shape, self._bound / noise["sigma"] ** 2)

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian:
        return _Dense(self.M * weights[0, 0] / noise["sigma"] ** 2)


@dataclass(frozen=True, eq=False)
class _Dense(Hessian):
    M: Floats

    def __matmul__(self, v: Floats) -> Floats:
        return (self.M @ v.ravel()).reshape(v.shape)

    def gram(self, X: Floats, left: Ints, right: Ints) -> Floats:
        every = np.kron(X, np.eye(len(self.M) // len(X)))
        return every[:, left].T @ self.M @ every[:, right]
