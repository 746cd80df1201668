"""The numbers that a regression is fitted to: its rows, or only their sums of squares."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from bayesreg.arrays import Floats, Ints, Records
from bayesreg.data.table import Table
from bayesreg.formula.recipe import Recipe
from bayesreg.formula.reduce import QRStatistics, triangle
from bayesreg.formula.weights import WeightSums
from bayesreg.memory import check_memory

# A design's arrays with an entry for each row, beside X.
BY_ROW: tuple[str, ...] = ("y", "weights", "offset", "Z", "trials", "strata", "follow_up", "limits")
BY_ROW += ("clusters", "dates")


@dataclass(frozen=True, eq=False, repr=False)
class ReducedTable:
    """It stands in for a `Design` wherever the triangle of [X, y - offset] is enough."""

    recipe: Recipe
    statistics: QRStatistics
    weight_type: str
    notes: tuple[str, ...]
    untyped: bool = field(default=False, kw_only=True)
    # Of a model from z-scores: the table of `Model.consistency`, and any reason not to sample it.
    consistency: pd.DataFrame | None = field(default=None, kw_only=True)
    fault: str = field(default="", kw_only=True)

    @property
    def tall(self) -> bool:
        return self.sums.rows > len(self.recipe.terms) + len(self.recipe.responses)

    @property
    def sums(self) -> WeightSums:
        return self.statistics.sums

    @property
    def n(self) -> float:
        return self.sums.observations(self.weight_type)

    def triangle(self) -> QRStatistics:
        return self.statistics

    def normalised(self) -> "ReducedTable":
        if self.weight_type != "sampling":
            return self
        return replace(self, statistics=self.statistics.times(self.n / self.sums.total))


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Finite float64 data in the user's units, with the recipe that made them.

    `X` has a column per term and none for the intercept. `y` is (n,), or (n, k) for several
    responses. `offset` includes log(exposure). `rows` labels the rows that were kept, and `notes`
    says in sentences how the table was read. `Z` has the rows' `memberships` of grouping factors.
    With `trials`, y counts successes. With `follow_up`, of shape (n, 2), a row is at risk after the
    first time and up to the second, and y says whether that ends in an event. With `limits`, of the
    same shape, a y at its row's lower or upper limit is censored.
    """

    X: Floats | csc_array
    y: Floats
    weights: Floats | None
    offset: Floats | None
    rows: pd.Index
    recipe: Recipe
    notes: tuple[str, ...] = ()
    weight_type: str = "frequency"
    Z: Records | None = None
    trials: Floats | None = None
    strata: Ints | None = None
    follow_up: Floats | None = None
    limits: Floats | None = None
    clusters: Ints | None = None
    dates: Floats | None = None  # in days, of the recipe's `date_column`
    table: Table | None = None  # the columns that the terms are made from, unless those are X
    untyped: bool = False  # whether the weights are frequencies only for want of a stated type
    merged: tuple[str, ...] = ()  # two spellings in the response that were read as one number

    @cached_property
    def sums(self) -> WeightSums:
        return WeightSums.of(self.weights, len(self.y))

    @property
    def tall(self) -> bool:
        return len(self.y) > len(self.recipe.terms) + len(self.recipe.responses)

    @property
    def y_less_offset(self) -> Floats:
        """Of shape (n, k)."""
        y = self.y.reshape(len(self.y), -1)
        return y if self.offset is None else y - self.offset[:, None]

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def copies(self) -> Ints:
        """How many observations each row is: its weight if that is a count, and otherwise one."""
        weights = self.weights_or_ones
        return (weights if self.weight_type == "frequency" else weights > 0).astype(np.int64)

    @property
    def powers(self) -> Floats | None:
        """The power of each observation's likelihood, where the weights are that."""
        return None if self.weight_type in ("frequency", "precision") else self.weights

    @property
    def precisions(self) -> Floats | None:
        """Each row's weight, where that divides sigma^2. A row of weight 0 is no observation."""
        if self.weight_type != "precision" or self.weights is None:
            return None
        return np.where(self.weights > 0, self.weights, 1.0)

    @property
    def known(self) -> dict[str, Floats]:
        """What a family is told of each row beside its parameters: its trials, or its limits."""
        if self.limits is not None:
            return {"lower": self.limits[:, 0], "upper": self.limits[:, 1]}
        return {} if self.trials is None else {"trials": self.trials}

    @property
    def events(self) -> Floats:
        """Whether each row's follow-up ends in an event."""
        return self.y if self.limits is None else 1.0 * (self.y < self.limits[:, 1])

    def observations(self) -> Ints:
        """Return the row of each observation."""
        return np.repeat(np.arange(len(self.y)), self.copies)

    def triangle(self) -> QRStatistics:
        check_memory(8 * 4 * len(self.recipe.terms) ** 2, "The reduced data", "the terms")
        return triangle(self.X, self.y_less_offset, self.weights)

    def spread_evenly(self, most: int) -> "Design":
        """Return a row for each observation, or for `most` of them at even steps."""
        ends = self.copies.cumsum()
        steps = np.linspace(0, ends[-1] - 1, min(most, ends[-1])).round()
        rows = self.take(np.searchsorted(ends, steps, side="right"))
        return replace(rows, weights=None) if self.weight_type == "frequency" else rows

    def normalised(self) -> "Design":
        """Return the design with sampling weights scaled to sum to their effective size."""
        if self.weight_type != "sampling" or self.weights is None:
            return self
        return replace(self, weights=self.weights * (self.sums.total / self.sums.squares))

    def with_response(self, y: Floats, **recipe: Any) -> "Design":
        """Return the design with another y, and with these changes to its recipe."""
        return replace(self, y=y, recipe=replace(self.recipe, **recipe) if recipe else self.recipe)

    def pooled(self) -> "Design":
        """Return the design in which each trial is an observation: y is a share, with a weight."""
        if self.trials is None:
            return self
        weights = self.trials if self.weights is None else self.trials * self.weights
        return replace(self, y=self.y / np.maximum(self.trials, 1), weights=weights, trials=None)

    def with_weight(self) -> "Design":
        """Return the rows whose weight is positive."""
        return self if self.weights is None or self.weights.all() else self.take(self.weights > 0)

    def take(self, positions: ArrayLike) -> "Design":
        """Return the rows at these positions (or under this mask), with the same recipe."""
        chosen = np.asarray(positions)
        if chosen.dtype != bool:
            chosen = chosen.astype(np.intp)
            if np.array_equal(chosen, np.arange(len(self.y))):
                return replace(self, table=None)
        names = "X", "rows", *BY_ROW
        by_row = {name: values for name in names if (values := getattr(self, name)) is not None}
        return replace(self, table=None, **{k: values[chosen] for k, values in by_row.items()})

    def __repr__(self) -> str:
        return f"<Design: {self.X.shape[0]} rows, {self.X.shape[1]} terms>"
