"""Hurdles whose positive counts are truncated at 0."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from bayesreg.arrays import Floats, Traced
from bayesreg.families.base import Noise
from bayesreg.families.hurdle import Hurdle
from bayesreg.families.negative_binomial import NegativeBinomial
from bayesreg.families.parameters import zero_logits
from bayesreg.families.poisson import Poisson, counts
from bayesreg.families.special import namespace
from bayesreg.formula import Design


class HurdleCounts(Hurdle):
    description = "a regression of whether {} is 0, and another of the counts above 0"
    predictor = "log of the rate behind the positive counts"
    ratio, twin = "rate ratio", "hurdle_counts"
    discrete = True

    def log_positive(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        return self.base.density(y, eta, noise) - namespace(eta)[0].log(self._above(eta, noise))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        slope = self.base.score(0 * y, eta, noise)
        return (y > 0) * (self.base.score(y, eta, noise) + slope / self._above(eta, noise) - slope)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """It is Fisher's: the variance of the score among the positive counts."""
        ratio = -self.base.score(0 * y, eta, noise) / (above := self._above(eta, noise))
        return (y > 0) * np.maximum(ratio - (1 - above) * ratio**2, 0)

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        return super().expected(eta := np.maximum(eta, -500), noise) / self._above(eta, noise)

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        beyond = (1 - self.base.cdf(y, eta, noise)) / self._above(eta, noise)
        return 1 - expit(-zero_logits(noise)) * np.where(y > 0, beyond.clip(0, 1), 1.0)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        """Draw the time of a first event in (0, 1), then the rate given that, then the rest."""
        dispersion, is_positive = noise.get("dispersion", 1e-30), rng.logistic(size=eta.shape)
        hazard = -np.log1p(-self._above(eta, noise) * rng.random(eta.shape))
        spent = np.expm1(dispersion * hazard) / dispersion
        rate = rng.gamma(1 + 1 / dispersion, dispersion / (1 + dispersion * spent), eta.shape)
        rest = counts(rng, rate * np.maximum(self.mean(eta) - spent, 0))
        return (is_positive > zero_logits(noise)) * (1 + rest)

    def code(self, design: Design) -> Design:
        """Under the mean's formula an exposure also multiplies the odds of a count above 0."""
        if (design := super().code(design)).offset is None:
            return design
        centre = float(np.average(design.offset, weights=design.weights))
        each = design.recipe.predictors
        predictors = tuple(replace(x, offset_centre=centre) if x.like_mean else x for x in each)
        return design.with_response(design.y, predictors=predictors)

    def _above(self, eta: Traced, noise: Noise) -> Traced:
        """Return the probability that a count which is not truncated is above 0."""
        xp = namespace(eta)[0]
        return xp.maximum(-xp.expm1(self.base.density(0, eta, noise)), 1e-300)


class HurdlePoisson(HurdleCounts):
    name, base = "hurdle_poisson", Poisson()
    equation = "y = 0 with probability zero, and otherwise y ~ Poisson(exp(η)), given y > 0"
    parameters = predictors = ("zero",)


class HurdleNegativeBinomial(HurdleCounts):
    name, base = "hurdle_negative_binomial", NegativeBinomial()
    equation = f"y = 0 with probability zero, and otherwise {base.equation}, given y > 0"
    parameters = predictors = ("zero", "dispersion")
    shape_the_mean, convex = ("dispersion",), False
