"""What a prior is told about the coefficients that it acts on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Block:
    """Some of a model's terms. Each array has one entry for each of them."""

    recipe: Recipe
    positions: Ints  # among all of the recipe's terms
    factors: Floats  # penalty factors
    signs: Ints  # -1, 0 (free) or +1
    column_scale: Floats  # a coefficient in the user's units, times this, is what the prior sees
    column_sd: Floats  # of the columns that the prior sees: 1 if they are standardised
    n: float  # the sum of the weights
    noise_sd: float  # of a row on the linear predictor's scale, over sigma: 1 if Gaussian
    can_separate: bool = False  # whether large coefficients could fit every row perfectly
    y_sd: float = 1.0  # the typical sigma, or 1 in a family without one
    residual_sd: float = 1.0  # of the noise that R^2 counts, over sigma: see `Family.residual_sd`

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
        return float(np.mean(self.column_sd**2) ** -0.5) if self.size else 1.0

    @property
    def typical_sd(self) -> float:
        """The sd over sigma of coefficients that give R^2 = 3/7 on independent columns."""
        return self.residual_sd * self.unit * (0.75 / max(self.size, 1)) ** 0.5

    def spread(self, values: Any) -> Any:
        """One value per term, shaped to broadcast against w."""
        return values if len(self.shape) == 1 else values[:, None]

    def take(self, keep: Bools) -> "Block":
        names = ("positions", "factors", "signs", "column_scale", "column_sd")
        return replace(self, **{name: getattr(self, name)[keep] for name in names})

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
