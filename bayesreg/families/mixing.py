"""A linear map that mixes the columns of eta before a likelihood sees it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.proximal import Hessian


class Mixing(NamedTuple):
    """A linear map of eta about a `centre`, in which the theta of X moves by a further `change`."""

    X: Floats
    change: Floats  # of theta, flattened
    inverse: Floats  # of X
    centre: Floats

    def __call__(self, eta: Traced) -> Traced:
        theta = self.inverse @ (eta - self.centre)
        return eta + self.X @ (self.change @ theta.ravel()).reshape(theta.shape)

    def transposed(self, score: Floats) -> Floats:
        slope = self.X.T @ score
        return score + self.inverse.T @ (slope.ravel() @ self.change).reshape(slope.shape)


@dataclass(frozen=True, eq=False)
class MixedHessian(Hessian):
    mixing: Mixing
    inner: Hessian | Floats  # or its diagonal

    def __matmul__(self, v: Floats) -> Floats:
        moved = self.mixing._replace(centre=0 * v)(v)
        pushed = self.inner @ moved if isinstance(self.inner, Hessian) else self.inner * moved
        return self.mixing.transposed(pushed)

    def gram(self, X: Floats, left: Ints, right: Ints) -> Floats:
        units = np.eye(k := self.mixing.centre.shape[1])
        pushed = (self @ np.outer(X[:, j // k], units[j % k]) for j in right)
        columns = [(X.T @ each).ravel()[left] for each in pushed]
        return np.reshape(columns, (len(right), len(left))).T
