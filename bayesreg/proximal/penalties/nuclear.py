"""The nuclear norm, which lowers the rank of the coefficients of several responses."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Flat, as_matrix
from bayesreg.proximal.penalties.joint import Joint


class Nuclear(Joint):
    """R(W) = the sum of the singular values of W. Its prox is their soft threshold."""

    def value(self, w: Floats) -> float:
        return self.factor * float(_singular_values(w[self.terms]).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        w = np.array(z, dtype=float)
        U, s, Vt = np.linalg.svd(as_matrix(w)[self.terms], full_matrices=False)
        as_matrix(w)[self.terms] = (U * np.maximum(s - t * self.factor, 0)) @ Vt + 0.0
        return w

    def flat(self, p: int) -> Flat:
        return Flat(np.delete(np.arange(p), self.terms))

    def dual(self, g: Floats) -> float:
        return float(_singular_values(g[self.terms]).max(initial=0.0)) / self.factor


def _singular_values(w: Floats) -> Floats:
    return np.linalg.svd(as_matrix(w), compute_uv=False)
