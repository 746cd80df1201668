"""Standardised data and a family, posed as a problem for the proximal core."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayesreg.arrays import Floats, Ints
from bayesreg.design.standardise import Standardised
from bayesreg.families import Family, Noise
from bayesreg.proximal import Loss, Penalty, Problem, Solution, SparseColumns, Squares


@dataclass(frozen=True, eq=False)
class Rows:
    """eta = offset + intercept + X w.

    In a quadratic family y is centred and has its offset taken out, and dense X is centred too,
    so no intercept is left to fit. A tall table is then only its few reduced rows.
    """

    X: Any  # dense, or SparseColumns
    y: Floats
    weights: Floats | None
    offset: Floats | None
    n: float
    family: Family
    intercept: bool

    @classmethod
    def of(cls, data: Standardised, family: Family) -> "Rows":
        if data.reduced:
            return cls(*data.factor(), None, None, data.n, family, False)
        design, intercept = data.design, data.recipe.intercept
        X = (
            SparseColumns.of(design.X[:, data.kept], data.center, data.scale, data.sd)
            if data.sparse
            else data.matrix
        )
        if family.quadratic:
            y = data.y_less_offset - data.y_moments[0]
            return cls(X, y, design.weights, None, data.n, family, False)
        return cls(X, design.y, design.weights, design.offset, data.n, family, intercept)

    def problem(self, penalty: Penalty, noise: Noise) -> Problem:
        if self.family.quadratic:
            return Problem(self.X, Squares(self.y, self.n, self.weights), penalty, self.intercept)
        return Problem(self.X, Likelihood(self, noise), penalty, self.intercept)

    def eta(self, solution: Solution) -> Floats:
        return self.shifted(self.X @ solution.w + solution.intercept)

    def shifted(self, eta: Floats) -> Floats:
        return eta if self.offset is None else (eta.T + self.offset).T

    def weighted(self, values: Floats) -> Floats:
        return values if self.weights is None else (values.T * self.weights).T

    def mean(self, values: Floats) -> float:
        """Over the rows, by weight, and over the responses."""
        return float(self.weighted(values).sum() / (self.n * self.y[0].size))

    def columns(self, chosen: Ints) -> "Rows":
        """The same rows with only these columns, dense."""
        X = self.X
        if isinstance(X, SparseColumns):
            return replace(
                self, X=(X.matrix[:, chosen].toarray() - X.center[chosen]) / X.scale[chosen]
            )
        return (
            self if np.array_equal(chosen, np.arange(X.shape[1])) else replace(self, X=X[:, chosen])
        )


class Likelihood(Loss):
    """sigma^2 times the mean negative log-likelihood, with the family's parameters held."""

    def __init__(self, rows: Rows, noise: Noise) -> None:
        self.rows, self.noise, self.shape = rows, noise, rows.y.shape
        self.share = rows.weighted(np.full(self.shape, noise.get("sigma", 1.0) ** 2 / rows.n))

    def value(self, eta: Floats) -> float:
        total = float(self._each(self.rows.family.loss, eta).sum())
        return total if np.isfinite(total) else np.inf

    def gradient(self, eta: Floats) -> Floats:
        return -self._each(self.rows.family.score, eta)

    def curvature(self, eta: Floats) -> Floats:
        return self._each(self.rows.family.curvature, eta)

    def _each(self, function: Any, eta: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = self.share * function(self.rows.y, self.rows.shifted(eta), self.noise)
        return values if self.rows.weights is None else np.where(self.share > 0, values, 0.0)
