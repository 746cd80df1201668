"""Normal errors."""

import numpy as np
from scipy.special import ndtr, ndtri

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.families.base import NO_TABLES, Family, Noise, even_shares
from bayesreg.families.failure_times import censored
from bayesreg.families.special import namespace
from bayesreg.formula import Recipe
from bayesreg.hyper import Distribution


class Gaussian(Family):
    """y ~ N(eta, sigma^2)."""

    name = "gaussian"
    equation = "y ~ Normal(η, sigma²)"
    parameters = predictors = twin_predictors = ("sigma",)
    takes = ("precisions",)
    description = "a linear regression of {}, with normal errors"
    own_checks = ("tails",)
    additive = quadratic = True

    def of(self, recipe: Recipe, held: Noise) -> Family:
        return censored(self, recipe)

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        import numpyro.distributions as dist

        return dist.Normal(eta, noise["sigma"])

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        sigma = noise["sigma"]
        return -0.5 * ((y - eta) / sigma) ** 2 - np.log(np.sqrt(2 * np.pi) * sigma)

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return (y - eta) / noise["sigma"] ** 2

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.ones_like(eta) / noise["sigma"] ** 2

    def log_tail(self, z: Traced, noise: Noise) -> Traced:
        """Return the log of the probability that an error is above z sigma."""
        return namespace(z)[1].log_ndtr(-z)

    def excess(self, z: Floats, noise: Noise) -> Floats:
        """Return the mean of max(error / sigma - z, 0)."""
        return np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z)

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        return "none"

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        return np.array([[given["n"]]], float), NO_TABLES[1]

    def deviance(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """It leaves out sigma, and so is the squared error."""
        return ((y - eta) ** 2).mean(axis=1)

    def back_transform_bias(self, log_base: Floats, noise: Noise) -> Floats:
        return log_base * noise["sigma"] ** 2 / 2

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return ndtr((y - eta) / noise["sigma"])

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return rng.normal(eta, noise["sigma"])

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        return eta + noise["sigma"] * ndtri(even_shares(eta.shape[-1]))
