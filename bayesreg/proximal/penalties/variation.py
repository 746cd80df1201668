"""Total variation, which makes the coefficients piecewise constant along the terms."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import FreeDirections, Penalty, as_matrix
from bayesreg.proximal.penalties.separable import Box


class Variation(Penalty):
    """R(w) = factor * sum(|w[j + 1] - w[j]|) down the terms, for each response."""

    def __init__(self, factor: float = 1.0) -> None:
        self.factor = float(factor)

    def value(self, w: Floats) -> float:
        return self.factor * float(np.abs(np.diff(w, axis=0)).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        from bayesreg.proximal.kernels.fuse import fuse

        w = np.array(z, dtype=float)
        for column in as_matrix(w).T if len(w) > 1 and t > 0 else ():
            column[:] = fuse(np.ascontiguousarray(column), float(t * self.factor))
        return w

    def at_zero(self) -> Box:
        return Box()

    def flat(self, p: int) -> FreeDirections:
        return FreeDirections(np.arange(0), level=np.arange(p))

    def dual(self, g: Floats) -> float:
        return float(np.abs(g.cumsum(axis=0)[:-1]).max(initial=0.0)) / self.factor
