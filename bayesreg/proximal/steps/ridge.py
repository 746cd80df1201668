"""Ridge and least squares by the singular value decomposition, which serves every lam.

Tall rows are first reduced to a triangle. The Newton loop repeats the step on the true residual,
which makes these the corrected seminormal equations (Bjorck, 1987): as accurate as a solve by QR.
"""

import numpy as np

from bayesreg.arrays import Floats
from bayesreg.proximal.columns import triangular, weighted_rows
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.penalties.separable import Separable
from bayesreg.proximal.quadratic import Quadratic
from bayesreg.proximal.steps.base import Step


class Ridge(Step):
    """The step for a dense X and a penalty with no kink and no bound."""

    exact = True

    def __init__(self, quadratic: Quadratic, penalty: Separable) -> None:
        self.quadratic, self._l2 = quadratic, penalty.l2
        X = np.asarray(quadratic.X)
        self._inverses = quadratic.each(
            lambda h, means: _Inverse(weighted_rows(X, h, means), penalty.l2)
        )

    def fewest(self, lam: float) -> int:
        """The gradient does not show an error along the least eigenvectors."""
        return 1 if max(inverse.condition(lam) for inverse in self._inverses) < 1e4 else 3

    def __call__(self, w: Floats, g: Floats, lam: float, slack: Floats) -> Floats:
        slopes = as_matrix(g).T + lam * self._l2 * as_matrix(w).T
        steps = [inverse(v, lam) for inverse, v in zip(self._inverses, slopes, strict=True)]
        return w - np.transpose(steps).reshape(w.shape)


class _Inverse:
    """(A'A + lam diag(l2))^-1, with the unpenalised columns eliminated first."""

    def __init__(self, A: Floats, l2: Floats) -> None:
        self.free, rows = l2 == 0, max(A.shape)
        A = triangular(A) if len(A) > 2 * A.shape[1] else A
        # Unit columns, so that the rank does not depend on their sizes.
        sizes = np.linalg.norm(A[:, self.free], axis=0)
        sizes[sizes == 0] = 1.0
        U, s, Vt = np.linalg.svd(A[:, self.free] / sizes, full_matrices=False)
        rank = s > s.max(initial=0.0) * np.finfo(float).eps * 4 * np.sqrt(rows)
        U, self.whiten = U[:, rank], Vt[rank] / s[rank, None] / sizes
        self.free_condition = (s[0] / s[rank][-1]) ** 2 if rank.any() else 1.0

        self.root = np.sqrt(l2[~self.free])
        penalised = A[:, ~self.free] / self.root
        self.overlap = U.T @ penalised
        _, s, self.Vt = np.linalg.svd(penalised - U @ self.overlap, full_matrices=False)
        self.eigenvalues = s**2

    def condition(self, lam: float) -> float:
        """A bound on the condition number of each of the two solves."""
        return max(self.free_condition, self.eigenvalues[0] / lam if len(self.root) else 1.0)

    def __call__(self, v: Floats, lam: float) -> Floats:
        free = self.whiten @ v[self.free]
        rest = v[~self.free] / self.root - free @ self.overlap
        seen = self.Vt @ rest
        penalised = (seen / (self.eigenvalues + lam)) @ self.Vt
        if len(seen) < len(rest):
            penalised += (rest - seen @ self.Vt) / lam
        result = np.empty(len(v))
        result[self.free] = (free - self.overlap @ penalised) @ self.whiten
        result[~self.free] = penalised / self.root
        return result
