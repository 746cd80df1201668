"""What each key of `prior={...}` stands for: terms, a smooth, an sd, or a factor's correlations."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesreg.arrays import Ints
from bayesreg.errors import InputError, listing, option
from bayesreg.formula import Recipe
from bayesreg.formula.names import prefixed
from bayesreg.priors import LKJ, Gaussian, Laplace, Prior, Uniform
from bayesreg.priors.block import REST, Key, by_term
from bayesreg.priors.curvature import Curvature


def priors_by_key(recipe: Recipe, given: Any) -> tuple[dict[Key, Prior], dict[str, Prior]]:
    """Return the blocks' priors, with the smooths first and REST last, and the random effects'."""
    priors, random = _apart_from_random(recipe, _checked_priors(given))
    rest = priors.pop(REST)
    is_unbounded = type(rest) is Uniform and rest.lower is None and rest.upper is None
    for j, key in enumerate(rests(recipe)[1:], 1):
        groups = {recipe.groups[at] for at in np.flatnonzero(recipe.predictor_of == j)}
        is_flat = is_unbounded or groups <= set(recipe.named)
        priors.setdefault(key, Uniform() if is_flat else Laplace())
    return _with_smooths(recipe, priors | {REST: rest}), random


def rests(recipe: Recipe) -> list[str]:
    """Return the key of each predictor's other terms. Lam moves only the mean's."""
    return [prefixed(name, REST) for name in recipe.predictor_names]


def _checked_priors(given: Any) -> dict[Key, Prior]:
    priors = dict(given) if isinstance(given, Mapping) else {REST: given}
    priors[REST] = priors.pop(REST, Laplace())
    for key, prior in priors.items():
        names = key if isinstance(key, tuple) else (key,)
        if not (names and all(isinstance(name, str) for name in names)):
            raise InputError(f"A key of prior is a name or a tuple of names, not {key!r}.")
        if not isinstance(prior, Prior):
            raise InputError(
                f"prior must be an instance such as bayesreg.Laplace(), or a dict of those by "
                f"term, not {prior!r}."
            )
    return {key: copy.copy(prior) for key, prior in priors.items()}


def _apart_from_random(
    recipe: Recipe, priors: dict[Key, Prior]
) -> tuple[dict[Key, Prior], dict[str, Prior]]:
    """Return the priors of the terms, and those of the random effects."""

    def bare(name: str) -> str:
        name = name.replace(" ", "")
        return name[1:-1] if name.startswith("(") and name.endswith(")") else name

    sds = {bare(x.label(j)): x.label(j) for x in recipe.groupings for j in range(len(x.sets))}
    correlated = [x.name for x in recipe.groupings if x.pairs]
    terms: dict[Key, Prior] = {}
    random: dict[str, Prior] = {}
    for key, prior in priors.items():
        names = [key] if isinstance(key, str) else list(key)
        if isinstance(prior, LKJ):
            factor = names[-1].rpartition("|")[2].strip()
            if "|" in names[-1] and "~" in names[-1]:
                factor = prefixed(names[-1].partition("~")[0].strip(), factor)
            if factor not in correlated:
                raise InputError(
                    f"LKJ is a prior on correlations, so its key is a factor with correlated "
                    f"random effects ({listing(correlated) or 'there is none'}), not {key!r}."
                )
            random[factor] = prior
        elif all(bare(name) in sds for name in names):
            random |= {sds[bare(name)]: _plain_gaussian(prior, name) for name in names}
        elif any("|" in name and name not in recipe.terms for name in names) and sds:
            raise InputError(
                f"prior names {key!r}, and the random effects are {listing(sds.values(), 12)}. "
                "Each has an sd of its own, and shares no prior with a term."
            )
        else:
            terms[key] = prior
    if relative := [name for name, prior in random.items() if getattr(prior, "relative", False)]:
        raise InputError(f"The sd of {listing(relative)} is in your own units: leave relative out.")
    return terms, random


def _with_smooths(recipe: Recipe, priors: dict[Key, Prior]) -> dict[Key, Prior]:
    """Return the priors with one for each smooth's curvature: by its name, its group's, or ours."""
    names = {name for smooth in recipe.smooths for name in (smooth.name, smooth.group)}
    stated: dict[str, Gaussian] = {}
    others: dict[Key, Prior] = {}
    for key, prior in priors.items():
        keys = (key,) if isinstance(key, str) else key
        stated |= {name: _plain_gaussian(prior, name) for name in names.intersection(keys)}
        if left := tuple(name for name in keys if name not in names):
            others[key if left == keys else left] = prior
    curves: dict[Key, Prior] = {}
    for smooth in recipe.smooths:
        given = stated.get(smooth.name, stated.get(smooth.group, Gaussian()))
        if given.covariance:
            raise InputError(f"{smooth.name!r} has a structure of its own: leave covariance out.")
        curves[smooth.name] = Curvature(given.scale, relative=given.relative)
    return curves | others


def _plain_gaussian(prior: Any, name: str) -> Gaussian:
    if type(prior) not in (Gaussian, Curvature) or np.any(prior.loc):
        raise InputError(
            f"{name!r} is normal about 0, so its prior is Gaussian(scale), where the scale is a "
            f"number or a NumPyro distribution. It cannot be {prior!r}."
        )
    return prior


def owners_of(recipe: Recipe, keys: list[Key]) -> Ints:
    """A term's own name takes precedence over its group's. The smooths' keys come first."""
    named: dict[str, int] = {}
    for position, key in list(enumerate(keys))[len(recipe.smooths) : -1]:
        for name in () if key in rests(recipe) else (key,) if isinstance(key, str) else key:
            if named.setdefault(name, position) != position:
                raise InputError(f"{name!r} is given two priors. Name it in one of them.")
    owners = np.array(list(map(keys.index, rests(recipe))))[recipe.predictor_of]
    if named:
        stated = np.array(by_term(recipe, option("prior", "--prior"), named, -1))
        owners = np.where(stated < 0, owners, stated)
    for position, smooth in enumerate(recipe.smooths):
        owners[smooth.curved] = position
    for position, key in enumerate(keys if recipe.predictors else ()):
        if len(set(recipe.predictor_of[owners == position])) > 1:
            raise InputError(f"{key!r} are terms of different predictors. Give each its own prior.")
    return owners
