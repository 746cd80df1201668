"""What a result keeps of its model: names and words, and no row of data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg import families
from bayesreg.arrays import Bools, Floats
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing, option
from bayesreg.families.base import Family
from bayesreg.priors.block import REST
from bayesreg.results import display
from bayesreg.tables.columns import label
from bayesreg.tables.table import count

# PSIS fits its tail to a fifth of so few draws, and needs five there.
_LEAST_FOR_LOO = 25
_WEIGHTS = {
    "precision": "With precision weights, the noise and predictive intervals are for weight 1.",
    "sampling": "With sampling weights, n is the effective sample size.",
}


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
        return "all terms" if alone else "the other term" + "s" * (self.size > 1)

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
    # Of a posterior, by term and response: see `fitting/influence.py`.
    standard_errors: Floats | None = None
    moves: Floats | None = None

    @property
    def family(self) -> Family:
        return families.named(self.family_name)

    @property
    def several(self) -> bool:
        """Whether there are several responses."""
        return len(self.recipe.responses) > 1

    @property
    def has_intercept(self) -> bool:
        return self.recipe.intercept and self.family.baseline is None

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
        return self.recipe.classes if self.family.categorical else self.recipe.responses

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

    def sd_of(self, index: pd.Index) -> Floats:
        """Return the column's sd for each row of a table by term."""
        return self.column_sd[pd.Index(self.recipe.terms).get_indexer(index.get_level_values(0))]

    @property
    def bases(self) -> list[str]:
        """The smooths' penalised terms, which mean nothing one by one, and so are not shown."""
        return [
            self.recipe.terms[j] for smooth in self.recipe.smooths for j in smooth.positions[1:]
        ]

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

    def marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return a table by term for printing, with words for the terms that were set aside."""
        shown, rows = table.astype(object), table.index.isin(self.not_estimated, level=0)
        shown.iloc[rows] = np.nan
        shown.iloc[rows, 0] = "not estimated"
        return shown

    def set_aside_note(self) -> list[str]:
        """Name those terms, which a table or plot of the leading ones may not reach."""
        terms = self.not_estimated
        return [f"Constant in the data, so not estimated: {listing(terms, 4)}."] * bool(terms)

    def zeros_note(self, w: ArrayLike, lam: float) -> list[str]:
        """Warn against selecting by modes w, flattened on the last axis, if they can have zeros."""
        sparse = any(block.selects and (lam > 0 or block.name != REST) for block in self.blocks)
        if not (sparse or (np.asarray(w)[..., self.flat_sd > 0] == 0).any()):
            return []
        either = (
            f"{option('select()', '--select')} or {option('SpikeSlab()', '--prior spike-slab')}"
        )
        return [f"Zeros in the mode are no way to select terms: use {either}."]

    def local_note(self, lam: float, started: bool = False) -> list[str]:
        """Say how a mode was reached, if its penalty may have several, and then any remedy."""
        if all(block.convex or (block.name == REST and lam == 0) for block in self.blocks):
            return []
        route = "the given start" if started else "the fit with no terms, as lambda fell"
        route = "the posterior mean" if self.mode_at_medians else route
        note = f"The penalty is not convex, so a mode is a local one, reached from {route}."
        if started or self.default:  # the default's map() is the lasso
            return [note]
        return [note, f"{option('map(lam, start=)')} may find another."]

    def prior_notes(self) -> list[str]:
        """State each block's prior and its units, and then the family's parameters."""

        def stated(settings: dict[str, str]) -> str:
            return ", ".join(map(" ".join, settings.items()))

        notes = list(self.default)
        for block in self.blocks:
            prior = [block.prior, block.units * bool(block.settings), stated(block.settings)]
            subject = block.subject(len(self.blocks) == 1)
            notes.append(f"Prior on {subject}: {'; '.join(filter(None, prior))}.")
        for block in self.random:
            prior = [stated(block.settings), *filter(None, [block.description])]
            notes.append(f"Prior on the {block.size:,} levels of {block.name}: {'; '.join(prior)}.")
        if self.scaled_intercepts:
            flat = "cutpoints" if self.cuts else "intercept" if self.has_intercept else "flat terms"
            notes.append(f"Prior on the {flat}: flat, in units of the linear predictor's spread.")
        for name in self.recipe.predictor_names[1:]:
            notes.append(f"The terms of {name} move its logarithm. ({name}) is at their means.")
        return notes + [f"Noise: {stated(self.noise)}."] * bool(self.noise)

    def caveats(self) -> list[str]:
        """Return each reason to read the table with care, other than the sampler's problems."""
        return [
            *self.set_aside_note(),
            *self.warnings,
            *filter(None, [_WEIGHTS.get(self.weight_type)]),
        ]

    def check_ratios(self, reference: Any) -> None:
        if self.family.ratio is None:
            raise InputError(f"In the {self.family_name} family exp(w) is no ratio: leave exp out.")
        if self.family.contrasts and reference is None and self.recipe.reference is None:
            raise InputError(
                "A multinomial odds ratio is against one of the classes. Name it, as in "
                f"exp=True, reference={self.predicted[0]!r}."
            )

    def check_loo(self, draws: int) -> None:
        self.family.check_pointwise("LOO")
        if self.fits > 1:
            raise InputError("Each imputed table has its own rows, so use LOO on each of the fits.")
        if draws < _LEAST_FOR_LOO:
            raise InputError(
                f"LOO needs at least {_LEAST_FOR_LOO} draws in all, and this posterior has "
                f"{draws}. Sample again with more draws: a reliable estimate takes thousands."
            )

    def loo_problems(self) -> list[str]:
        """Return the reason not to trust LOO, if its bias is half of a clear difference or more."""
        return [
            "Under these sampling weights, LOO's elpd is too "
            f"{'high' if self.loo_bias > 0 else 'low'} by about {abs(self.loo_bias):.0f}. "
            f"Use {option('kfold(model)')}."
        ] * (abs(self.loo_bias) >= 2)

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

    def heading(self) -> str:
        recipe = self.recipe
        what = recipe.formula or " + ".join(self.outcomes) + " ~ X"
        what = ", ".join([what, *(f"{x.name} ~ {x.formula}" for x in recipe.predictors)])
        what = what if len(what) <= 70 else what[:67] + "..."
        terms = count(len(recipe.terms) - len(self.bases), "term")
        binary = recipe.labels and self.family.classes and not self.family.categorical
        event = f" (event {listing(recipe.events, 3)})" * bool(binary)
        model = f"{self.family_name} family{event}, {self.prior_name} prior"
        n = f"{round(self.n, 4):,.10g}" + " trials" * bool(recipe.trials)
        return f"{what}; {model}, n = {n}, {terms}"

    def scale_of_predictions(self, times: Any = None) -> str:
        """Return what a predicted mean is, in words."""
        if times is not None:
            return "the probability of surviving beyond each time"
        return self.family.predicts(self.recipe)
