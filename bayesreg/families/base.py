"""The contract between a family and the engines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing, option
from bayesreg.families.augmentation import Augmentation
from bayesreg.hyper import Distribution, Setting

# The family's own parameters by name. Where eta has an axis for the draw, so do they, last.
Noise = Mapping[str, Any]


class Family(ABC):
    """How a response y depends on the linear predictor eta.

    Both have the axes (row, column), and may have a third for the draw. Every method gets whole
    rows, so a family may tie the columns together.
    """

    name: ClassVar[str]
    # For reports: the model in symbols, the model of the response {} in words, and what eta is.
    equation: ClassVar[str]
    description: ClassVar[str]
    predictor: ClassVar[str] = "expected response"
    # Its own parameters, which may have any shape. Sigma, if it has one, is in the units of y.
    parameters: ClassVar[tuple[str, ...]] = ()
    # Where a plug-in estimate may lie, if not from 1e-6 to 1e3. Sigma's is in sds of y.
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"sigma": (1e-12, 1e3)}
    # What exp(w) is called, where it means something.
    ratio: ClassVar[str | None] = None
    # Whether y is eta plus an error.
    additive: ClassVar[bool] = False
    # Whether the loss is a sum of squares, so that the rows reduce to a triangular factor.
    quadratic: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    # Whether y holds classes, which large enough coefficients may separate perfectly.
    classes: ClassVar[bool] = False
    # The latent variables that make the likelihood normal, if the Gibbs engine has them.
    augmentation: ClassVar[Augmentation | None] = None

    @abstractmethod
    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        """The NumPyro distribution of y."""

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """log p(y | eta) for each entry, with its constants."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """The derivative of the log-likelihood in eta."""

    @abstractmethod
    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus its second derivative, or a positive bound where that can be negative."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        """An independent draw of y for each entry of eta."""

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus the log-likelihood, up to terms without eta."""
        return -self.log_likelihood(y, eta, noise)

    def replicate(self, eta: Floats, noise: Noise) -> Floats:
        """Return a new y for each draw of eta, with the same random numbers in each row.

        So a row's predictive interval does not depend on which rows come with it. A family that
        ties its columns together needs its own version.
        """
        rng = np.random.default_rng(0)
        state = rng.bit_generator.state
        y, noise = np.empty_like(eta), {k: np.broadcast_to(v, eta.shape) for k, v in noise.items()}
        for entry in np.ndindex(eta.shape[:-1]):
            rng.bit_generator.state = state
            y[entry] = self.simulate(rng, eta[entry], {k: v[entry] for k, v in noise.items()})
        return y

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def defaults(self, y_sd: float) -> dict[str, Setting]:
        """The hyperprior of each parameter that the user leaves to be learned."""
        return {}

    def first_guess(self, y_sd: float, columns: int) -> dict[str, Any]:
        """Return a typical value of each parameter, in its shape, for plug-in estimates."""
        return {}

    def row_variance(self, mean: float) -> float:
        """Return the variance, over sigma^2, with which a row of this mean measures its eta."""
        return 1.0

    def residual_variance(self, mean: float, noise: Noise) -> float:
        """Return the variance, over sigma^2, that R^2 counts as noise on the scale of eta.

        For a discrete y it follows Nakagawa, Johnson and Schielzeth (2017).
        """
        return 1.0

    def recession_signs(self, y: Floats) -> Ints:
        """Return the way (-1, +1, or 0 for none) that each eta can run off as the fit improves."""
        return np.zeros(y.shape, dtype=int)

    def code(self, y: Floats, recipe: Recipe) -> tuple[Floats, Recipe]:
        """Return y with a column for each column of eta, and the recipe that names those.

        A response with labels arrives as their positions. One that does not suit is refused.
        """
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels:
                binomial = option("family='binomial'", "--family binomial")
                raise InputError(
                    f"The response {response!r} holds the labels {listing(labels)}, not numbers. "
                    f"With two labels, use the binomial family ({binomial})."
                )
        return y, recipe


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed, shuffled order: uniform draws with less noise."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count


def refuse_values(family: str, needs: str, wrong: Any, y: Floats, recipe: Recipe) -> None:
    if wrong.any():
        response = recipe.responses[np.argwhere(wrong)[0, 1]]
        raise InputError(
            f"The {family} family needs {needs}, but {response!r} holds "
            f"{listing(np.unique(y[wrong]).tolist(), 4)}."
        )
