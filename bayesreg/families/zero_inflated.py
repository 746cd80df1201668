"""Counts with structural zeros beside their own (Lambert, 1992)."""

import numpy as np
from scipy.special import expit

from bayesreg import families
from bayesreg.arrays import Floats, Traced
from bayesreg.errors import quoted
from bayesreg.families.base import Noise, Part
from bayesreg.families.negative_binomial import NegativeBinomial
from bayesreg.families.parameters import zero_logits
from bayesreg.families.poisson import Poisson
from bayesreg.families.special import namespace
from bayesreg.families.two_part import TwoPart
from bayesreg.formula import Recipe

# A normal that is cut at 0 has a mean of so many sds when its centre is at two standard errors.
_LEAST_CLEAR = 2.2
# A zero's curvature may be negative. It is held to this share of what it would be as a count.
_LEAST_SHARE = 0.05


class ZeroInflated(TwoPart):
    """A zero is structural, or is a count."""

    description = "a regression of the counts in {}, some of whose zeros are structural"
    predictor = "log of the expected count, structural zeros apart,"
    ratio, twin = "rate ratio", "zero_inflated"
    discrete, convex = True, False

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        xp, logits, count = namespace(eta)[0], zero_logits(noise), self.base.density(y, eta, noise)
        return xp.where(y == 0, xp.logaddexp(logits, count), count) - xp.logaddexp(0, logits)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return self.base.score(y, eta, noise) * (1 - (y == 0) * self._structural(eta, noise))

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        structural = (y == 0) * self._structural(eta, noise)
        own = self.base.curvature(y, eta, noise)
        observed = own - structural * self.base.score(y, eta, noise) ** 2
        return (1 - structural) * np.maximum(observed, _LEAST_SHARE * own)

    def score_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if name != "zero":
            return super().score_in(name, y, eta, noise)
        return (y == 0) * self._structural(eta, noise) - expit(zero_logits(noise))

    def curvature_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if name != "zero":
            return super().curvature_in(name, y, eta, noise)
        zero = expit(zero_logits(noise))
        return zero * self._structural(eta, noise) * expit(-self._any_zero(eta, noise)[0])

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        return {"": -1.0 * (y == 0), "zero": 2.0 * (y == 0) - 1}.get(predictor, 0 * y)

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        hurdle = families.named(f"hurdle_{self.base.name}").parts(recipe)
        name, zero = quoted(recipe.responses[0]), hurdle["zero"]
        return {
            "zero": zero._replace(words=f"the probability of a structural zero in {name}", y=None),
            "count": Part(f"the expected {name}, structural zeros apart", self.base, y=None),
            "any_zero": zero._replace(view=self._any_zero),
            "positive": hurdle["positive"],
        }

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        if predictor == "zero":
            return f"the odds of a structural zero in {quoted(recipe.responses[0])}"
        return super().moved(recipe, k, predictor) + ("" if predictor else " apart from its zeros")

    def remarks(self, noise: Noise) -> list[str]:
        share = np.ravel(expit(zero_logits(noise)).reshape(-1, len(noise["zero"])).mean(axis=0))
        if share.mean() > _LEAST_CLEAR * share.std():
            return []
        plain = families.as_option(self.base.name)
        return [
            "No excess zeros were found: the share of structural zeros may be anything from 0 to "
            f"{np.quantile(share, 0.95):.2g}. The simpler {plain} would serve."
        ]

    def _structural(self, eta: Floats, noise: Noise) -> Floats:
        """Return the probability that a zero is structural."""
        return expit(zero_logits(noise) - self.base.density(0, eta, noise))

    def _any_zero(self, eta: Floats, noise: Noise) -> tuple[Floats, Noise]:
        """Return the log-odds of a zero of either kind."""
        count = np.minimum(self.base.density(0, eta, noise), -1e-300)
        return np.logaddexp(zero_logits(noise), count) - np.log(-np.expm1(count)), {}


class ZeroInflatedPoisson(ZeroInflated):
    name, base = "zero_inflated_poisson", Poisson()
    equation = "y = 0 with probability zero, and otherwise y ~ Poisson(exp(η))"
    parameters = predictors = ("zero",)


class ZeroInflatedNegativeBinomial(ZeroInflated):
    name, base = "zero_inflated_negative_binomial", NegativeBinomial()
    equation = f"y = 0 with probability zero, and otherwise {NegativeBinomial.equation}"
    parameters = predictors = ("zero", "dispersion")
