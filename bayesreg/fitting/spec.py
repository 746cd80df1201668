"""A design, a family and a prior, checked against each other."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg import families, hyper
from bayesreg.arrays import Bools, Floats, Ints
from bayesreg.design import Design, Recipe
from bayesreg.design.standardise import Standardised
from bayesreg.errors import InputError, listing, warn
from bayesreg.families import Family
from bayesreg.fitting import identify
from bayesreg.fitting.pilot import pilot
from bayesreg.fitting.rows import Rows
from bayesreg.hyper import Setting
from bayesreg.priors import Block, Prior
from bayesreg.priors.block import by_term, numbers_by_term
from bayesreg.proximal import Box, Penalty
from bayesreg.results.about import About

_SIGNS = {1: 1, -1: -1, 0: 0, None: 0, "+": 1, "-": -1, "positive": 1, "negative": -1}


@dataclass(frozen=True, eq=False)
class Spec:
    """All that a `Model` holds. What follows from it is worked out once, when first needed."""

    data: Standardised
    family: Family
    prior: Prior  # as the user gave it
    settings: dict[str, Setting]  # of the family's parameters, as the user gave them
    factors: Floats  # by term
    signs: Ints  # by term

    @classmethod
    def of(
        cls,
        design: Any,
        prior: Prior,
        family_name: str,
        settings: Mapping[str, Setting],
        penalty_factors: Any,
        signs: Any,
        standardize: bool | None,
    ) -> "Spec":
        if not isinstance(prior, Prior):
            raise InputError(
                f"prior must be an instance such as bayesreg.Laplace(), not {prior!r}."
            )
        family, recipe = families.named(family_name), design.recipe
        if standardize not in (None, True, False):
            raise InputError(f"standardize must be True, False or None, not {standardize!r}.")
        standardize = prior.standardize if standardize is None else bool(standardize)
        if not (isinstance(design, Design) or family.quadratic):
            raise InputError(
                f"The {family.name} family reads every row at each step, and a table in partitions "
                "is kept only as its sums of squares, which serve the gaussian family. Bring a "
                "sample of the rows into memory."
            )
        data = Standardised(design, standardize=standardize, reducible=family.quadratic)
        family.check(design.y if data.has_rows else None, recipe)
        spec = cls(
            data,
            family,
            copy.copy(prior),
            _checked_settings(family, settings),
            _checked_factors(recipe, penalty_factors),
            _checked_signs(recipe, signs),
        )
        spec.resolved  # noqa: B018  (a prior that does not fit these terms is refused now)
        spec._check_signs_are_kept()
        if constant := data.constant_terms:
            kind = "Constant columns" if recipe.intercept else "Columns of zeros"
            warn(f"{kind} are set aside, with coefficient 0: {listing(constant)}.")
        return spec

    def on(self, design: Any, *, sampled: bool = False) -> "Spec":
        """The same model on other rows, which are standardised afresh.

        A penalised column that is constant in those rows is kept if the prior has something to
        say about it: its uncertainty, if the model is `sampled`, or its place among neighbours.
        """
        stand_in = np.zeros(len(self.recipe.terms))
        if sampled or self.basis is not None:
            held = self.block.factors > 0 if self.basis is not None else ~self.flat
            stand_in[self.data.kept[held]] = self.data.sd[held]
        own = {"standardize": self.data.standardize, "reducible": self.family.quadratic}
        return replace(self, data=Standardised(design, **own, stand_in=stand_in))

    def _check_signs_are_kept(self) -> None:
        """Ask the prox itself, since a penalty may have ignored the signs that it was given."""
        block = self.block
        if not block.signs.any() or self.penalty is None:
            return
        signs = np.broadcast_to(block.spread(block.signs), block.shape)
        crossed = signs * self.penalty.prox(-1.0 * signs, 1e-6) < 0
        if terms := block.take(crossed.reshape(block.size, -1).any(axis=1)).terms:
            raise InputError(
                f"{self.prior.name} cannot hold {listing(terms)} to a sign. Signs work with "
                "Laplace, Gaussian, ElasticNet, GroupLasso and Uniform."
            )

    @property
    def recipe(self) -> Recipe:
        return self.data.recipe

    @cached_property
    def block(self) -> Block:
        """All the terms in the fit, unpenalised ones too."""
        data, kept = self.data, self.data.kept
        noise_sd, residual_sd, can_separate = 1.0, 1.0, False
        if self.family.discrete:
            y, weights = data.design.y, data.design.weights
            mean = (np.average(y, axis=0, weights=weights).mean() * data.n + 0.5) / (data.n + 1)
            plain = dict.fromkeys(self.family.parameters, 1e-8)
            noise_sd = float(self.family.curvature(mean, self.family.link(mean), plain) ** -0.5)
            can_separate = bool(self.family.escape(y).all())
            dispersion = self.settings.get("dispersion", 0.0)
            dispersion = 0.765 if hyper.is_learned(dispersion) else dispersion
            residual_sd = (np.pi**2 / 3 if can_separate else np.log1p(1 / mean + dispersion)) ** 0.5
        by_column = self.factors[kept], self.signs[kept], data.scale, data.sd / data.scale
        y_sd = (data.y_moments[1] if "sigma" in self.settings else 0.0) or 1.0
        if not hyper.is_learned(sigma := self.settings.get("sigma")):
            y_sd = sigma
        return Block(
            self.recipe, kept, *by_column, data.n, noise_sd, can_separate, y_sd, residual_sd
        )

    @cached_property
    def penalised(self) -> Block:
        return self.block.take(self.block.factors > 0)

    @cached_property
    def resolved(self) -> Prior:
        """The prior, with the defaults that depend on the data settled."""
        return self.prior.resolve(self.penalised) if self.penalised.size else self.prior

    @cached_property
    def penalty(self) -> Penalty | None:
        return self.resolved.penalty(self.block)

    @cached_property
    def rows(self) -> Rows:
        return Rows.of(self.data, self.family)

    @property
    def shift(self) -> Any:
        """What was taken off y, to be added to an intercept that is fitted to `rows`."""
        return self.data.y_moments[0] if self.family.quadratic else 0.0

    @property
    def y_sd(self) -> float:
        """The unit for a learned sigma."""
        center, sd = self.data.y_moments
        if sd > 4 * np.finfo(float).eps * np.abs(center).max():
            return sd
        if "sigma" in self.settings and self.settings["sigma"] is None:
            raise InputError(
                f"Every value of {listing(self.recipe.responses)} is the same, so there is no "
                "noise to learn sigma from. Check the response, or give sigma=."
            )
        return 1.0

    @cached_property
    def noise(self) -> dict[str, Setting]:
        """The family's parameters, with default hyperpriors for those that were left None."""
        defaults = self.family.defaults(self.y_sd) if self.settings else {}
        return {k: defaults[k] if v is None else v for k, v in self.settings.items()}

    @cached_property
    def held(self) -> dict[str, float]:
        """The family's parameters as numbers that do not depend on lambda."""
        if not any(map(hyper.is_learned, self.settings.values())):
            return dict(self.settings)
        self.check_identified(np.zeros(self.block.size, dtype=bool), "The fit has no solution")
        column_sd, centred = self.block.column_sd, self.recipe.intercept
        return pilot(self.rows, self.settings, column_sd, self.y_sd, centred)[1]

    def check_identified(self, flat: Bools, consequence: str, basis: Floats | None = None) -> None:
        """Refuse if the data do not pin down these terms of the block, and the intercept.

        With a `basis`, `flat` marks coordinates in it among the penalised terms.
        """
        block, rows = self.block, self.rows
        in_basis = (block.factors > 0) & (basis is not None)
        plain = flat & ~in_basis
        own, names = rows.columns(np.flatnonzero(plain)), block.take(plain).terms
        signs = block.signs[plain]
        if isinstance(box := self.penalty, Box):  # a bound bars one way to infinity, like a sign
            signs = (1 * np.isfinite(box.lower) - np.isfinite(box.upper))[plain]
        if basis is not None:
            directions = np.zeros((block.size, (flat & in_basis).sum()))
            directions[in_basis] = basis[:, flat[in_basis]]
            sums = rows.X @ directions
            sizes = block.column_sd @ np.abs(directions) * rows.n**0.5
            sums[:, np.linalg.norm(sums, axis=0) < 1e-10 * sizes] = 0
            own = replace(own, X=np.column_stack([own.X, sums]))
            names += ["the level of the penalised terms"] * sums.shape[1]
            signs = np.append(signs, np.zeros(sums.shape[1], dtype=int))
        if reason := identify.obstacle(own, names, signs):
            remedy = "Check the response."
            if names and not reason.startswith("every"):
                remedy = "Leave some of these out, or put them under a prior such as Gaussian()."
                if "the level" in reason:
                    remedy = "The columns add up to a constant: fit without an intercept."
            raise InputError(f"{consequence}: {reason}. {remedy}")

    @cached_property
    def flat(self) -> Bools:
        """The block's coordinates that the prior does not hold."""
        flat = self.block.factors == 0
        if self.penalised.size:
            flat[~flat] = self.resolved.flat(self.penalised)
        return flat

    @cached_property
    def basis(self) -> Floats | None:
        return self.resolved.basis(self.penalised) if self.penalised.size else None

    def about(self) -> About:
        """What a result keeps of the model."""
        column_sd = np.zeros(len(self.recipe.terms))
        column_sd[self.data.kept] = self.data.sd
        return About(self.recipe, self.family.name, self.prior.name, self.data.n, column_sd)

    def to_user(self, w: Floats, intercept: Any) -> tuple[Floats, Any]:
        """From the standardised scale. It overwrites w, of axes (..., term[, response])."""
        if len(self.block.shape) == 1:
            return self.data.to_user(w, intercept + self.shift)
        w, intercept = self.data.to_user(np.swapaxes(w, -1, -2), intercept + self.shift)
        return np.swapaxes(w, -1, -2), intercept


def _checked_settings(family: Family, settings: Mapping[str, Setting]) -> dict[str, Setting]:
    for name, setting in settings.items():
        if setting is not None and name not in family.parameters:
            owners = [key for key, other in families.FAMILIES.items() if name in other.parameters]
            raise InputError(
                f"The {family.name} family has no {name}. It belongs to {listing(owners)}."
            )
    return {name: hyper.checked(name, settings.get(name)) for name in family.parameters}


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
    return np.array([_SIGNS[sign] for sign in signs], dtype=int)
