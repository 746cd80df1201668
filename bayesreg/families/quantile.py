"""A quantile of the response, by the check loss (Koenker and Bassett, 1978).

The loss's corner is rounded over a `bandwidth` h, as by Fasiolo et al. (2021):

    rho(r) = (quantile - 1) r + h log(1 + exp(r / h)).

exp(-rho / sigma) is only a working likelihood, so its posterior is adjusted to the sandwich.
"""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, ndtri

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import quoted
from bayesreg.families.base import NO_TABLES, Family, Noise
from bayesreg.families.special import namespace
from bayesreg.formula import Design, Recipe

# h is this share of the noise's scale times sqrt((p + log n) / n). Its bias, about h^2, is then far
# below a standard error. The density at the quantile needs a kernel that is several times as wide.
_SHARE, _WIDER = 0.25, 4.0
# Chosen by simulation, so that intervals cover where the noise's sd varies fivefold.
_BIAS = 1.6


class Quantile(Family):
    name = "quantile"
    equation = "P(y ≤ η) = quantile, by the working likelihood exp(-check loss / sigma)"
    description = "a quantile regression of {}, with intervals that match the sandwich estimate"
    predictor = "quantile of the response"
    remedies = "more terms, an interaction, or a smooth such as s(x)"
    parameters = ("sigma", "quantile", "bandwidth")
    held: ClassVar = {"quantile": 0.5, "bandwidth": None}
    deviance_name = "check loss"
    additive, generative, several, loss_power = True, False, False, 1

    def __init__(self, level: float = 0.5) -> None:
        self.level = level  # the quantile, for wording

    def of(self, recipe: Recipe, held: Noise) -> Family:
        return Quantile(held.get("quantile", self.level))

    def loss(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        h, xp = noise["bandwidth"], namespace(eta)[0]
        rho = (noise["quantile"] - 1) * (y - eta) + h * xp.logaddexp(0, (y - eta) / h)
        return rho / noise["sigma"]

    def log_likelihood(self, y: Floats, eta: Traced, noise: Noise) -> Traced:
        (xp, special), tau, h = namespace(eta), noise["quantile"], noise["bandwidth"]
        below, above, both = (special.gammaln(x * h / noise["sigma"]) for x in (tau, 1 - tau, 1))
        return both - below - above - xp.log(h) - self.loss(y, eta, noise)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return (noise["quantile"] - expit((eta - y) / noise["bandwidth"])) / noise["sigma"]

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """The exact one is near 0 in most rows. This is a Cauchy kernel, which reaches them all."""
        wide = _WIDER * noise["bandwidth"]
        return 2 / (np.pi * wide * noise["sigma"] * (4 + ((y - eta) / wide) ** 2))

    def newton_curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        share = expit((y - eta) / (h := noise["bandwidth"]))
        return share * (1 - share) / (h * noise["sigma"]) + 1e-6 * self.curvature(y, eta, noise)

    def blurred(self, noise: Noise) -> Noise:
        return {**noise, "bandwidth": _WIDER * noise["bandwidth"]}

    def sandwich_factor(self, terms: float, n: float, noise: Noise) -> float:
        """Away from the median the estimate is biased, the more so the fewer rows lie beyond it."""
        tail = min(noise["quantile"], 1 - noise["quantile"])
        return 1 + _BIAS * (1 - 2 * tail) * terms / (n * tail) if terms < n * tail else np.inf

    def estimates(self, residuals: Floats, terms: int, noise: Noise) -> dict[str, float]:
        """The noise's scale is the sd of a normal with the residuals' spread about the quantile."""
        tau, n = noise["quantile"], len(residuals)
        ends = tau + np.array([-0.6, 0.6]) * min(tau, 1 - tau)
        spread = np.ptp(np.quantile(residuals, ends)) / np.ptp(ndtri(ends))
        # Ties may leave none, and so may a fit that goes through many rows.
        spread = max(spread, 0.2 * np.median(np.abs(residuals - np.median(residuals))))
        spread = spread or 0.01 * np.std(residuals) or 1e-6 * noise["sigma"]
        return {"bandwidth": _SHARE * spread * min((terms + np.log(n)) / n, 1) ** 0.5}

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        is_above, level = rows.y[:, None, None] > eta, noise["quantile"]
        return is_above * level, np.maximum(is_above, level)

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return NO_TABLES

    def deviance(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """It is the check loss itself."""
        return ((y - eta) * (noise["quantile"] - (y < eta)))[:, 0]

    def measures(self) -> list[str]:
        return ["check_loss", "share_below"]

    def widening(self, eta: Floats, fit: Floats, noise: Noise, shares: Floats) -> dict[str, Floats]:
        return {}

    def back_transform_bias(self, log_base: Floats, noise: Noise) -> Floats:
        return 0 * log_base

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        return {"sigma": unit, "bandwidth": unit / 10}

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        return self.predicts(recipe)

    def predicts(self, recipe: Recipe) -> str:
        return f"the {self.level:g} quantile of {quoted(recipe.responses[0])}"
