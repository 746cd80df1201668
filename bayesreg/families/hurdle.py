"""Whether a response is 0, and if not how large it is (Cragg, 1971; Mullahy, 1986)."""

import numpy as np
from scipy.special import expit

from bayesreg import families
from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import InputError, quoted, warn
from bayesreg.families.base import NO_TABLES, Noise, Part
from bayesreg.families.binomial import Binomial
from bayesreg.families.gamma import Gamma
from bayesreg.families.parameters import with_zero_logits, zero_logits
from bayesreg.families.special import logistic_density, namespace
from bayesreg.families.two_part import TwoPart
from bayesreg.formula import Design, Recipe


class Hurdle(TwoPart):
    """`zero` is the probability of any zero. The two parts share no parameter."""

    like_mean = ("zero",)

    def log_positive(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        """Return the log density of a y above 0, given that it is."""
        return self.base.density(y, eta, noise)

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        xp, logits = namespace(eta)[0], zero_logits(noise)
        positive = self.log_positive(y + (y == 0), eta, noise)
        return xp.where(y == 0, logits, positive) - xp.logaddexp(0, logits)

    def score_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if name != "zero":
            return super().score_in(name, y, eta, noise)
        return (y == 0) - expit(zero_logits(noise))

    def curvature_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        if name != "zero":
            return super().curvature_in(name, y, eta, noise)
        return logistic_density(zero_logits(noise) + 0 * eta)

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        if predictor == "zero":
            return 2.0 * (y == 0) - 1
        return np.where(y == 0, np.nan, -1.0 * (y == 1) * (self.discrete and not predictor))

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        name = quoted(recipe.responses[0])
        return {
            "zero": Part(
                f"the probability that {name} is 0",
                Binomial(),
                lambda eta, noise: (zero_logits(noise) + 0 * eta, {}),
                lambda y: 1.0 * (y == 0),
            ),
            "positive": Part(
                f"the expected {name} where it is above 0",
                self,
                lambda eta, noise: (eta, with_zero_logits(noise, -np.inf)),
                lambda y: np.where(y > 0, y, np.nan),
            ),
        }

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        name = quoted(recipe.responses[0])
        own = f"the rate behind the positive counts of {name}"
        own = own if self.discrete else f"the expected {name} among the rows above 0"
        known = {"": own, "zero": f"the odds that {name} is 0"}
        return known.get(predictor) or super().moved(recipe, k, predictor)

    def code(self, design: Design) -> Design:
        if (design := super().code(design)).with_weight().y.all():
            plain = families.as_option(self.base.name)
            raise InputError(f"{quoted(design.recipe.responses[0])} has no zeros. Use {plain}.")
        return design


class HurdleGamma(Hurdle):
    name, base = "hurdle_gamma", Gamma()
    equation = f"y = 0 with probability zero, and otherwise {Gamma.equation}"
    description = "a regression of whether {} is 0, and a gamma regression of the other amounts"
    predictor = "log of the expected positive amount"
    parameters = predictors = ("zero", "dispersion")
    ratio = "ratio of means"

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return (y > 0) * self.base.score(y + (y == 0), eta, noise)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return (y > 0) * self.base.curvature(y + (y == 0), eta, noise)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return np.log(y + (y == 0)).T, NO_TABLES[1]

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        within = self.cdf(y := rows.y[:, None, None], eta, noise)
        return (y > 0) * within, within

    def code(self, design: Design) -> Design:
        """An offset can act through either part, and in both it would count twice."""
        rows = (design := super().code(design)).with_weight()
        is_default = any(x.like_mean for x in design.recipe.predictors)
        if not is_default or rows.offset is None or not np.ptp(rows.offset):
            return design
        if np.corrcoef(rows.offset, rows.y[:, 0] > 0)[0, 1] * len(rows.y) ** 0.5 > 3:
            warn(
                "The exposure or offset multiplies only the positive amounts, but rows with more "
                "of it are less often 0. Make its logarithm a term instead, as in "
                "y ~ x + log(years), so that each part learns its effect."
            )
        return design
