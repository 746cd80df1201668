"""What a result keeps of its model: names and words, and no row of data."""

from dataclasses import dataclass, field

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
from bayesreg.tables.table import count

_WEIGHTS = {
    "precision": "With precision weights, sigma and predictive intervals are for weight 1.",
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

    @property
    def family(self) -> Family:
        return families.named(self.family_name)

    @property
    def several(self) -> bool:
        """Whether there are several responses."""
        return len(self.recipe.responses) > 1

    def index(self, terms: tuple[str, ...] | None = None) -> pd.Index:
        """Return labels for w, flattened: the terms, or (term, response) pairs."""
        names = pd.Index(self.recipe.terms if terms is None else terms, name="term", dtype=str)
        if not self.several:
            return names
        return pd.MultiIndex.from_product(
            [names, self.recipe.responses], names=["term", "response"]
        )

    def column_of(self, response: str | None) -> int:
        """Return a response's position: by default, the first."""
        responses = self.recipe.responses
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
        """The names of the random effects' sds and correlations, and of the smooths' edf."""
        random = [name for grouping in self.recipe.groupings for name in grouping.statistics]
        return random + [smooth.statistic for smooth in self.recipe.smooths]

    @property
    def not_estimated(self) -> list[str]:
        """The terms that were set aside, because the data say nothing about them."""
        return [self.recipe.terms[j] for j in np.flatnonzero(self.column_sd == 0)]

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
        remedies = option("select()", "--select"), option("SpikeSlab()", "--prior spike-slab")
        either = " or ".join(remedies[bool(self.recipe.groupings) :])
        return [f"Zeros in the mode are no way to select terms: use {either}."]

    def prior_notes(self) -> list[str]:
        """State each block's prior and its units, and then the family's parameters."""

        def stated(settings: dict[str, str]) -> str:
            return ", ".join(map(" ".join, settings.items()))

        notes = []
        for block in self.blocks:
            prior = [block.prior, block.units * bool(block.settings), stated(block.settings)]
            subject = block.subject(len(self.blocks) == 1)
            notes.append(f"Prior on {subject}: {'; '.join(filter(None, prior))}.")
        for block in self.random:
            prior = [stated(block.settings), *filter(None, [block.description])]
            notes.append(f"Prior on the {block.size:,} levels of {block.name}: {'; '.join(prior)}.")
        return notes + [f"Noise: {stated(self.noise)}."] * bool(self.noise)

    def caveats(self) -> list[str]:
        """Return each reason to read the table with care, other than the sampler's problems."""
        shared = "The responses share one sigma, which takes their noise to be of one size."
        notes = self.warnings or [shared] * (self.several and "sigma" in self.family.parameters)
        return [*self.set_aside_note(), *notes, *filter(None, [_WEIGHTS.get(self.weight_type)])]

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
        sd, listed = self.flat_sd[self.shown()], self.shown(table.index)
        table, size = table[listed], np.asarray(size)[listed]
        shown = display.leading(np.abs(size[: len(sd)]) * sd)
        rest = np.arange(len(sd), len(table))
        return table.iloc[np.append(shown, rest)], display.cut_note(len(shown), len(sd))

    @property
    def events(self) -> list[str | int]:
        """For each binary response, the label that counts as 1."""
        labels = self.recipe.labels or (None,) * len(self.recipe.responses)
        return [pair[1] if pair else 1 for pair in labels]

    def heading(self) -> str:
        recipe = self.recipe
        what = recipe.formula or " + ".join(recipe.responses) + " ~ X"
        what = what if len(what) <= 70 else what[:67] + "..."
        terms = count(len(recipe.terms) - len(self.bases), "term")
        event = f" (event {listing(self.events, 3)})" * bool(recipe.labels and self.family.classes)
        model = f"{self.family_name} family{event}, {self.prior_name} prior"
        return f"{what}; {model}, n = {round(self.n, 4):,.10g}, {terms}"

    def scale_of_predictions(self) -> str:
        """Return what a predicted mean is, in words."""
        if not self.family.classes:
            return f"the expected {listing(self.recipe.responses)}"
        events = map("{!r} is {!r}".format, self.recipe.responses, self.events)
        return f"the probability that {', '.join(events)}"
