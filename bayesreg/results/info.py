"""What a result keeps of its model: its names and numbers, and no row of data."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg import families
from bayesreg.arrays import Bools, Floats
from bayesreg.data.columns import label
from bayesreg.errors import InputError, listing
from bayesreg.families.base import Family, Part
from bayesreg.formula import Recipe
from bayesreg.priors.block import REST
from bayesreg.results import display

# PSIS fits its tail to a fifth of so few draws, and needs five there.
_LEAST_FOR_LOO = 25


class Check(NamedTuple):
    """The outcome of one test of the model against its rows."""

    name: str
    passed: bool
    finding: str
    remedy: str = ""

    @classmethod
    def allowed_for(cls, name: str) -> "Check":
        return cls(name, True, "The model allows for it.")


@dataclass(frozen=True)
class BlockInfo:
    """A block's prior in words, so that a saved posterior needs no prior object."""

    name: str
    size: int
    prior: str
    description: str
    equation: str
    settings: dict[str, str]
    standardized: bool = False
    selects: bool = False
    convex: bool = True

    def subject(self, alone: bool) -> str:
        if self.name != REST:
            return self.name
        if alone:
            return "all terms"
        return "the other terms" if self.size > 1 else "the other term"

    @property
    def units(self) -> str:
        return "per sd of each column" if self.standardized else "in the columns' own units"


