"""The exact step for a separable penalty, from a Gram block and its Cholesky factor."""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.penalties import Separable
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.base import Step


class ActiveSet(Step):
    """Solves each response by `kernels.pivot`, and keeps the factors from one call to the next."""

    exact = True

    def __init__(self, quadratic: Quadratic, penalty: Separable) -> None:
        self.quadratic, self._penalty = quadratic, penalty
        self._factors = [_Factor(G) for G in quadratic.grams()]

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        new, g, slack = (as_matrix(a).T.copy() for a in (w, g, slack))
        for response, factor in enumerate(self._factors):
            factor.minimise(new[response], g[response], self._penalty, lam, slack[response])
        return new.T.reshape(w.shape)


class _Factor:
    def __init__(self, G: Floats) -> None:
        self.G, self.L = np.ascontiguousarray(G), np.empty(G.shape)
        self.active = np.empty(len(G), dtype=np.int64)
        self.size, self.lam = 0, np.nan

    def minimise(self, w: Floats, g: Floats, penalty: Separable, lam: float, slack: Floats) -> None:
        from bayesreg.proximal.kernels.pivot import pivot

        if lam != self.lam and penalty.l2.any():
            self.size = 0
        self.lam = lam
        terms = (lam * penalty.l1, lam * penalty.l2, penalty.lower, penalty.upper)
        self.size = pivot(self.G, self.L, self.active, self.size, w, g, *terms, slack)
