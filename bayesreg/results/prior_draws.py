"""What a prior implies before the response is seen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg import plots
from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.results import display, wording
from bayesreg.results.info import ModelInfo

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARES = {"5%": 0.05, "25%": 0.25, "median": 0.5, "75%": 0.75, "95%": 0.95}
_CURVES = 40


@dataclass(frozen=True, eq=False, repr=False)
class PriorDraws(display.Shown):
    """Independent draws from a model's prior, in the user's units.

    Attributes:
        idata: A DataTree with the groups `prior`, `prior_predictive` and `observed_data`.
        r2: For each draw, the variance of eta over the rows, as a share of that plus the noise's.
        effective_terms: For each draw, the number of terms that the data would tell from 0: the sum
            of z^2 / (1 + z^2), where z is a coefficient over its standard error when alone.
        stand_ins: In words, each proper prior that stood in for a flat one.
    """

    idata: Any
    r2: Floats
    effective_terms: Floats
    stand_ins: list[str]
    _info: ModelInfo

    def plot(self, ax: "Axes | None" = None, *, kind: str = "r2") -> "Axes":
        """The spread of `"r2"` or `"effective_terms"`, or `"y"` among data sets from the prior."""
        if kind == "r2":
            return plots.histogram(self.r2, 1, ax, label="R² that the prior implies")
        if kind == "effective_terms":
            most = int(np.count_nonzero(self._info.column_sd)) or 1
            return plots.histogram(self.effective_terms, most, ax, label="effective terms")
        if kind != "y" or "prior_predictive" not in self.idata.children:
            kinds = "'r2', 'effective_terms' or, where the family can simulate it, 'y'"
            raise InputError(f"kind must be {kinds}, not {kind!r}.")
        observed, made = (self.idata[x]["y"].values for x in ("observed_data", "prior_predictive"))
        made = made[0, :_CURVES].reshape(-1, len(observed), observed[0].size)[..., 0].T
        observed, name = observed.reshape(len(observed), -1)[:, 0], self._info.outcomes[0]
        return plots.predictive_check(observed, made, ax, label=name, source="prior")

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        rows = {"R^2": self.r2, "effective terms": self.effective_terms}
        quantiles = np.quantile(list(rows.values()), list(_SHARES.values()), axis=1)
        table = pd.DataFrame(quantiles.T, list(rows), list(_SHARES))
        notes = wording.prior_notes(self._info) + self.stand_ins
        return f"Prior, {len(self.r2):,} draws: {wording.heading(self._info)}", table, notes