@dataclass(frozen=True, eq=False)
class ModelInfo:
    recipe: Recipe
    family_name: str
    prior_name: str
    n: float
    column_sd: Floats  # by term; 0 for one that was set aside
    blocks: list[BlockInfo]
    noise: dict[str, str]  # the setting of each of the family's parameters, in words
    factors: dict[str, float]  # the penalty factors other than 0 and 1
    signs: dict[str, int]
    notes: list[str]  # on how the table was read
    weight_type: str = "frequency"
    mode_at_medians: bool = False
    warnings: list[str] = field(default_factory=list)  # about the model, and not its sampler
    loo_bias: float = 0.0  # under sampling weights
    random: list[BlockInfo] = field(default_factory=list)  # for each grouping factor
    # What the entries of the family's baseline stand for, and any `origin` of the terms.
    baseline: dict[str, list[Any]] = field(default_factory=dict)
    fits: int = 1  # how many fits to imputed tables are pooled
    default: list[str] = field(default_factory=list)  # what the default prior did, in words
    unshrunk: list[str] = field(default_factory=list)  # the terms with a flat or a weak prior
    scaled_intercepts: int = 0  # as in `Likelihood`
    separation: str = ""  # in words, if it has made some ratios huge
    remarks: list[str] = field(default_factory=list)  # as in `Family`
    held: dict[str, float] = field(default_factory=dict)  # likewise
    checks: list[Check] = field(default_factory=list)  # those that need the rows
    # Of a posterior, by term and response: see `engines/influence.py`.
    standard_errors: Floats | None = None
    moves: Floats | None = None

    @property
    def family(self) -> Family:
        return families.named(self.family_name).of(self.recipe, self.held)

    def part(self, name: str | None) -> Part:
        """Return what is predicted under this name: by default for None, and y itself for ""."""
        return self.family.part(self.recipe, name)

    @property
    def predictive_check(self) -> str:
        return self.family.predictive_check(self.recipe)

    @property
    def is_survival(self) -> bool:
        return self.predictive_check in ("times", "hazards")

    @property
    def several(self) -> bool:
        """Whether there are several responses."""
        return len(self.recipe.responses) > 1

    @property
    def has_intercept(self) -> bool:
        return self.family.shows_intercept(self.recipe)

    @property
    def coefficients(self) -> tuple[str, ...]:
        """The terms, and then any intercept."""
        return (*self.recipe.terms, "(intercept)") if self.has_intercept else self.recipe.terms

    @property
    def is_robust(self) -> bool:
        """Whether the intervals are the sandwich's, and so do not rest on the model's noise."""
        return self.recipe.robust or self.weight_type == "sampling"

    @property
    def has_shift(self) -> bool:
        """Whether the data cannot see a shift that all the columns of w share."""
        return self.family.free_columns(k := len(self.recipe.responses)) < k

    @property
    def has_classes(self) -> bool:
        """Whether what is predicted is the classes of one response."""
        return self.predicted != self.outcomes

    @property
    def has_counts(self) -> bool:
        family = self.family
        return family.discrete and (not family.classes or self.recipe.trials is not False)

    @property
    def cuts(self) -> list[str]:
        """The labels of any cutpoints, as rows of a table."""
        return [f"(cut {name})" for name in self.baseline.get("cut", ())]

    @property
    def predicted(self) -> tuple[str, ...]:
        """The responses, or the classes of one."""
        return self.family.outputs(self.recipe)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """The responses as the user named them."""
        return (self.recipe.outcome,) if self.recipe.outcome else self.recipe.responses

    def centring(self, w: Floats, predictor: str = "") -> Floats:
        """Return what makes a predictor 0 at the terms' origin, for w of shape (..., terms, k)."""
        if "origin" not in self.baseline:
            return np.zeros((*w.shape[:-2], w.shape[-1]))
        return -(self.baseline["origin"] * self.recipe.terms_of(predictor)) @ w

    def index(self, terms: tuple[str, ...] | None = None) -> pd.Index:
        """Return labels for w, flattened: the terms, or (term, response) pairs."""
        names = pd.Index(self.recipe.terms if terms is None else terms, name="term", dtype=str)
        if not self.several:
            return names
        return pd.MultiIndex.from_product(
            [names, self.recipe.responses], names=["term", "response"]
        )

    def column_of(self, response: Any, predicted: bool = False) -> int:
        """Return the position of a response, or of one of the `predicted`: by default, 0."""
        responses = self.predicted if predicted else self.recipe.responses
        response = None if response is None else label(response)
        if response not in (None, *responses):
            raise InputError(f"There is no response {response!r}, only {listing(responses)}.")
        return 0 if response is None else responses.index(response)

    def by_lam(self, lams: Floats, w: Floats) -> pd.DataFrame:
        rows = pd.Index(lams, name="lam")
        return pd.DataFrame(w.reshape(len(lams), -1), rows, self.index(), copy=False)

    @property
    def flat_sd(self) -> Floats:
        """`column_sd` for each entry of `index()`."""
        return np.repeat(self.column_sd, len(self.recipe.responses))

    @property
    def ratio_units(self) -> Floats:
        """The step at which each term's ratio is shown: a level, 0 to 1, or else one sd."""
        return np.where(self.recipe.indicators & (self.column_sd > 0), 1.0, self.column_sd)

    def sd_of(self, index: pd.Index, ratios: bool = False) -> Floats:
        """Return the column's sd, or the unit of its ratio, for each row of a table by term."""
        sd = self.ratio_units if ratios else self.column_sd
        return sd[pd.Index(self.recipe.terms).get_indexer(index.get_level_values(0))]

    @property
    def bases(self) -> list[str]:
        """The smooths' penalised terms, which mean nothing one by one, and so are not shown."""
        return [self.recipe.terms[j] for smooth in self.recipe.smooths for j in smooth.curved]

    def shown(self, index: pd.Index | None = None) -> Bools:
        """Return which entries of an index, by default of `index()`, are not among the `bases`."""
        return ~(self.index() if index is None else index).isin(self.bases, level=0)

    @property
    def statistics(self) -> list[str]:
        """The names of the random effects' sds and correlations, and of the smooths' edf.

        The intercepts of any other predictors come first.
        """
        random = [name for grouping in self.recipe.groupings for name in grouping.statistics]
        levels = [predictor.intercept for predictor in self.recipe.predictors]
        return levels + random + [smooth.statistic for smooth in self.recipe.smooths]

    @property
    def not_estimated(self) -> list[str]:
        """The terms that were set aside, because the data say nothing about them."""
        return [self.recipe.terms[j] for j in np.flatnonzero(self.column_sd == 0)]

    def without_doubt(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a summary's rows that are shown. A term that is set aside has only a value."""
        if terms := self.not_estimated:
            doubt = table.columns.difference(["mode", "mean", "median"])
            table.loc[table.index.isin(terms, level=0), doubt] = np.nan
        return table[self.shown(table.index)]

    def check_ratios(self, reference: Any) -> None:
        if self.family.ratio is None:
            raise InputError(f"In the {self.family_name} family exp(w) is no ratio: leave exp out.")
        if self.has_shift and reference is None and self.recipe.reference is None:
            raise InputError(
                "A multinomial odds ratio is against one of the classes. Name it, as in "
                f"exp=True, reference={self.predicted[0]!r}."
            )

    def check_loo(self, draws: int) -> None:
        self.family.check_pointwise("LOO")
        if self.fits > 1:
            raise InputError(
                "Each imputed table has its own rows, so LOO is for each of the fits. The measures "
                "of a pooled posterior need test rows, as data=."
            )
        if draws < _LEAST_FOR_LOO:
            raise InputError(
                f"LOO needs at least {_LEAST_FOR_LOO} draws in all, and this posterior has "
                f"{draws}. Sample again with more draws: a reliable estimate takes thousands."
            )

    def leading(self, table: pd.DataFrame, size: ArrayLike) -> tuple[pd.DataFrame, list[str]]:
        """Return a table by term cut to those with the largest `size` per sd, and a note of it.

        Rows after the terms, such as the intercept's, all stay. The smooths' `bases` all go.
        """
        listed = self.shown(table.index)
        table, size = table[listed], np.asarray(size)[listed]
        sd = self.sd_of(table.index[table.index.isin(self.recipe.terms, level=0)])
        shown = display.leading(np.abs(size[: len(sd)]) * sd)
        rest = np.arange(len(sd), len(table))
        return table.iloc[np.append(shown, rest)], display.cut_note(len(shown), len(sd))
