"""Total variation, which makes the coefficients piecewise constant along the terms."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties.base import Flat, as_matrix
from bayesreg.proximal.penalties.joint import Joint


class Variation(Joint):
    """R(w) = sum(|w[j + 1] - w[j]|) down the terms, for each response."""

    def value(self, w: Floats) -> float:
        return self.factor * float(np.abs(np.diff(w[self.terms], axis=0)).sum())

    def prox(self, z: Floats, t: float) -> Floats:
        from bayesreg.proximal.kernels.fuse import fuse

        w = np.array(z, dtype=float)
        for column in as_matrix(w).T:
            chain = np.ascontiguousarray(column[self.terms])
            if len(chain) > 1 and t > 0:
                column[self.terms] = fuse(chain, float(t * self.factor))
        return w

    def flat(self, p: int) -> Flat:
        terms = np.arange(p)
        return Flat(np.delete(terms, self.terms), level=terms[self.terms])

    def dual(self, g: Floats) -> float:
        return float(np.abs(g[self.terms].cumsum(axis=0)[:-1]).max(initial=0.0)) / self.factor
