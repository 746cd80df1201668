"""Heavy-tailed errors, which give outliers little weight."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, stdtrit

from bayesreg.arrays import Floats, Traced
from bayesreg.families.base import Family, Noise, even_shares
from bayesreg.hyper import Distribution, Gamma, HalfT, Setting


class StudentT(Family):
    """y = eta + sigma t, where t has `df` degrees of freedom.

    The loss is not convex, so a mode is a local one.
    """

    name = "student_t"
    equation = "y ~ Student-t(df, η, sigma)"
    parameters, predictors = ("sigma", "df"), ("sigma",)
    takes = ("precisions",)
    description = "a linear regression of {}, with heavy-tailed errors that discount outliers"
    ranges: ClassVar = {**Family.ranges, "df": (1.0, 100.0)}
    additive = True

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import numpyro.distributions as dist

        return dist.StudentT(noise["df"], eta, noise["sigma"])

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        df = noise["df"]
        return (df + 1) / 2 * np.log1p(((y - eta) / noise["sigma"]) ** 2 / df)

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        df = noise["df"]
        log_normaliser = np.log(noise["sigma"] * np.sqrt(df)) + betaln(0.5, df / 2)
        return -self.loss(y, eta, noise) - log_normaliser

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return self.curvature(y, eta, noise) * (y - eta)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """That of the parabola about y which touches the loss at eta and lies above it."""
        df = noise["df"]
        return (df + 1) / (df * noise["sigma"] ** 2 + (y - eta) ** 2)

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        return "gamma"

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return eta + noise["sigma"] * rng.standard_t(noise["df"], eta.shape)

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        return eta + noise["sigma"] * stdtrit(noise["df"], even_shares(eta.shape[-1]))

    def defaults(self, y_sd: float) -> dict[str, Setting]:
        return {"sigma": HalfT(3.0, y_sd), "df": Gamma(2.0, 0.1)}

    def first_guess(self, y_sd: float, columns: int) -> dict[str, Any]:
        return {"sigma": y_sd, "df": 4.0}
