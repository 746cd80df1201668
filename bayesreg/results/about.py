"""What a result keeps of its model: names and words, and no row of data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg import families
from bayesreg.arrays import Floats
from bayesreg.design import Recipe
from bayesreg.errors import listing

_SPARSE_MODES = ("Laplace", "ElasticNet", "GroupLasso")
_ZEROS = "Zeros in the mode are no way to select terms: use select() or a SpikeSlab prior."


@dataclass(frozen=True, eq=False)
class About:
    recipe: Recipe
    family_name: str
    prior_name: str
    n: float
    column_sd: Floats  # by term; 0 for one that was set aside

    @property
    def family(self) -> families.Family:
        return families.named(self.family_name)

    @property
    def several(self) -> bool:
        """Whether there are several responses."""
        return len(self.recipe.responses) > 1

    def index(self, terms: tuple[str, ...] | None = None) -> pd.Index:
        """Labels for w, flattened: the terms, or (term, response) pairs."""
        names = pd.Index(self.recipe.terms if terms is None else terms, name="term", dtype=str)
        if not self.several:
            return names
        return pd.MultiIndex.from_product(
            [names, self.recipe.responses], names=["term", "response"]
        )

    def by_lam(self, lams: Floats, w: Floats) -> pd.DataFrame:
        rows = pd.Index(lams, name="lam")
        return pd.DataFrame(w.reshape(len(lams), -1), rows, self.index(), copy=False)

    @property
    def flat_sd(self) -> Floats:
        """`column_sd` for each entry of `index()`."""
        return np.repeat(self.column_sd, len(self.recipe.responses))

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
        sparse = lam > 0 and self.flat_sd.any() and self.prior_name in _SPARSE_MODES
        return [_ZEROS] * bool(sparse or (np.asarray(w)[..., self.flat_sd > 0] == 0).any())

    @property
    def events(self) -> list[str | int]:
        """For each binary response, the label that counts as 1."""
        labels = self.recipe.labels or (None,) * len(self.recipe.responses)
        return [pair[1] if pair else 1 for pair in labels]

    def heading(self) -> str:
        recipe = self.recipe
        what = recipe.formula or " + ".join(recipe.responses) + " ~ X"
        what = what if len(what) <= 70 else what[:67] + "..."
        terms = f"{len(recipe.terms):,} term{'s' * (len(recipe.terms) != 1)}"
        event = f" (event {listing(self.events, 3)})" * bool(recipe.labels)
        model = f"{self.family_name} family{event}, {self.prior_name} prior"
        return f"{what}; {model}, n = {self.n:,.10g}, {terms}"

    def scale_of_predictions(self) -> str:
        """What a predicted mean is, in words."""
        if self.family_name != "binomial":
            return f"the expected {listing(self.recipe.responses)}"
        events = map("{!r} is {!r}".format, self.recipe.responses, self.events)
        return f"the probability that {', '.join(events)}"


@dataclass(frozen=True)
class Wording:
    """A sampled model in words, so that a saved posterior needs no prior object."""

    equation: str
    settings: dict[str, str]
    standardized: bool
    unpenalised: list[str]
    factors: dict[str, float]
    signs: dict[str, int]
    notes: list[str]
    mode_at_medians: bool

    @property
    def learned(self) -> list[str]:
        """The names of the variables that have a hyperprior."""
        names = (name for name, words in self.settings.items() if words.startswith("~"))
        return [name.removesuffix(" / sigma").removesuffix("²") for name in names]

    def inclusion_note(self) -> list[str]:
        how = "learned from the data" if "inclusion" in self.learned else "fixed"
        return [f"The inclusion probability is {how}."] * ("inclusion" in self.settings)

    def settings_note(self) -> list[str]:
        """The settings in one line, without the superscripts that some terminals cannot encode."""
        said = ", ".join(map(" ".join, self.settings.items())).replace("²", "^2")
        return [" ".join([f"Prior settings: {said}.", *self.inclusion_note()])] * bool(said)
