"""Yes-or-no outcomes: logistic regression."""

import numpy as np
from scipy.special import expit, logit

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing
from bayesreg.families.augmentation import Augmentation
from bayesreg.families.base import Family, Noise, even_shares, refuse_values
from bayesreg.hyper import Distribution


class Binomial(Family):
    """y is 1 with probability 1 / (1 + exp(-eta)), and otherwise 0."""

    name = "binomial"
    equation = "y ~ Bernoulli(1 / (1 + exp(-η)))"
    ratio = "odds ratio"
    description = "a logistic regression of {}"
    predictor = "log-odds"
    discrete = classes = True
    augmentation = Augmentation.POLYA_GAMMA

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        from bayesreg.families.densities import Logistic

        return Logistic(eta)

    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y * eta - np.maximum(eta, 0) - np.log1p(np.exp(-np.abs(eta)))

    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return y - expit(eta)

    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        smaller = expit(-np.abs(eta))
        return smaller * (1 - smaller)

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        return (rng.random(eta.shape) < expit(eta)).astype(float)

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        return (logit(even_shares(eta.shape[-1])) < eta).astype(float)

    def mean(self, eta: Floats) -> Floats:
        return expit(eta)

    def link(self, mean: Floats) -> Floats:
        return logit(mean)

    def row_variance(self, mean: float) -> float:
        return 1 / (mean * (1 - mean))

    def residual_variance(self, mean: float, noise: Noise) -> float:
        return np.pi**2 / 3

    def recession_signs(self, y: Floats) -> Ints:
        return (y == 1).astype(int) - (y == 0)

    def code(self, y: Floats, recipe: Recipe) -> tuple[Floats, Recipe]:
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels and len(labels) != 2:
                raise InputError(
                    f"The binomial family needs two labels, and the response {response!r} has "
                    f"{len(labels):,}: {listing(labels)}."
                )
        needs = "0 and 1, booleans or two labels (for counts of each outcome, use weights)"
        refuse_values(self.name, needs, (y != 0) & (y != 1), y, recipe)
        return y, recipe
