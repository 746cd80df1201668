"""Quantile residuals (Dunn and Smyth, 1996), and what the checks set them against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayesreg.arrays import Floats, Ints
from bayesreg.formula import Design
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters

# No more than seven checks apply to a model, so together they have a level under 5%.
LEVEL = 0.006
_DRAWS, _AVERAGED_DRAWS = 5, 1000
_MOST_ROWS, _MOST_TERMS, _MOST_RESPONSES = 5000, 12, 4
_EDGE, _LEAST_LEFT = 1e-15, 0.1


def residuals(draws: Parameters, design: Design, seed: int | None) -> Any:
    """Return each row's mean residual over the draws, studentised.

    Its variance over the draws is the row's leverage, by which the mean's falls short of 1.
    """
    rows, rng = design.with_weight(), np.random.default_rng(seed)
    some = draws.evenly(min(draws.count, _AVERAGED_DRAWS))
    chance, sums = rng.random((len(rows.y), len(draws.info.outcomes), 1)), np.zeros(())
    for batch in np.array_split(some, min(1 + len(rows.y) // 1000, len(some))):
        z = _randomised(*draws.family.shares(rows, *draws.on(rows, batch)), chance)
        sums = sums + np.sum([z, z**2], axis=-1)
    mean, square = sums / len(some)
    values = mean / np.sqrt(np.maximum(1 - square + mean**2, _LEAST_LEFT))
    table = pd.DataFrame(values, rows.rows, draws.info.outcomes)
    return table if table.shape[1] > 1 else table.iloc[:, 0].rename("residual")


def _randomised(below: Floats, within: Floats, chance: Floats) -> Floats:
    return ndtri((below + (within - below) * chance).clip(_EDGE, 1 - _EDGE))


@dataclass(frozen=True, eq=False)
class Residuals:
    """One response's `values` and eta, each of shape (rows, draws). A row is one observation."""

    draws: Parameters
    rows: Design
    response: str
    values: Floats
    eta: Floats
    noise: Any

    @classmethod
    def of(cls, draws: Parameters, design: Design) -> Iterator["Residuals"]:
        rows, rng = design.with_weight(), np.random.default_rng(0)
        if rows.copies.sum() > _MOST_ROWS and rows.dates is not None:
            rows = rows.take(np.argsort(rows.dates, kind="stable")[:_MOST_ROWS])
        if rows.weights is not None or len(rows.y) > _MOST_ROWS:
            rows = rows.spread_evenly(_MOST_ROWS)
        eta, noise = draws.on(rows, draws.evenly(_DRAWS))
        below, within = draws.family.shares(rows, eta, noise)
        values = _randomised(below, within, rng.random(below.shape))
        for k, name in enumerate(draws.info.outcomes[:_MOST_RESPONSES]):
            yield cls(draws, rows, name, values[:, k], eta[:, k], noise)

    @property
    def info(self) -> ModelInfo:
        return self.draws.info

    @cached_property
    def terms(self) -> Ints:
        """The positions of the mean's leading terms."""
        info, w = self.info, self.draws.some(slice(None, None, 1 + self.draws.count // 50))
        sizes = np.abs(w).mean(axis=(0, 2)) * info.column_sd * info.recipe.terms_of("")
        sizes[[j for smooth in info.recipe.smooths for j in smooth.positions]] = 0
        return np.argsort(-sizes, kind="stable")[: min(_MOST_TERMS, np.count_nonzero(sizes))]

    @cached_property
    def names(self) -> list[str]:
        return [self.info.recipe.terms[j] for j in self.terms]

    @cached_property
    def X(self) -> Floats:
        """Their columns, standardised."""
        X: Any = self.rows.X[:, self.terms]
        X = X if isinstance(X, np.ndarray) else X.toarray()
        return (X - X.mean(axis=0)) / X.std(axis=0).clip(1e-300)

    @cached_property
    def apart(self) -> Floats:
        """What each of those columns has that the others lack, which decides its coefficient."""
        return self.X @ np.linalg.pinv(self.X.T @ self.X, 1e-10, hermitian=True)

    def group(self, j: int) -> str:
        """Return the part of the formula that the j-th of the terms comes from."""
        return self.info.recipe.groups[self.terms[j]]

    def totals(self, scores: Floats) -> Floats:
        """Return the sums of weighted scores over each cluster, or else the rows' own."""
        scores = scores if self.rows.powers is None else (scores.T * self.rows.powers).T
        if self.rows.clusters is None:
            return scores
        sums = np.zeros((self.rows.clusters.max() + 1, *scores.shape[1:]))
        np.add.at(sums, self.rows.clusters, scores)
        return sums
