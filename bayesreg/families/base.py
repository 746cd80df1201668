"""The contract between a family and the engines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.design import Recipe
from bayesreg.errors import InputError, listing
from bayesreg.hyper import Distribution, Setting

# The family's own parameters by name (sigma, df, dispersion). Values broadcast against eta.
Noise = Mapping[str, Any]


class Family(ABC):
    """How a response y depends on the linear predictor eta."""

    name: ClassVar[str]
    equation: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()
    # What exp(w) is called, where it means something.
    ratio: ClassVar[str | None] = None
    # Whether the loss is a sum of squares, so that the rows reduce to a triangular factor.
    quadratic: ClassVar[bool] = False
    discrete: ClassVar[bool] = False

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
        """New observations for eta of rows by draws, with the same random numbers in each row.

        So a row's predictive interval does not depend on which rows come with it.
        """
        rng = np.random.default_rng(0)
        state = rng.bit_generator.state
        y = np.empty_like(eta)
        for i, row in enumerate(eta):
            rng.bit_generator.state = state
            y[i] = self.simulate(rng, row, noise)
        return y

    def mean(self, eta: Floats) -> Floats:
        return eta

    def link(self, mean: Floats) -> Floats:
        return mean

    def defaults(self, y_sd: float) -> dict[str, Setting]:
        """The hyperprior of each parameter that the user leaves to be learned."""
        return {}

    def escape(self, y: Floats) -> Ints:
        """The way (-1, +1, or 0 for neither) that each eta can run off as the likelihood rises."""
        return np.zeros(y.shape, dtype=int)

    def augmentation(self) -> Any:
        """The latent variables that make the likelihood normal, if the Gibbs engine has them."""
        return None

    def check(self, y: Floats | None, recipe: Recipe) -> None:
        """Refuse a response that this family cannot describe."""
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels:
                raise InputError(
                    f"The response {response!r} holds the labels {listing(labels)}, not numbers. "
                    "Use the binomial family (family='binomial', or --family binomial)."
                )


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed, shuffled order: uniform draws with less noise."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count


def refuse_values(family: str, needs: str, wrong: Any, y: Floats, recipe: Recipe) -> None:
    if wrong.any():
        response = recipe.responses[np.argwhere(wrong.reshape(len(y), -1))[0, 1]]
        raise InputError(
            f"The {family} family needs {needs}, but {response!r} holds "
            f"{listing(np.unique(y[wrong]).tolist(), 4)}."
        )
