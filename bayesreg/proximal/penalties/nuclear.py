"""The nuclear norm, which lowers the rank of the coefficients of several responses."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import FreeDirections, Penalty, as_matrix
from bayesreg.proximal.penalties.separable import Box


class Nuclear(Penalty):
    """R(W) is `factor` times the sum of W's singular values. Its prox is their soft threshold."""

    def __init__(self, factor: float = 1.0) -> None:
        self.factor = float(factor)

    def value(self, w: Floats) -> float:
        return self.factor * float(np.linalg.svdvals(as_matrix(w)).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        U, s, Vt = np.linalg.svd(as_matrix(z), full_matrices=False)
        return ((U * np.maximum(s - t * self.factor, 0)) @ Vt).reshape(z.shape) + 0.0

    def at_zero(self) -> Box:
        return Box()

    def flat(self, p: int) -> FreeDirections:
        return FreeDirections(np.arange(0))

    def dual(self, g: Floats) -> float:
        return float(np.linalg.svdvals(as_matrix(g)).max(initial=0.0)) / self.factor
