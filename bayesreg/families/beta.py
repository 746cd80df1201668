"""Shares strictly between 0 and 1 (Ferrari and Cribari-Neto, 2004)."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import betainc, digamma, expit, logit, polygamma

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, option, quoted
from bayesreg.families.arguments import refuse_values
from bayesreg.families.base import NO_TABLES, Family, Noise
from bayesreg.families.special import namespace
from bayesreg.formula import Design, Recipe

_TYPICAL = 0.2  # a dispersion, for the default scales of the priors


class Beta(Family):
    """y has mean mu = logistic(eta) and variance mu (1 - mu) / (1 + 1 / dispersion)."""

    name = "beta"
    equation = "y ~ Beta(μ / dispersion, (1 - μ) / dispersion), where μ = 1 / (1 + exp(-η))"
    description = "a beta regression of the shares in {}"
    predictor = "log-odds of the expected share"
    remedies = "more terms, a smooth, or a formula for the dispersion"
    ratio = "odds ratio"
    parameters = predictors = twin_predictors = ("dispersion",)
    takes = ("precisions",)
    ranges: ClassVar = {"dispersion": (1e-9, 1e3)}
    convex = several = False

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        (xp, special), (a, b) = namespace(eta), _shapes(eta, noise)
        constant = special.gammaln(1 / noise["dispersion"])
        constant = constant - special.gammaln(a) - special.gammaln(b)
        return constant + (a - 1) * xp.log(y) + (b - 1) * xp.log1p(-y)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        a, b = _shapes(eta, noise)
        return a * b / (a + b) * (logit(y) - digamma(a) + digamma(b))

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """It is Fisher's, since the observed one may be negative."""
        a, b = _shapes(eta, noise)
        return (a * b / (a + b)) ** 2 * (polygamma(1, a) + polygamma(1, b))

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return np.vstack([np.log(y.T), np.log1p(-y.T)]), NO_TABLES[1]

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return betainc(*_shapes(eta, noise), y)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        shapes = (np.maximum(x, 1e-300) for x in _shapes(eta, noise))
        return rng.beta(*shapes).clip(1e-300, 1 - 2**-53)

    def can_follow(self, y: Floats, given: Noise) -> bool:
        return bool(y.min() > 1e-300 and y.max() < 1 - 1e-13)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def link(self, mean: Floats) -> Floats:
        return logit(mean)

    def mean_slope(self, mean: Floats) -> Floats:
        return mean * (1 - mean)

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        return {"dispersion": _TYPICAL * unit}

    def row_variance(self, mean: float) -> float:
        return _TYPICAL / (1 + _TYPICAL) / (mean * (1 - mean))

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return noise["dispersion"] / (1 + noise["dispersion"]) / (mean * (1 - mean))

    def widening(self, eta: Floats, fit: Floats, noise: Noise, shares: Floats) -> dict[str, Floats]:
        own, mean = np.atleast_2d(noise["dispersion"]).mean(axis=0).ravel(), expit(fit)
        missed = shares @ ((expit(eta) - mean) ** 2 / (mean * (1 - mean)))[:, 0]
        share = np.minimum((own + missed) / (1 + own), 0.99)  # of the largest variance
        return {"dispersion": share / (1 - share) / own}

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        return ("" if predictor else "the odds of ") + super().moved(recipe, k, predictor)

    def code(self, design: Design) -> Design:
        y, name = super().code(design).y, design.recipe.responses[0]
        counted = design.weights_or_ones[:, None] > 0
        needs = "shares between 0 and 1 (divide a percentage by 100)"
        refuse_values(self.name, needs, ((y < 0) | (y > 1)) & counted, design)
        zeros, ones = (np.sum((y == end) & counted) for end in (0, 1))
        if zeros or ones:
            raise InputError(
                f"The beta family has no density at 0 or 1, and {quoted(name)} is 0 in {zeros:,} "
                f"and 1 in {ones:,} of the {counted.sum():,} rows. If it is a count over a total, "
                f"fit the count by the binomial family, with {option('trials=', '--trials')}. If "
                "those ends are only rounding, move them inside, as in "
                f"I(({name} * {counted.sum() - 1} + 0.5) / {counted.sum()}). If rows truly pile up "
                f"there, use the gaussian family with censored({name}, lower=0, upper=1)."
            )
        return design.with_response(np.where(counted, y, 0.5))


def _shapes(eta: Traced, noise: Noise) -> tuple[Traced, Traced]:
    expit, dispersion = namespace(eta)[1].expit, noise["dispersion"]
    return expit(eta) / dispersion, expit(-eta) / dispersion
