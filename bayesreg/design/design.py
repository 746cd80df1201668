"""The numbers that a regression is fitted to."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from bayesreg.arrays import Floats
from bayesreg.design.recipe import Recipe


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    """Finite float64 data in the user's units, with the recipe that made them.

    `X` has a column per term and none for the intercept. `y` is (n,), or (n, k) for several
    responses. `offset` includes log(exposure). `rows` labels the rows that were kept, and `notes`
    says in sentences how the table was read.
    """

    X: Floats | csc_array
    y: Floats
    weights: Floats | None
    offset: Floats | None
    rows: pd.Index
    recipe: Recipe
    notes: tuple[str, ...] = ()

    def take(self, positions: ArrayLike) -> "Design":
        """The rows at these positions (or under this mask), with the same recipe."""
        chosen = np.asarray(positions)
        if chosen.dtype != bool:
            chosen = chosen.astype(np.intp)
        return replace(
            self,
            X=self.X[chosen],
            y=self.y[chosen],
            weights=None if self.weights is None else self.weights[chosen],
            offset=None if self.offset is None else self.offset[chosen],
            rows=self.rows[chosen],
        )

    def __repr__(self) -> str:
        return f"<Design: {self.X.shape[0]} rows, {self.X.shape[1]} terms>"
