"""The exact step for total variation, which is the lasso of the jumps between neighbours."""

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.active import ActiveCholesky
from bayesreg.proximal.steps.base import Step


class FusedLassoStep(Step):
    """With w = B v, where B sums the jumps v along the chain, the Hessian in v is B' G B."""

    exact = True

    def __init__(self, quadratic: Quadratic, chain: Ints, factor: float, others: Separable) -> None:
        """`others` is the penalty on the terms outside the chain. It is overwritten."""
        self.quadratic, self._chain, self._lasso = quadratic, chain, others
        others.l1[chain[1:]] = factor
        self._factors = [ActiveCholesky(self._tails(self._tails(G).T)) for G in quadratic.grams()]

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        v, g, slack = (as_matrix(a).T.copy() for a in (w, self._tails(g), slack))
        v[:, self._chain] = np.diff(v[:, self._chain], prepend=0.0)
        for response, factor in enumerate(self._factors):
            factor.minimise(v[response], g[response], self._lasso, lam, slack[response])
        v[:, self._chain] = v[:, self._chain].cumsum(axis=1)
        return v.T.reshape(w.shape)

    def _tails(self, A: Floats) -> Floats:
        """B' A: each row of the chain becomes the sum from there to the chain's end."""
        sums, backward = A.copy(), self._chain[::-1]
        sums[backward] = A[backward].cumsum(axis=0)
        return sums
