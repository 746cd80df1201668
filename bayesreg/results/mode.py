"""One penalised fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.results import display, prediction
from bayesreg.results.about import About


@dataclass(frozen=True, eq=False, repr=False)
class Mode(display.Shown):
    """The minimiser of loss + lam R(w), in the user's units.

    Attributes:
        coef: A Series by term, or with several responses a frame of terms by responses.
        intercept: A number, or a Series by response. It is 0 in a model without one.
        lam: The penalty's multiplier.
        budget: R(w) on the standardised columns, or the bound on it that was asked for.
        kkt: The optimality residual, relative to lam.
    """

    coef: Any
    intercept: Any
    lam: float
    budget: float
    kkt: float
    _about: About

    @classmethod
    def of(
        cls, about: About, w: Floats, intercept: Any, lam: float, budget: float, kkt: float
    ) -> "Mode":
        terms = pd.Index(about.recipe.terms, name="term", dtype=str)
        numbers = float(lam), float(budget), float(kkt), about
        if not about.several:
            return cls(pd.Series(w + 0.0, terms, name="coef"), float(intercept), *numbers)
        responses = pd.Index(about.recipe.responses, name="response")
        by_response = pd.Series(intercept, responses, name="intercept")
        return cls(pd.DataFrame(w + 0.0, terms, responses), by_response, *numbers)

    def predict(self, new: Any, *, offset: Any = None, exposure: Any = None) -> Any:
        """The expected response of each new row: a Series, or a frame with several responses.

        Columns are matched by name. An incomplete row gets NaN, with a warning.
        """
        w, intercept = np.asarray(self.coef), np.asarray(self.intercept)
        return prediction.at_point(self._about, w, intercept, new, offset, exposure)

    def _zeros_note(self) -> list[str]:
        return self._about.zeros_note(np.ravel(self.coef), self.lam)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        about, table = self._about, pd.DataFrame(self.coef)
        shown = display.leading(table.abs().max(axis=1).to_numpy() * about.column_sd)
        estimated = table.to_numpy()[about.column_sd > 0]
        zeros = f"{(estimated == 0).sum():,} of {estimated.size:,} coefficients are exactly zero."
        notes = [f"{zeros} Optimality residual (kkt): {self.kkt:.0e}.", *self._zeros_note()]
        notes += display.cut_note(len(shown), len(table)) + about.set_aside_note()
        table = table.iloc[shown]
        if about.recipe.intercept:
            row = pd.DataFrame([np.ravel(self.intercept)], ["(intercept)"], table.columns)
            table = pd.concat([table, row]).rename_axis(index="term")
        return f"Mode at lam {self.lam:.4g}: {about.heading()}", about.marked(table), notes
