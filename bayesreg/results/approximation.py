"""What a posterior from expectation propagation knows without its draws."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.results import summary


class Marginals(NamedTuple):
    """Distributions, one in each row, whose `cdf` is linear between the points of a `grid`."""

    mean: Floats
    sd: Floats
    grid: Floats
    cdf: Floats

    def take(self, rows: Any) -> "Marginals":
        return Marginals(*(values[rows] for values in self))

    def moved(self, factor: Floats, shift: Floats) -> "Marginals":
        """Return those of factor x + shift, where no factor is negative."""
        grid = self.grid * factor[:, None] + shift[:, None]
        return Marginals(self.mean * factor + shift, self.sd * factor, grid, self.cdf)

    def quantiles(self, shares: Any) -> Floats:
        """Return a row for each distribution. One interpolation serves them all, end to end."""
        if not len(apart := 2.0 * np.arange(len(self.mean))[:, None]):
            return np.empty((0, np.shape(shares)[-1]))
        return np.interp(shares + apart, (self.cdf + apart).ravel(), self.grid.ravel())

    def described(self, prob: float, exp: bool) -> pd.DataFrame:
        """Return the columns of `summary.describe`, with equal-tailed intervals."""
        masses, widths = np.diff(self.cdf), np.diff(self.grid)
        above = np.divide(self.grid[:, 1:], widths, 1.0 * (self.grid[:, 1:] > 0), where=widths > 0)
        mean, sd, ends = self.mean, self.sd, self.quantiles([0.5, (1 - prob) / 2, (1 + prob) / 2])
        if exp:
            with np.errstate(over="ignore", invalid="ignore"):
                values, ends = np.exp(self.grid[:, 1:] - widths / 2) * (masses > 0), np.exp(ends)
                mean = np.vecdot(masses, values)
                sd = np.vecdot(masses, (values - mean[:, None]) ** 2) ** 0.5
        positive = np.vecdot(masses, above.clip(0, 1)).clip(max=1)
        columns = mean, ends[:, 0], sd, ends[:, 1:], positive
        return pd.DataFrame(np.column_stack(columns), columns=summary.COLUMNS)


class Approximation(NamedTuple):
    marginals: Marginals  # of the terms, and then of any intercept
    log_evidence: float | None
    # Each observation's log density when it is left out, and when it is not. It may be lazy.
    pointwise: Any
