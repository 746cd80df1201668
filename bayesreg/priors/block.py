"""A set of coefficients that share one prior and its learned scales."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import InputError, listing
from bayesreg.formula import Design, Recipe, ReducedTable
from bayesreg.formula.names import site
from bayesreg.formula.parts import Columns

if TYPE_CHECKING:
    from bayesreg.priors.base import Prior

# What a prior is given for: a term, a group, a tuple of them, or the rest.
Key = str | tuple[str, ...]
# The block of all the other terms. It is the one that lam moves.
REST = "."


@dataclass(frozen=True, eq=False)
class Block:
    """Some of a model's terms and their prior. Each array has one entry for each of the terms."""

    key: Key
    prior: "Prior"
    recipe: Recipe
    positions: Ints  # among all of the recipe's terms
    columns: Ints  # of the regression's matrix
    factors: Floats  # penalty factors
    signs: Ints  # -1, 0 (free) or +1
    column_scale: Floats  # a coefficient in the user's units, times this, is what the prior sees
    # Of the columns that the prior sees: 1 if they are standardised and no row has a precision.
    column_sd: Floats
    n: float  # the number of observations
    standardized: bool = True
    # Each over sigma, on the scale of eta: the standard error of a row, and the noise in R^2.
    noise_sd: float = 1.0
    residual_sd: float = 1.0
    can_separate: bool = False  # whether large coefficients could fit every row perfectly
    y_sd: float = 1.0  # the typical sigma, or 1 in a family without one
    eta_sd: float = 1.0  # the size of a large effect on eta
    mean_weight: float = 1.0  # the rows' total weight over n
    sigma: float = 1.0  # the value that a mode holds, for a prior with `penalty_needs_sigma`
    design: Design | ReducedTable | Floats | None = None
    predictor: str = ""  # the parameter whose formula has its terms, unless that is the mean
    root: Floats | None = None  # of its prior's covariance: w is that times what the prior sees

    @classmethod
    def plain(
        cls, key: Key, prior: "Prior", n: float, size: int, responses: int = 1, **fields: Any
    ) -> "Block":
        """Return the block of the first `size` columns of any standardised matrix."""
        terms = tuple(f"x{j}" for j in range(size))
        names = tuple(f"y{j}" for j in range(responses))
        at, ones = np.arange(size), np.ones(size)
        recipe = Recipe((Columns(terms),), names)
        block = cls(key, prior, recipe, at, at, ones, 0 * at, ones, ones, n)
        return replace(block, **fields).resolved()

    def resolved(self) -> "Block":
        """Return the block with its prior's defaults settled, or raise if they do not suit."""
        prior = self.prior.resolve(self)
        return replace(self, prior=prior.with_values(relative=False) if self.predictor else prior)

    def unit_of(self, sigma: Any) -> Any:
        """Return what a relative scale multiplies. Only the mean is in the units of y."""
        return 1.0 if self.predictor else sigma

    @property
    def name(self) -> str:
        return self.key if isinstance(self.key, str) else ", ".join(self.key)

    def site(self, name: str) -> str:
        """Return the name of one of the prior's variables: `scale`, or if named `scale[a]`."""
        return name if self.key == REST else site(name, self.name)

    @property
    def size(self) -> int:
        return len(self.positions)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of w: terms, or terms by responses."""
        responses = len(self.recipe.responses)
        return (self.size,) if responses == 1 else (self.size, responses)

    @property
    def terms(self) -> list[str]:
        return [self.recipe.terms[j] for j in self.positions]

    @property
    def groups(self) -> Ints:
        """Each term's part of the formula, numbered from 0."""
        return pd.factorize(np.array(self.recipe.groups, dtype=object)[self.positions])[0]

    @property
    def unit(self) -> float:
        """The coefficient that moves the linear predictor by 1 along a typical column."""
        return float(np.mean(self.column_sd**2) ** -0.5)

    @property
    def typical_sd(self) -> float:
        """The sd over sigma of coefficients that give R^2 = 3/7 on independent columns."""
        return self.residual_sd * self.unit * (0.75 / self.size) ** 0.5

    @property
    def error_variance(self) -> float:
        """sigma^2 / n, which turns a log density into the units of the loss."""
        return self.sigma**2 / (self.n * self.mean_weight)

    @cached_property
    def gram(self) -> Floats:
        """X'X for the block's columns as the prior sees them: centred, scaled and weighted."""
        if self.design is None:
            raise InputError(f"{self.prior.name} needs the design: give X in place of its shape.")
        if isinstance(self.design, np.ndarray):
            R = self.design
        else:
            reduced = self.design.triangle()
            R = reduced.R if self.recipe.intercept else reduced.uncentred()
        R = R[:, self.positions] / self.column_scale
        return R.T @ R

    def spread(self, values: Any) -> Any:
        """One value per term, shaped to broadcast against w."""
        return values if len(self.shape) == 1 else values[:, None]

    def take(self, keep: Bools | Ints) -> "Block":
        names = ("positions", "columns", "factors", "signs", "column_scale", "column_sd")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

    def labels(self, groups: Any) -> Ints:
        """Number the user's groups from 0. A term without one keeps its part of the formula."""
        given = by_term(self.recipe, "groups", groups, None)
        keys = [
            ("formula", self.recipe.groups[j]) if given[j] is None else ("user", given[j])
            for j in self.positions
        ]
        return pd.factorize(pd.Series(keys))[0]

    def by_term(self, name: str, values: Any, default: float) -> Floats:
        return numbers_by_term(self.recipe, name, values, default)[self.positions]


def by_term(recipe: Recipe, name: str, values: Any, default: Any) -> list[Any]:
    """A value for every term, from one value, a sequence, or a mapping by term or by group."""
    count = len(recipe.terms)
    if isinstance(values, pd.Series):
        values = values.to_list() if isinstance(values.index, pd.RangeIndex) else values.to_dict()
    if isinstance(values, Mapping):
        known = {*recipe.terms, *recipe.groups}
        if unknown := [key for key in values if key not in known]:
            raise InputError(
                f"{name} names {listing(unknown)}, which is neither a term nor a group. "
                f"The terms are {listing(recipe.terms, 12)}."
            )
        pairs = zip(recipe.terms, recipe.groups, strict=True)
        return [values.get(term, values.get(group, default)) for term, group in pairs]
    if values is None or np.isscalar(values):
        return [default if values is None else values] * count
    if len(values) != count:
        raise InputError(
            f"{name} has {len(values)} values for {count} terms. Give one for each term, "
            "or a dict by term or group."
        )
    return list(values)


def numbers_by_term(recipe: Recipe, name: str, values: Any, default: float) -> Floats:
    if values is None:
        return np.full(len(recipe.terms), default)
    listed = by_term(recipe, name, values, default)
    try:
        numbers = np.array([default if value is None else float(value) for value in listed])
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if np.isnan(numbers).any():
        raise InputError(f"{name} holds NaN.")
    return numbers
