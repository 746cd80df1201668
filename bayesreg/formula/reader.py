"""From the chunks of a partition to designs, by a recipe that is already learned."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg

from bayesreg.arrays import Floats, Ints
from bayesreg.data.columns import as_numbers, densified, with_types
from bayesreg.data.subsample import RARITY, balanced
from bayesreg.data.table import Table
from bayesreg.formula.dates import as_dates
from bayesreg.formula.design import Design
from bayesreg.formula.parts import Product
from bayesreg.formula.plan import Plan
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.reduce import QRStatistics
from bayesreg.formula.rows import CompleteRows

_DESIGN_CELLS, _MOST_CLASSES = 2**21, 8


class Piece(NamedTuple):
    """Complete rows that have weight: as they were read, and as a design."""

    source: Table
    design: Design
    weights: Floats | None  # times any trials


class Dealer:
    """Deals rows in shuffled rounds, of one to each fold.

    A row's fold is then the same however the rows are cut into chunks, which the terms decide.
    """

    def __init__(self, folds: int, rng: np.random.Generator) -> None:
        self.folds, self._rng, self._left = folds, rng, np.arange(0)

    def deal(self, rows: int) -> Ints:
        if self.folds == 1:
            return np.zeros(rows, dtype=int)
        rounds = self._rng.random((rows // self.folds + 1, self.folds)).argsort(axis=1)
        dealt, self._left = np.split(np.append(self._left, rounds), [rows])
        return dealt


@dataclass(frozen=True)
class Reader:
    """Each worker is sent a copy. Once the family is known, it `code`s each response."""

    plan: Plan
    recipe: Recipe
    responses: list[Product]
    weight_type: str = "frequency"
    weight_factor: float = 1.0
    code: Callable[[Design], Design] | None = None

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(self.plan.columns + self.plan.options.named))

    def pieces(self, chunks: Iterator[Table], lost: Counter[str] | None = None) -> Iterator[Piece]:
        """Yield them, and count the rows that are `lost`: by column, and under "" all."""
        size = max(_DESIGN_CELLS // (len(self.recipe.terms) + 1), 2 * len(self.recipe.terms))
        for chunk in chunks:
            for start in range(0, len(chunk), size):
                rows = self._complete(some := chunk.take(slice(start, start + size)))
                if lost is not None:
                    lost.update({k: v.sum() for k, v in rows.gaps.items()})
                    lost[""] += len(some) - len(rows.table)
                if len(rows.with_weight) and len((piece := self._piece(some, rows)).source):
                    yield piece

    def design(self, frame: pd.DataFrame) -> Design:
        """Return that of some rows of the pieces."""
        return self._piece(source := Table(frame), self._complete(source)).design

    def _complete(self, chunk: Table) -> CompleteRows:
        plan, recipe = self.plan, self.recipe
        used = as_numbers(chunk.select(plan.columns), recipe.numeric_columns)
        factors = {*recipe.text_columns, *plan.factor_columns}.difference(recipe.dates)
        used = with_types(as_dates(used, recipe.dates), factors)
        return CompleteRows.of(chunk, used, plan.options, {}, whole=False)

    def _piece(self, source: Table, rows: CompleteRows) -> Piece:
        recipe, weights, trials = self.recipe, rows.weights, rows.trials
        X, y = rows.matrix(recipe.parts), rows.matrix(self.responses)
        offset, index = rows.offset_with(recipe.offset_terms), rows.table.frame.index
        design = Design(X, y, weights, offset, index, recipe, (), self.weight_type, trials=trials)
        if self.plan.options.takes_trials and recipe.joined_by == "cbind":
            trials = y.sum(axis=1)
        if trials is not None:  # one that is negative stays, for the family to refuse
            weights = np.abs(trials) * design.weights_or_ones
        source, table = source.take(rows.kept) if rows.gaps else source, rows.table
        if weights is not None and not (counted := weights > 0).all():
            source, design, weights = source.take(counted), design.take(counted), weights[counted]
            table = table.take(counted)
        if not recipe.is_plain:
            design = replace(design, table=table)
        if self.code and len(source):
            design = self.code(design)
        if design.weights is not None:
            design = replace(design, weights=design.weights * self.weight_factor)
        return Piece(source, design, weights)


def importance(design: Design, reduced: QRStatistics) -> Floats:
    """Return how much each row may say about some coefficient, given the rows' own triangle.

    It is the more for a high leverage, a rare outcome, or an outcome that is rare in its level.
    """
    X = densified(design.X)
    n, p = X.shape
    y = design.y[:, -1:] if design.recipe.joined_by == "Surv" else design.y
    sizes = balanced(pd.DataFrame(y))
    if not p:
        return sizes
    R = reduced.R[:, :p] / np.sqrt(reduced.n)
    gram = R.T @ R
    gram[np.diag_indices(p)] += 1e-8 * np.where(gram.diagonal() > 0, gram.diagonal(), 1.0)
    whitened = (X - reduced.mean[:p]) @ scipy.linalg.lapack.dtrtri(scipy.linalg.cholesky(gram))[0]
    sizes += np.einsum("ij,ij->i", whitened, whitened) / p
    marks, classes = X[:, (X[:64] == 0).any(axis=0)] != 0, pd.factorize(y[:, 0])[0]
    classes = classes if classes.max() < _MOST_CLASSES else y[:, 0] > y[:, 0].min()
    for own in (classes == k for k in range(int(classes.max()) + 1) if marks.size):
        sizes[own] += marks[own] @ (RARITY * n / marks.shape[1] / marks[own].sum(0).clip(1) ** 2)
    return sizes
