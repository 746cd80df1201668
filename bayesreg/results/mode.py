"""One penalised fit."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Floats
from bayesreg.errors import InputError
from bayesreg.results import classes, display, prediction, random_effects, summary, terms, wording
from bayesreg.results.info import ModelInfo
from bayesreg.results.parameters import Parameters
from bayesreg.results.target import Request

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Mode(display.Shown):
    """The minimiser of loss + lam R(w), in the user's units.

    Attributes:
        coef: A Series by term, or with several responses a frame of terms by responses. In the
            multinomial family it is against any class that the model's `reference` names.
        intercept: A number, or a Series by response. It is 0 in a model without one.
        lam: The penalty's multiplier.
        budget: R(w) on the standardised columns, or the bound on it that was asked for.
        kkt: The optimality residual, relative to lam.
        hyperparameters: A Series of what the mode holds fixed: the family's parameters, sds,
            correlations and edf. For plain least squares it is empty.
        cutpoints: In the ordinal family, a Series that stands in the intercept's place.
    """

    coef: Any
    intercept: Any
    lam: float
    budget: float
    kkt: float
    _info: ModelInfo
    _w: Floats  # as the penalty sees it, of shape (terms, k)
    _effects: dict[str, Floats] = field(default_factory=dict)
    _hyperparameters: dict[str, float] = field(default_factory=dict)
    _baseline: dict[str, Floats] = field(default_factory=dict)
    _optimality: Floats | None = None  # the gradient and its band, of shape (3, terms, k)
    _started: bool = False  # from coefficients that the user gave

    @classmethod
    def of(
        cls, info: ModelInfo, w: Floats, intercept: Any, lam: float, budget: float, kkt: float
    ) -> "Mode":
        """`w` has shape (terms, k), and `intercept` (k,)."""
        index = pd.Index(info.recipe.terms, name="term", dtype=str)
        numbers = float(lam), float(budget), float(kkt), info, w
        w, intercept = classes.of_modes(info, w), classes.of_modes(info, intercept)
        if not info.several:
            return cls(pd.Series(w[:, 0] + 0.0, index, name="coef"), float(intercept[0]), *numbers)
        responses = pd.Index(info.recipe.responses, name="response")
        by_response = pd.Series(intercept, responses, name="intercept")
        return cls(pd.DataFrame(w + 0.0, index, responses), by_response, *numbers)

    @property
    def hyperparameters(self) -> pd.Series:
        info = self._info
        is_least_squares = info.family.reduces(info.recipe) and not info.statistics
        held = {} if is_least_squares else self._hyperparameters
        names = pd.Index(list(map(summary.label, held)), name="term", dtype=str)
        return pd.Series(held.values(), names, dtype=float)

    @property
    def cutpoints(self) -> pd.Series:
        names = pd.Index(self._info.cuts, name="term", dtype=str)
        return pd.Series(self._baseline.get("cutpoints", ()), names, dtype=float)

    def optimality(self) -> pd.DataFrame:
        """The optimality conditions, with a row for each term.

        `gradient` is the loss's negative gradient on the standardised column: x'(y - X w) / n in
        the Gaussian family. It lies between `lower` and `upper`, which for the lasso are -lam and
        lam, and on one of them if the term is `active`.
        """
        if self._optimality is None:
            raise InputError(
                "The conditions go term by term under a penalty on each coefficient alone, such "
                "as Laplace(). A refit has none, and nor has a file of format version 1. Read kkt."
            )
        values = self._optimality.reshape(3, -1).T + 0.0
        table = pd.DataFrame(values, self._info.index(), ["gradient", "lower", "upper"])
        table.insert(0, "coef", self._w.ravel() + 0.0)
        slack = np.minimum(table["upper"] - table["gradient"], table["gradient"] - table["lower"])
        held = slack > 1e-5 * (self.lam or np.inf)  # at a loc, or at a bound
        return table.assign(active=(table["coef"] != 0) & ~held)[self._info.shown()]

    def plot_optimality(self, ax: "Axes | None" = None) -> "Axes":
        """Each term's gradient, inside its band or on the edge."""
        return terms.optimality(self._info, self.optimality(), self.lam, ax)

    def random_effects(self, factor: str | None = None) -> pd.Series:
        """The effects of a grouping factor's levels, by (level, term): the conditional modes."""
        grouping = random_effects.grouping_named(self._info.recipe, factor)
        u = classes.of_modes(self._info, self._effects[grouping.name]).ravel()
        return pd.Series(u, random_effects.index(grouping, self._info.recipe), name="mode")

    def predict(
        self,
        new: Any,
        *,
        offset: Any = None,
        exposure: Any = None,
        times: Any = None,
        strata: Any = None,
        effects: str = "own",
        part: str | None = None,
    ) -> Any:
        """The expected response of each new row: a Series, or a frame by response or class.

        Columns are matched by name. An incomplete row gets NaN, with a warning. A new level of a
        grouping factor has effects of 0. A Cox fit gives hazard ratios, or survival at `times`.
        `effects` and `part` are as in `Posterior.predict`.
        """
        request = Request(offset, exposure, None, strata, times, effects, part=part)
        return prediction.at_point(self._parameters, new, request)

    @property
    def _parameters(self) -> Parameters:
        w, own = pd.DataFrame(self.coef).to_numpy()[None], self._hyperparameters | self._baseline
        effects = {k: classes.of_modes(self._info, u)[..., None] for k, u in self._effects.items()}
        noise = {name: np.asarray(value)[..., None] for name, value in own.items()}
        intercept = np.reshape(self.intercept, (1, -1))
        return Parameters.of_modes(self._info, w, intercept, effects, noise)

    def _parts(self) -> tuple[str, pd.DataFrame, list[str]]:
        info, table = self._info, pd.DataFrame(self.coef)
        table, sd = table[(listed := info.shown(table.index))], info.column_sd[listed]
        shown = display.leading(table.abs().max(axis=1).to_numpy() * sd)
        estimated = table.to_numpy()[sd > 0][:, table.columns != classes.reference_class(info)]
        zeros = f"{(estimated == 0).sum():,} of {estimated.size:,} coefficients are exactly zero."
        notes = [f"{zeros} Optimality residual (kkt): {self.kkt:.0e}."]
        notes += classes.note(info) + wording.local_note(info, self.lam, self._started)
        notes += wording.zeros_note(info, self._w.ravel(), self.lam) + wording.prior_notes(info)
        notes += display.cut_note(len(shown), len(table)) + wording.set_aside_note(info)
        table = table.iloc[shown]
        if info.has_intercept:
            row = pd.DataFrame([np.ravel(self.intercept)], ["(intercept)"], table.columns)
            table = pd.concat([table, row]).rename_axis(index="term")
        for rows in filter(len, [self.cutpoints, self.hyperparameters]):
            table = pd.concat([table, rows.to_frame(table.columns[0])])
        title = f"Mode at lam {self.lam:.4g}: {wording.heading(info)}"
        return title, wording.marked(info, table), notes
