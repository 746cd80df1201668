"""Heavy-tailed errors, which give outliers little weight."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, stdtr, stdtrit

from bayesreg.arrays import Floats, Traced
from bayesreg.families.base import Family, Noise, even_shares
from bayesreg.families.failure_times import censored
from bayesreg.families.special import namespace
from bayesreg.formula import Recipe
from bayesreg.hyper import Distribution, Gamma, Setting

_LEAST_DF = 1.1


class StudentT(Family):
    """y = eta + sigma t, where t has `df` degrees of freedom."""

    name = "student_t"
    equation = "y ~ Student-t(df, η, sigma)"
    parameters, predictors = ("sigma", "df"), ("sigma",)
    takes = ("precisions",)
    description = "a linear regression of {}, with heavy-tailed errors that discount outliers"
    ranges: ClassVar = {**Family.ranges, "df": (1.0, 100.0)}
    additive, convex = True, False

    def of(self, recipe: Recipe, held: Noise) -> Family:
        return censored(self, recipe)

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

    def log_tail(self, z: Traced, noise: Noise) -> Traced:
        """Return the log of the probability that an error is above z sigma."""
        if namespace(z)[0] is np:
            return np.log(np.maximum(stdtr(noise["df"], -z), 1e-300))
        from bayesreg.families.densities import log_t_tail

        return log_t_tail(z, noise["df"])

    def excess(self, z: Floats, noise: Noise) -> Floats:
        """Return the mean of max(error / sigma - z, 0). It is infinite up to 1 df, so has more."""
        df = np.maximum(noise["df"], _LEAST_DF)
        density = np.exp(self.log_likelihood(z, 0 * z, {"df": df, "sigma": 1.0}))
        return (df + z**2) / (df - 1) * density - z * stdtr(df, -z)

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        return "gamma"

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return stdtr(noise["df"], (y - eta) / noise["sigma"])

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return eta + noise["sigma"] * rng.standard_t(noise["df"], eta.shape)

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        return eta + noise["sigma"] * stdtrit(noise["df"], even_shares(eta.shape[-1]))

    def defaults(self, unit: float) -> dict[str, Setting]:
        return super().defaults(unit) | {"df": Gamma(2.0, 0.1)}

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
        return {"sigma": unit, "df": 4.0}
