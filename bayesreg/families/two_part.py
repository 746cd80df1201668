"""What the zero-inflated and hurdle families share: a zero by its own chance, or else a draw."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit

from bayesreg import hyper
from bayesreg.arrays import Floats, Ints
from bayesreg.errors import InputError, quoted
from bayesreg.families.base import Family, Noise
from bayesreg.families.parameters import zero_logits
from bayesreg.formula import Design, Recipe


class TwoPart(Family):
    """With probability `zero` y is 0. Otherwise it comes from the `base` family, at eta."""

    base: ClassVar[Family]
    ranges: ClassVar = {"zero": (1e-9, 1 - 1e-9)}
    remedies = "more terms or a smooth, in either part, or a family that allows more spread"
    separated = "the zeros are perfectly separated"
    twin_predictors = ("zero",)
    several = False
    stratified = True

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        values, which = np.unique(y.ravel(), return_inverse=True)
        dispersed = np.array([["dispersion" in self.parameters]], int)
        return np.array([values, np.bincount(which, weights)]), dispersed

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        return expit(-zero_logits(noise)) * self.mean(eta)

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return 1 - expit(-zero_logits(noise)) * (1 - self.base.cdf(y, eta, noise))

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        is_drawn = rng.logistic(size=eta.shape) > zero_logits(noise)
        return is_drawn * self.base.simulate(rng, eta, noise)

    def mean(self, eta: Floats) -> Floats:
        return self.base.mean(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def can_follow(self, y: Floats, given: Noise) -> bool:
        return bool(y.max() > self.discrete) and self.base.can_follow(y, given)

    def defaults(self, unit: float) -> dict[str, hyper.Setting]:
        return self.base.defaults(unit) | {"zero": hyper.Uniform(0.0, 1.0)}

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        return self.base.first_guess(unit, columns) | {"zero": 0.3}

    def row_variance(self, mean: float) -> float:
        return self.base.row_variance(mean)

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return self.base.residual_variance(mean, noise)

    def code(self, design: Design) -> Design:
        design = self.code_like(design, design.recipe)
        if not design.with_weight().y.any():
            raise InputError(f"Every value of {quoted(design.recipe.responses[0])} is 0.")
        return design

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        self.base.code(design.with_response(np.where(design.y == 0, 1.0, design.y)))
        return design
