"""What the user states about a model apart from its data, checked against its terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.errors import InputError, listing
from bayesreg.families.arguments import checked_settings
from bayesreg.families.base import Family
from bayesreg.formula import Recipe
from bayesreg.hyper import Setting
from bayesreg.priors import Prior
from bayesreg.priors.block import REST, Key, by_term, numbers_by_term
from bayesreg.regression.keys import owners_of, priors_by_key, rests

_SIGNS = {1: 1, -1: -1, 0: 0, None: 0, "+": 1, "-": -1, "positive": 1, "negative": -1}


@dataclass(frozen=True, eq=False)
class Arguments:
    """The arrays have an entry for each of the recipe's terms. No default is settled yet."""

    family: Family
    settings: dict[str, Setting]  # of the family's parameters
    priors: dict[Key, Prior]  # REST is the last
    owners: Ints  # the position of each term's prior among those
    factors: Floats
    signs: Ints
    standardize: bool | None
    random: dict[str, Prior]  # by the label of an sd, such as 1|g, or by a grouping's name
    # If no prior was given for REST, the terms that `default` leaves almost unshrunk.
    named: Bools | None = None
    unstated: tuple[str, ...] = ()  # the keys of other predictors' rests that were given no prior

    @classmethod
    def of(
        cls,
        recipe: Recipe,
        prior: Prior | Mapping[Key, Prior] | None,
        family: Family,
        settings: Mapping[str, Setting],
        penalty_factors: Any,
        signs: Any,
        standardize: bool | None,
    ) -> "Arguments":
        if standardize not in (None, True, False):
            raise InputError(f"standardize must be True, False or None, not {standardize!r}.")
        prior = {} if prior is None else prior
        priors, random = priors_by_key(recipe, prior)
        owners, factors = owners_of(recipe, list(priors)), _checked_factors(recipe, penalty_factors)
        has_own = ~np.isin(owners, list(map(list(priors).index, rests(recipe))))
        if both := [recipe.terms[j] for j in np.flatnonzero((factors == 0) & has_own)]:
            raise InputError(
                f"A penalty factor of 0 gives {listing(both)} a flat prior, and prior gives it "
                "another. Leave one of them out."
            )
        settings, signs = checked_settings(family, settings), _checked_signs(recipe, signs)
        is_default = isinstance(prior, Mapping) and REST not in prior
        named = np.zeros(len(owners), dtype=bool) if is_default else None
        unstated = tuple(
            k for k in rests(recipe)[1:] if not (isinstance(prior, Mapping) and k in prior)
        )
        given = family, settings, priors, owners, factors, signs, standardize, random
        return cls(*given, named, unstated)


def _checked_factors(recipe: Recipe, given: Any) -> Floats:
    factors = numbers_by_term(recipe, "penalty_factors", given, 1.0)
    if wrong := [recipe.terms[j] for j in np.flatnonzero((factors < 0) | np.isinf(factors))]:
        raise InputError(f"penalty_factors must be finite and at least 0: see {listing(wrong)}.")
    return factors


def _checked_signs(recipe: Recipe, given: Any) -> Ints:
    if given is None:
        return np.zeros(len(recipe.terms), dtype=int)
    signs = by_term(recipe, "signs", given, 0)
    if wrong := [sign for sign in signs if np.ndim(sign) or sign not in _SIGNS]:
        raise InputError(f"A sign is 1 or '+', -1 or '-', or 0 (free), not {wrong[0]!r}.")
    coded = np.array([_SIGNS[sign] for sign in signs], dtype=int)
    if curved := [smooth.name for smooth in recipe.smooths if coded[smooth.curved].any()]:
        raise InputError(f"The smooth {listing(curved)} cannot be held to a sign.")
    return coded
