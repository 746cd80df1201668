"""The Hessian of a loss that ties the entries of eta together, with the intercept minimised out.

Its diagonal alone would leave Newton's method with only linear convergence.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement, product

import numpy as np

from bayesreg.arrays import Floats, Ints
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
        self._H, (n, self._k) = H, as_matrix(h).shape
        ones = np.eye(self._k)[:, None] * np.ones((n, 1))
        self._H1 = np.stack([H @ one for one in ones], axis=-1)  # of shape (n, k, k)
        values, vectors = np.linalg.eigh(self._H1.sum(axis=0))
        seen = (values > _DAMPING * values.max()) & intercept
        self._root = vectors[:, seen] / np.sqrt(values[seen])  # of the pseudo-inverse of 1' H 1
        self._loadings = self._load(X)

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
        self._loadings[slots] = self._load(new := super().replace(X, slots))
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

    def gram(self, entries: Ints) -> Floats:
        """Return the Hessian among these entries."""
        terms, responses = np.divmod(entries, self._k)
        members = [np.flatnonzero(responses == c) for c in range(self._k)]
        columns = [dense(take(self.X, terms[at])) for at in members]
        G = np.empty((len(entries),) * 2)
        for c, d in combinations_with_replacement(range(self._k), 2):
            block, at = columns[c].T @ self._H.block(c, d, columns[d]), (members[c], members[d])
            G[np.ix_(*at)] = block
            if c < d:
                G[np.ix_(*at[::-1])] = block.T
        return self._finished(G, entries, np.arange(len(entries)))

    def gram_columns(self, entries: Ints, chosen: Ints) -> Floats:
        """Return a few of that matrix's columns."""
        terms, responses = np.divmod(entries[chosen], self._k)
        new, pushed = dense(take(self.X, terms)), np.empty((len(chosen), self._k, len(self.h)))
        for d, c in product(np.unique(responses), range(self._k)):
            pushed[responses == d, c] = self._H.block(c, d, new[:, responses == d]).T
        every = self.X.T @ pushed.reshape(-1, len(self.h)).T
        G = every.reshape(len(every), len(chosen), -1)[entries // self._k, :, entries % self._k]
        return self._finished(G, entries, chosen)

    def _finished(self, G: Floats, entries: Ints, chosen: Ints) -> Floats:
        loadings = self._loadings[np.divmod(entries, self._k)]
        G -= loadings @ loadings[chosen].T
        G[chosen, np.arange(len(chosen))] += _DAMPING * self.diagonal.ravel()[entries[chosen]]
        return G

    def _load(self, X: Columns) -> Floats:
        """Return X' H 1 times the root, of shape (terms, k, directions of the intercept)."""
        cross = X.T @ self._H1.reshape(len(self._H1), -1)
        return cross.reshape(-1, self._k, self._k) @ self._root
