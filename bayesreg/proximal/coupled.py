"""The Hessian of a loss that ties the entries of eta together, with the intercept minimised out.

Its diagonal alone would leave Newton's method with only linear convergence.
"""

from collections.abc import Callable

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.memory import check_memory
from bayesreg.proximal.columns import Columns, dense, take, times
from bayesreg.proximal.losses import Hessian
from bayesreg.proximal.penalties.base import as_matrix
from bayesreg.proximal.quadratic import Quadratic

# The Hessian may be singular. Its diagonal is raised by this share, which is above its rounding.
_DAMPING = 1e-10


class CoupledQuadratic(Quadratic):
    """X' (H - H 1 (1' H 1)^+ 1' H) X, where 1 has a column for each response's intercept.

    diag(h) must lie above H. The inherited sums, means and diagonal are those of that bound, so a
    step that relies on them still descends. An entry is a position in w flattened.
    """

    def __init__(self, X: Columns, h: Floats, intercept: bool, H: Hessian) -> None:
        super().__init__(X, h, intercept)
        self._H, self._k = H, as_matrix(h).shape[1]
        size = 16 * (X.shape[1] + 2) * self._k**2
        check_memory(size, "Newton's step for the intercepts", "the terms or the classes")
        cross, among = self._against_intercepts(X)
        values, vectors = np.linalg.eigh(among)
        seen = (values > _DAMPING * values.max()) & intercept
        self._root = vectors[:, seen] / np.sqrt(values[seen])  # of the pseudo-inverse of 1' H 1
        self._loadings = cross @ self._root  # of shape (terms, k, directions of the intercept)

    def __matmul__(self, d: Floats) -> Floats:
        if self.small:
            return super().__matmul__(d)
        pushed = self._H @ as_matrix(times(self.X, d))
        return self.reduced((self.X.T @ pushed).reshape(d.shape), pushed.sum(axis=0))

    def reduced(self, g: Floats, pull: Floats) -> Floats:
        return g - (self._loadings @ (np.ravel(pull) @ self._root)).reshape(g.shape)

    def shift(self, d: Floats, pull: Floats) -> Floats:
        along = np.ravel(pull) @ self._root + np.tensordot(as_matrix(d), self._loadings)
        return (self._root @ along).reshape(pull.shape)

    def replace(self, X: Columns, slots: Ints) -> Columns:
        new = super().replace(X, slots)
        self._loadings[slots] = self._against_intercepts(new)[0] @ self._root
        return new

    def repeated(self) -> Callable[[Floats], Floats]:
        return super().repeated() if self._k == 1 else self.__matmul__

    def rough(self) -> Callable[[Floats], Floats]:
        return self.__matmul__

    def grams(self) -> list[Floats]:
        """With several responses these are the bound's, since they leave out the cross terms."""
        return [self.hessian()] if self._k == 1 else super().grams()

    def hessian(self) -> Floats:
        if self._hessian is None:
            self._hessian = self.gram(np.arange(self.means.size))
        return self._hessian

    def gram(self, entries: Ints, chosen: Ints | None = None) -> Floats:
        """Return the Hessian among these entries, or only the `chosen` columns of that."""
        # Its factor and two working copies are as large.
        check_memory(32 * len(entries) ** 2, "Newton's step", "the terms or the classes")
        terms, responses = np.divmod(entries, self._k)
        used, place = np.unique(terms, return_inverse=True)
        rows, every = place * self._k + responses, np.arange(len(entries))
        columns, chosen = (rows, every) if chosen is None else (rows[chosen], chosen)
        G = self._H.gram(dense(take(self.X, used)), rows, columns)
        loadings = self._loadings[terms, responses]
        G -= loadings @ loadings[chosen].T
        G[chosen, np.arange(len(chosen))] += _DAMPING * self.diagonal.ravel()[entries[chosen]]
        return G

    def _against_intercepts(self, X: Columns) -> tuple[Floats, Floats]:
        """Return X' H 1, of shape (terms, k, k), and 1' H 1. All of H 1 could be far larger."""
        (n, p), k = X.shape, self._k
        if p < k:  # a pass over eta for each term is then the quicker
            entries = np.arange((p + 1) * k)
            G = self._H.gram(np.column_stack([dense(X), np.ones(n)]), entries, entries[-k:])
            return G[:-k].reshape(p, k, k), G[-k:]
        cross, among = np.empty((p, k, k)), np.empty((k, k))
        for column in range(k):
            pushed = self._H.of_intercept(column, (n, k))
            cross[..., column], among[column] = X.T @ pushed, pushed.sum(axis=0)
        return cross, among
