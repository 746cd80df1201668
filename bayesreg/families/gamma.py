"""Positive amounts whose sd is in proportion to their mean."""

from typing import ClassVar

import numpy as np
from scipy.special import gammainc, gammaincinv, polygamma

from bayesreg import families
from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.families.arguments import check_log_offset, refuse_values
from bayesreg.families.base import NO_TABLES, Family, Noise, even_shares
from bayesreg.families.observation import TYPICAL_DISPERSION
from bayesreg.families.special import half_deviance, stirling_remainder
from bayesreg.formula import Design
from bayesreg.hyper import Distribution


class Gamma(Family):
    """y has mean mu = exp(eta) and variance dispersion mu^2. Its shape is 1 / dispersion.

    A precision weight divides the dispersion, and so multiplies the shape.
    """

    name = "gamma"
    equation = "y ~ Gamma(mean μ = exp(η), variance dispersion μ²)"
    ratio = "ratio of means"
    description = "a gamma regression of the positive amounts in {}"
    predictor = "log of the expected amount"
    parameters = predictors = ("dispersion",)
    takes = ("precisions",)
    ranges: ClassVar = {"dispersion": (1e-12, 1e3)}
    stratified = is_linear_in_y = True

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        from bayesreg.families.densities import GammaByMean

        return GammaByMean(eta, noise["dispersion"])

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return half_deviance(y, eta) / noise["dispersion"]

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        shape = 1 / np.asarray(noise["dispersion"])
        return np.log(shape) - np.log(y) - stirling_remainder(shape) - self.loss(y, eta, noise)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.expm1(np.log(y) - eta) / noise["dispersion"]

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.exp(np.log(y) - eta) / noise["dispersion"]

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return np.log(y.T), NO_TABLES[1]

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return gammainc(1 / noise["dispersion"], y / self.mean(eta) / noise["dispersion"])

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        dispersion = noise["dispersion"]
        y = self.mean(eta) * rng.gamma(1 / dispersion, dispersion, eta.shape)
        return np.maximum(y, np.finfo(float).tiny)  # a tiny shape underflows

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        dispersion = noise["dispersion"]
        return self.mean(eta) * dispersion * gammaincinv(1 / dispersion, even_shares(eta.shape[-1]))

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    def link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def row_variance(self, mean: float) -> float:
        return TYPICAL_DISPERSION

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return polygamma(1, 1 / noise["dispersion"])[()]

    def code(self, design: Design) -> Design:
        design = super().code(design)
        needs = f"positive amounts (zeros too under {families.as_option('hurdle_gamma')})"
        weighted = design.weights_or_ones[:, None] > 0
        refuse_values(self.name, needs, (design.y <= 0) & weighted, design)
        check_log_offset(design)
        return design.with_response(np.where(weighted, design.y, 1.0))
