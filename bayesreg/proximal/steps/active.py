"""The exact step for a separable penalty, from a Gram matrix and its Cholesky factor."""

from contextlib import suppress

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.proximal.columns import Columns
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.base import Step


class ActiveSet(Step):
    """Solves each response by `kernels.pivot`, and keeps the factors from one call to the next."""

    exact = True

    def __init__(self, quadratic: Quadratic, penalty: Separable) -> None:
        self.quadratic, self.penalty = quadratic, penalty
        self._factors = [ActiveCholesky(G) for G in quadratic.grams()]

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        new, g, slack = (as_matrix(a).T.copy() for a in (w, g, slack))
        for response, factor in enumerate(self._factors):
            penalty = self.penalty.of_response(response)
            factor.minimise(new[response], g[response], penalty, lam, slack[response])
        return new.T.reshape(w.shape)

    def exchange(self, X: Columns, slots: Ints) -> None:
        """Give the `slots`, whose terms rest at 0, to other terms. The factors stay valid."""
        for factor, new in zip(self._factors, self.quadratic.exchange(X, slots), strict=True):
            factor.G[:, slots], factor.G[slots] = new, new.T


class ActiveCholesky:
    """A Gram matrix G, and the Cholesky factor L of its block on `active[:size]`."""

    def __init__(self, G: Floats) -> None:
        self.G, self.L = np.ascontiguousarray(G), np.empty(G.shape)
        self.active = np.empty(len(G), dtype=np.int64)
        self.size, self.l2 = 0, np.zeros(len(G))

    def minimise(self, w: Floats, g: Floats, penalty: Separable, lam: float, slack: Floats) -> None:
        """Change w, where the gradient is g, into the minimiser."""
        from bayesreg.proximal.kernels.pivot import pivot

        l2 = lam * penalty.l2
        factored = self.active[: self.size]
        if (l2[factored] != self.l2[factored]).any():
            self.size = 0
        if self.size == 0 and np.count_nonzero(w) > 100:
            moving = (w != 0) & (penalty.lower < w) & (w < penalty.upper)
            self._factorise(np.flatnonzero(moving), l2)
        terms = lam * penalty.l1, l2, penalty.lower, penalty.upper
        self.size, self.l2 = pivot(self.G, self.L, self.active, self.size, w, g, *terms, slack), l2

    def _factorise(self, active: Ints, l2: Floats) -> None:
        """LAPACK is quicker than a row at a time. A singular block is left to the kernel."""
        block, size = self.G[active][:, active], len(active)
        block.flat[:: size + 1] += l2[active] + np.finfo(float).eps * len(self.G) * block.diagonal()
        with suppress(np.linalg.LinAlgError):
            self.L[:size, :size] = np.linalg.cholesky(block)
            self.active[:size], self.size = active, size
