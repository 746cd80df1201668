"""Marginal associations z beside an inexact matrix R of their columns' correlations.

The model is z ~ N(R b, c (R + s I)), where b is the effects in standard errors, after Zou,
Carbonetto, Wang and Stephens (2022). s allows for rounding, and for directions that a panel has
too little of. R from m other rows also errs in proportion to b, so c is 1 + b'Rb / m. Both are
estimated at a sparse b, found by forward and backward steps. A z that is wrong is one more such
effect, whose column is a unit vector and not a column of R.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from bayesreg.arrays import Bools, Floats, Ints

# What rounding z to two decimals, with room to spare, may add to each direction's variance.
_LEAST_RIDGE = 1e-4
_MOST_STEPS, _ROUNDS = 40, 4
# In deviance: what an effect must gain beyond 2 log p, and what a wrong z must gain beyond that.
_FOR_EFFECT, _FOR_ERROR = 5.0, 10.0
# And what errors must gain over effects alone, unless one has only the wrong sign.
_UNLESS_FLIPPED = 40.0
# In the sds of a z. A smaller error could not pass for an effect.
_LEAST_ERROR = 4.0


def is_flip(z: Floats, expected: Floats) -> Bools:
    return np.abs(z + expected) < np.abs(z - expected) / 4


class Explanation(NamedTuple):
    """z is `fit`, plus noise, plus `errors` in a few of its entries."""

    fit: Floats
    errors: Floats
    entered: int  # the number of effects and errors
    inflation: float  # c
    ridge: float  # s
    cost: float  # the deviance, and the price of each effect and error

    @property
    def is_wrong(self) -> Bools:
        return np.abs(self.errors) > _LEAST_ERROR * self.inflation**0.5


@dataclass(frozen=True, eq=False)
class Associations:
    """`panel` is the number of rows behind R, or None if they are those behind z."""

    z: Floats
    R: Floats
    panel: int | None

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        return scipy.linalg.eigh(self.R, driver="evd")

    @property
    def least_ridge(self) -> float:
        """A negative eigenvalue shows how far rounding has moved the others."""
        return max(_LEAST_RIDGE - 2 * self.spectrum[0][0].clip(max=0), 1 / (self.panel or np.inf))

    def whitener(self, ridge: float) -> Floats:
        values, vectors = self.spectrum
        return vectors.T / np.sqrt(values.clip(0) + ridge)[:, None]

    @cached_property
    def explanation(self) -> Explanation:
        """Errors stand only if effects on the same terms would not do as well."""
        values, vectors = self.spectrum
        ridge = max(0.1, self.least_ridge)
        for _ in range(_ROUNDS):
            found = self._search(ridge, np.arange(0), True)
            if len(wrong := np.flatnonzero(found.errors)):
                plain = self._search(ridge, wrong, False)
                margin = 0.0 if is_flip(self.z, self.z - found.errors).any() else _UNLESS_FLIPPED
                found = found if found.cost + margin < plain.cost else plain
            ridges = np.geomspace(self.least_ridge, 1 if self.panel else self.least_ridge, 30)
            variances = found.inflation * (values.clip(0) + ridges[:, None])
            squares = ((self.z - found.fit - found.errors) @ vectors) ** 2
            best = ridges[np.sum(np.log(variances) + squares / variances, axis=1).argmin()]
            if ridge == (ridge := best):
                break
        return found._replace(ridge=ridge)

    def _search(self, ridge: float, start: Ints, errors: bool) -> Explanation:
        """Add atoms while any gains its price, then drop the weakest in turn, and keep the best."""
        p, W = len(self.z), self.whitener(ridge)
        atoms, y = np.hstack([W * self.spectrum[0][:, None], *[W] * errors]), W @ self.z
        prices = 2 * np.log(p) + _FOR_EFFECT + _FOR_ERROR * (np.arange(atoms.shape[1]) >= p)
        left = lengths = np.einsum("ij,ij->j", atoms, atoms) + 1e-300
        chosen, basis, scores = np.arange(0), np.empty((p, 0)), y @ atoms
        for step in range(min(_MOST_STEPS, p)):
            gains = scores**2 / left.clip(1e-8 * lengths) - prices
            j = start[step] if step < len(start) else gains.argmax()
            if step >= len(start) and gains[j] < 0:
                break
            if left[j] > 1e-8 * lengths[j]:
                new = (atoms[:, j] - basis @ (atoms[:, j] @ basis)) / left[j] ** 0.5
                chosen, basis = np.append(chosen, j), np.column_stack([basis, new])
                along = new @ atoms
                scores, left = scores - (new @ y) * along, left - along**2
        found = []
        while True:
            b = (inverse := np.linalg.pinv(own := atoms[:, chosen])) @ y
            (every := np.zeros(2 * p))[chosen] = b
            explained = max(float(every[:p] @ (fit := self.R @ every[:p])), 0.0)
            inflation, squares = 1 + explained / (self.panel or np.inf), np.sum((y - own @ b) ** 2)
            noise = max(inflation, squares / p)
            cost = squares / noise + p * np.log(noise) + prices[chosen].sum()
            found.append(Explanation(fit, every[p:], len(chosen), inflation, ridge, cost))
            if not len(chosen):
                return min(found, key=lambda each: each.cost)
            losses = b**2 / np.sum(inverse**2, axis=1) / noise - prices[chosen]
            chosen = np.delete(chosen, losses.argmin())

    def expected(self) -> tuple[Floats, Floats]:
        """Return the mean and the sd of each z, given the effects and the other z's, mended."""
        found = self.explanation
        W, mended = self.whitener(found.ridge), self.z - found.errors
        precisions = np.einsum("ij,ij->j", W, W)
        mean = mended - W.T @ (W @ (mended - found.fit)) / precisions
        return mean, np.sqrt(found.inflation / precisions)

    def excess(self) -> float:
        """Return c if R's own rows could hardly have left so much noise, and otherwise 1.

        Many small effects add to the variance too, but mostly where R's eigenvalues are large.
        """
        (values, vectors), found = self.spectrum, self.explanation
        base = values.clip(0) + self.least_ridge
        squares = ((self.z - found.fit - found.errors) @ vectors) ** 2 / base
        spreads = np.append(0, np.geomspace(1e-4, 1e6, 100))[:, None] * base

        def deviances(variances: Floats) -> Floats:
            return np.sum(np.log(variances) + squares / variances, axis=1)

        noises = np.mean(squares / (1 + spreads), axis=1, keepdims=True).clip(1)
        free = deviances(noises * (1 + spreads))
        return noises.item(free.argmin()) if deviances(1 + spreads).min() > free.min() + 25 else 1.0

    def rows(self) -> tuple[Floats, Floats]:
        """Return X and y for which y ~ N(X b, c I) is the model, the most informative rows last."""
        found = self.explanation
        W = self.whitener(found.ridge)
        return W * self.spectrum[0][:, None], W @ (self.z - found.errors * found.is_wrong)
