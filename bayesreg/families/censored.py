"""A latent response that is seen only between two limits (Tobin, 1958)."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.data.table import Table
from bayesreg.errors import InputError, quoted, warn
from bayesreg.families.arguments import refuse_rows
from bayesreg.families.base import NO_TABLES, Family, Noise, Part
from bayesreg.families.special import namespace
from bayesreg.formula import Design, Recipe
from bayesreg.formula.limits import limits_in, limits_of
from bayesreg.hyper import Setting

# A value in single precision may be this far from the limit that it stands for.
_ROUNDING = 1.2e-7


class Censored(Family):
    """The `base` family's y, clipped to each row's `lower` and `upper`, which are among its noise.

    A row at a limit has the probability of the tail beyond it.
    """

    several = False
    shape_the_mean: ClassVar[tuple[str, ...]] = ("sigma",)
    twin_predictors = ("sigma",)
    twin, takes = "censored", ("precisions", "censored")
    predictor = "expected latent response"
    separated = "the censored rows are perfectly separated"
    default_part = "latent"

    def __init__(self, base: Any) -> None:
        """`base` is additive, and has a `log_tail` and its `excess`."""
        self.base = base
        shared = "name", "parameters", "predictors", "ranges", "convex", "own_checks"
        vars(self).update({name: getattr(base, name) for name in shared})
        vars(self)["description"] = f"{base.description}, which is censored"
        vars(self)["equation"] = f"latent {base.equation}, and y is that within its limits"

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        xp, side = namespace(eta)[0], _side(y, noise)
        tail = self.base.log_tail(side * (y - eta) / noise["sigma"], noise)
        return xp.where(side == 0, self.base.density(y, eta, noise), tail)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        side, hazard = self._hazard(y, eta, noise)
        return np.where(side == 0, self.base.score(y, eta, noise), side * hazard)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        side, hazard = self._hazard(y, eta, noise)
        tail = hazard * np.abs(hazard - side * self.base.score(y, eta, noise))
        return np.where(side == 0, self.base.curvature(y, eta, noise), tail)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return _side(y, given).T, NO_TABLES[1]

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        side, share = _side(y := rows.y[:, None, None], noise), self.base.cdf(y, eta, noise)
        return np.where(side < 0, 0.0, share), np.where(side > 0, 1.0, share)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return self.base.simulate(rng, eta, noise).clip(noise["lower"], noise["upper"])

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        return self.base.replicate(eta, noise).clip(noise["lower"], noise["upper"])

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        sigma, mean = noise["sigma"], eta.clip(noise["lower"], noise["upper"])
        for side, limit in (-1, noise["lower"]), (1, noise["upper"]):
            if (is_set := np.isfinite(limit)).any():
                z = np.abs(np.where(is_set, limit, 0) - eta) / sigma
                mean = mean - side * is_set * sigma * self.base.excess(z, noise)
        return mean

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        name = quoted(recipe.responses[0])
        return {
            "latent": Part(f"the expected latent {name}, before censoring", self.base, y=None),
            "observed": Part(f"the expected {name} as it is observed, within its limits", self),
        }

    def limits(self, recipe: Recipe, table: Table, fitted: Design | None) -> Floats | None:
        if "censored" not in self.takes:
            return None
        return limits_in(table, recipe) if fitted is None else fitted.limits

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        return super().moved(recipe, k, predictor).replace("expected", "expected latent", 1)

    def log_base(self, of_response: float | None) -> float | None:
        return None if of_response else of_response

    def defaults(self, unit: float) -> dict[str, Setting]:
        return self.base.defaults(unit)

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        return self.base.first_guess(unit, columns)

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        return _side(y, given) * (not predictor)

    def can_follow(self, y: Floats, given: Noise) -> bool:
        return not _side(y, given).all() and self.base.can_follow(y, given)

    def bind(self, rows: Design) -> dict[str, Any]:
        return {name: values[:, None] for name, values in rows.known.items()}

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        recipe, y = super().code(design).recipe, design.y[:, :1]
        limits = limits_of(recipe.responses[1:], design.y[:, 1:])
        counted = design.weights_or_ones > 0
        refuse_rows("lower must be below upper", (limits[:, 0] >= limits[:, 1]) & counted, design)
        for limit in limits.T[..., None]:
            y = np.where(np.isclose(y, limit, _ROUNDING, 0), limit, y)
        y = y.clip(limits[:, :1], limits[:, 1:])
        return replace(design.with_response(y, responses=recipe.responses[:1]), limits=limits)

    def code(self, design: Design) -> Design:
        rows = (design := self.code_like(design, design.recipe)).with_weight()
        below, above = np.sum(rows.y == rows.limits, axis=0)
        name, count = quoted(design.recipe.responses[0]), len(rows.y)
        if below + above == count:
            raise InputError(f"Every value of {name} is censored, so nothing gives its scale.")
        if not below + above and "censored" in self.takes:
            warn(f"No value of {name} is at a limit. Check that the limits are in its units.")
        note = f"Of {count:,} values of {name}, {below:,} are censored below and {above:,} above."
        return replace(design, notes=(*design.notes, note))

    def _hazard(self, y: Floats, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        tail = self.base.log_tail((side := _side(y, noise)) * (y - eta) / noise["sigma"], noise)
        return side, np.exp(self.base.log_likelihood(y, eta, noise) - tail)


def _side(y: Floats, noise: Noise) -> Floats:
    return 1.0 * (y >= noise["upper"]) - 1.0 * (y <= noise["lower"])
