"""The contract between a family and the engines."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints, Traced
from bayesreg.errors import InputError, listing, offers, option
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution, Setting
from bayesreg.proximal import Hessian

# The family's own parameters by name, with any data that it needs beside y.
# Where eta has an axis for the draw, so do they, last.
Noise = Mapping[str, Any]
# Of the latent error behind a logit.
LOGISTIC_VARIANCE = np.pi**2 / 3
# Beyond this count, rounding swamps the differences between log-likelihoods.
_LARGEST_COUNT = 1e9
NO_TABLES = np.zeros((2, 0)), np.zeros((0, 0), dtype=int)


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
    # What to try when its predictive check fails.
    remedies: ClassVar[str] = "another family, a transform of the response, or more terms"
    # Its own parameters, which may have any shape. Sigma, if it has one, is in the units of y.
    parameters: ClassVar[tuple[str, ...]] = ()
    # Those of them that may have a formula, on the scale of their logarithm.
    predictors: ClassVar[tuple[str, ...]] = ()
    # Where a plug-in estimate may lie, if not from 1e-6 to 1e3. Sigma's is in sds of y.
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"sigma": (1e-12, 1e3)}
    # What exp(w) is called, where it means something.
    ratio: ClassVar[str | None] = None
    # That of an average effect, unless the user chooses.
    effect_scale: ClassVar[str] = "difference"
    # Whether y is eta plus an error.
    additive: ClassVar[bool] = False
    # Whether the loss is a sum of squares, so that the rows reduce to a triangular factor.
    quadratic: ClassVar[bool] = False
    discrete: ClassVar[bool] = False
    classes: ClassVar[bool] = False
    # Whether large enough coefficients may fit every row perfectly, and that in words.
    separable: ClassVar[bool] = False
    separated: ClassVar[str] = "the classes are perfectly separated"
    # Whether it predicts a probability for each of the recipe's classes.
    categorical: ClassVar[bool] = False
    # Whether only the differences among the columns of eta count.
    contrasts: ClassVar[bool] = False
    # Whether random folds get even shares of the values of y.
    stratified: ClassVar[bool] = False
    # Whether each row has a density of its own. If not, y can be neither left out nor simulated.
    pointwise: ClassVar[bool] = True
    # The name of what stands in the intercept's place in a result, if anything does.
    baseline: ClassVar[str | None] = None
    # Which of "precisions", "trials", "strata" and "Surv" it takes.
    takes: ClassVar[tuple[str, ...]] = ()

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
        """Minus its second derivative, or a bound where that is negative or is not diagonal."""

    @abstractmethod
    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        """An independent draw of y for each entry of eta."""

    @property
    def is_linear_in_y(self) -> bool:
        """Whether a fit to the expected y maximises the expected likelihood, under a link."""
        return not (self.additive or self.categorical)

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of all that a posterior holds of the family's own."""
        return *self.parameters, *filter(None, [self.baseline])

    def loss(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus the log-likelihood, up to terms without eta."""
        return -self.log_likelihood(y, eta, noise)

    def deviance(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return twice the loss beyond a perfect fit's, for each row and draw."""
        with np.errstate(divide="ignore", over="ignore"):
            perfect = np.nan_to_num(self.link(y), neginf=-700, posinf=700)
            return 2 * (self.loss(y, eta, noise) - self.loss(y, perfect, noise)).mean(axis=1)

    def reduces(self, recipe: Recipe) -> bool:
        """Return whether the rows of this model count only through their sums of squares."""
        return self.quadratic and not recipe.predictors

    def without_shift(self, values: Floats, reference: int | None = None) -> Floats:
        """Return values whose last axis is eta's column, less any shift that data cannot see."""
        return values

    def shows_intercept(self, recipe: Recipe) -> bool:
        return recipe.intercept and self.baseline is None

    def event(self, recipe: Recipe) -> str:
        """Return the words that say which label of a binary response counts as 1, if any does."""
        return ""

    def log_base(self, of_response: float | None) -> float | None:
        """Return the factor that makes a prediction a logarithm to undo, 0 for none, or None.

        `of_response` is the same for the response as the formula has it.
        """
        if self.classes or not self.pointwise:
            return 0.0
        return of_response if self.additive or not of_response else None

    def back_transform_bias(self, log_base: Floats, noise: Noise) -> Floats:
        """Return what to add to the mean of a logarithm, to get the logarithm of the mean."""
        raise InputError(
            f"Under the tails of the {self.name} family, a response whose logarithm is fitted has "
            "no finite mean. Use the gaussian or gamma family, or a ratio in place of a difference."
        )

    def outputs(self, recipe: Recipe) -> tuple[str, ...]:
        """Return the names of what is predicted: the responses, or the classes of one."""
        return recipe.classes if self.categorical else recipe.responses

    def positions(self, y: Floats) -> Floats:
        """Return y, whose second axis is eta's column, with a class as its position."""
        return y

    def as_observed(self, y: Floats) -> Any:
        """Return y as whole numbers, if it holds those."""
        return y.astype(np.int64) if self.discrete and np.abs(y).max() < 2**62 else y

    def can_follow(self, y: Floats) -> bool:
        """Return whether these values leave a likelihood enough digits."""
        return bool(np.abs(y).max() < (_LARGEST_COUNT if self.discrete else 1e150))

    def least_score_variance(self, curvature: Floats) -> Floats:
        """Return what the model vouches for, whatever its noise: a discrete y's curvature."""
        return curvature * self.discrete

    def measures(self) -> list[str]:
        """Return the names of the measures of its predictions, other than the deviance."""
        return ["rmse", "r2", *["deviance_explained"] * (not self.additive), "calibration_slope"]

    def rankings(self, y: Floats, predicted: Floats) -> list[tuple[Floats, Floats]]:
        """Return each score by row, and the outcome that it should rank. y is `positions`."""
        return [(predicted[:, 0], y)]

    def inside(self, mean: Floats) -> Floats:
        """Return a mean that rounding has not put where the link is infinite."""
        ends = self.mean(np.array([-700.0, 700.0]))
        return mean if self.additive else np.clip(mean, ends[0], ends[1] * (1 - 1e-12))

    def mean_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the mean in eta."""
        return np.ones_like(mean) if self.additive else mean

    def location(self, centre: Floats) -> Floats:
        """Return what is taken off a y with this centre: nothing, unless y is eta plus an error."""
        return centre * self.additive

    def separates(self, y: Floats, given: Noise, X: Floats) -> tuple[Bools, Bools]:
        """Return which columns fit every row better as their coefficients rise, and fall."""
        if not self.classes:
            gaps = self.margins(y, given) @ X
            return (gaps > 0).all(axis=0), (gaps < 0).all(axis=0)
        pairs = [(X[x == 1], X[x == 0]) for x in self.dichotomies(y).T]
        sides: Any = [(a.min(0) > b.max(0), a.max(0) < b.min(0)) for a, b in pairs]
        sides = np.reshape(sides, (-1, 2, X.shape[1]))
        return tuple(sides.all(axis=0) if self.baseline else sides.any(axis=0))

    def signed_rows(self, y: Floats, given: Noise, X: Floats) -> list[Floats]:
        """Return matrices, of which a combination that is positive in every row separates y."""
        if self.baseline is None:  # any column of eta may run off on its own
            return [X * (2 * x - 1)[:, None] for x in self.dichotomies(y).T]
        margins = self.margins(y, given)
        return [np.hstack([margins[:, : len(X)] @ X, margins[:, len(X) :].toarray()])]

    def free_columns(self, columns: int) -> int:
        """Return how many combinations of so many columns of eta count."""
        return columns - self.contrasts

    def check_simulates(self, asked: str) -> None:
        if not self.pointwise:
            raise InputError(
                f"{asked} simulates y, and a partial likelihood has no model of it. To check a "
                "fit, use plot_predictive()."
            )

    def check_pointwise(self, asked: str) -> None:
        if not self.pointwise:
            raise InputError(
                f"{asked} needs a density for each row, which the partial likelihood of the "
                f"{self.name} family lacks. Use {option('kfold(model)')} instead, or for modes "
                f"{option('cross_validate(model)', 'bayesreg path --cv')}."
            )

    def by_rows(self, likelihood: Any, eta: Floats) -> tuple["Family", Any]:
        """Return a family with a density for each row that stands in near eta, and its offset."""
        return self, 0.0

    def row_terms(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return each row's share of the log-likelihood. The sandwich takes them as independent."""
        return self.log_likelihood(y, eta, noise)

    def information(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the curvature, or for errors about eta a multiple that does not depend on y."""
        return self.curvature(eta if self.additive else y, eta, noise)

    def widening(self, eta: Floats, fit: Floats, noise: Noise, shares: Floats) -> dict[str, Floats]:
        """Return by how much each parameter must grow, by draw, to cover what `fit` misses of eta.

        The `shares` are the rows' weights or precisions, over the number of observations.
        """
        if "sigma" in noise:
            missed = np.tensordot(shares, ((eta - fit) / noise["sigma"]) ** 2, 1)
            return {"sigma": np.sqrt(1 + (missed if noise["sigma"].ndim == 2 else missed.mean(0)))}
        if "dispersion" not in noise:
            return {}
        mean, dispersion = self.mean(fit), np.atleast_2d(noise["dispersion"]).mean(axis=0).ravel()
        unit = 1.0 if self.discrete else mean  # amounts count by their relative errors
        missed, size = (shares @ ((x / unit) ** 2).mean(1) for x in (self.mean(eta) - mean, mean))
        return {"dispersion": 1 + (shares.sum() / dispersion + 1) * missed / size}

    def with_intercept(self, draws: Noise, intercept: Floats) -> dict[str, Floats]:
        """Return the draws of any baseline, once it has taken up these intercepts."""
        return {}

    def scored_rows(self, train: Any, test: Any) -> Any:
        """Return the rows on which a fold is scored, from two shares that `|` joins."""
        return test

    def total_deviance(self, rows: Design, eta: Floats, noise: Noise) -> Floats:
        """Return that of all the rows together, by draw.

        Where a parameter varies by row no fit is perfect, so it is minus twice the log-likelihood.
        """
        y = rows.y.reshape(len(rows.y), -1, 1)
        # A precision is in a row's parameters, or in least squares in its weight.
        weights = np.ones(len(y)) if rows.precisions is not None and noise else rows.weights_or_ones
        if rows.recipe.predictors:
            return -2 * weights @ self.log_likelihood(y, eta, noise)[:, 0]
        return weights @ self.deviance(y, eta, noise)

    def hessian(self, y: Floats, eta: Floats, noise: Noise, weights: Floats) -> Hessian | None:
        """Return that of the weighted loss in eta, if it is not diagonal."""
        return None

    def bind(self, rows: Design) -> dict[str, Any]:
        """Return the arrays that the family derives from its rows. They join its parameters."""
        return {}

    def nuisance(self, given: Noise) -> dict[str, Floats]:
        """Return typical values of any positive parameters that are as free as the intercept."""
        return {}

    def augmentation(self, y: Floats, weights: Floats) -> str | None:
        """Return the law of latent precisions that make these rows normal, if they mix well.

        It is "none" if the rows are normal as they are, "gamma", "logistic" or "counts".
        """
        return None

    def tables(self, y: Floats, weights: Floats, given: Noise) -> tuple[Floats, Ints] | None:
        """Return what the family's twin in `kernels/densities.py` reads, if it has one."""
        return None

    def completed(self, y: Floats, eta: Traced, noise: Noise, weights: Floats | None) -> Noise:
        """Return the parameters as the other methods take them, with any nuisance at its best."""
        return noise

    def in_place_of_intercept(self, eta: Floats, noise: Noise, shift: Traced, rng: Any) -> Traced:
        """Return the `baseline` of eta - shift: a draw, or without `rng` an estimate."""
        raise NotImplementedError

    def baseline_axis(self, given: Noise, recipe: Recipe) -> dict[str, list[Any]]:
        """Return what the entries of the `baseline` stand for, as JSON."""
        return {}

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

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        """Return what is predicted, which for classes is the mean of their `indicators`."""
        return self.mean(eta)

    def indicators(self, y: Floats, classes: int) -> Floats:
        return y

    def dichotomies(self, y: Floats) -> Floats:
        """Return a column of 0 and 1 for each split of the rows that has an intercept."""
        return y[:, np.isin(y, (0, 1)).all(axis=0)]

    def smoothed(self, y: Floats, n: float) -> Floats:
        """Return y, or its mean, moved off any value at which the link is infinite."""
        return y

    def predicts(self, recipe: Recipe) -> str:
        """Return what a predicted mean is, in words."""
        return f"the expected {listing(recipe.responses)}"

    def moved(self, recipe: Recipe, k: int) -> str:
        """Return what a coefficient in column k of eta adds to, or its `ratio` multiplies."""
        return f"the expected {listing([recipe.responses[k]])}"

    def link(self, mean: Floats) -> Floats:
        return mean

    def defaults(self, unit: float) -> dict[str, Setting]:
        """Return the hyperprior of each parameter, given `Likelihood.noise_unit`."""
        return {}

    def first_guess(self, unit: float, columns: int) -> dict[str, Any]:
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

    def free_directions(self, flat: int, recipe: Recipe) -> int:
        """Return how many parameters are free, given theta's `flat` rows with the intercept."""
        return flat

    def margins(self, y: Floats, noise: Noise) -> Any:
        """Return the same where eta's entries run off together: a sparse matrix M, or None.

        The likelihood never falls along a direction v if M v >= 0. v holds eta, column by column,
        and then any further variables.
        """
        return None

    def code_like(self, design: Design, fitted: Recipe) -> Design:
        """Return other rows as `code` would, but with any classes as a fit has them."""
        return self.code(design)

    def code(self, design: Design) -> Design:
        """Return the design with a column of y for each of eta, and a recipe that names those.

        y arrives with two axes, and with labels as their positions. One that does not suit is
        refused.
        """
        recipe = design.recipe
        for response, labels in zip(recipe.responses, recipe.labels or (), strict=False):
            if labels:
                name = "binomial" if len(labels) < 3 else "multinomial"
                remedy = (
                    f"Use the {name} family ({option(f'family={name!r}', f'--family {name}')})"
                    f"{', or the ordinal if they have an order' * (len(labels) > 2)}."
                )
                raise InputError(
                    f"The response {response!r} holds the labels {listing(labels)}, not numbers. "
                    + (remedy if offers("--family") else "Choose a numeric response.")
                )
        return design


def at_precisions(noise: Noise, precisions: Traced) -> Noise:
    """Return the parameters of rows whose variances are divided by their precisions."""
    powers = {"sigma": 0.5, "dispersion": 1.0}
    return {k: v / precisions ** powers[k] if k in powers else v for k, v in noise.items()}


def varied(noise: Noise, etas: Mapping[str, Traced]) -> Noise:
    """Return the parameters of rows in which these linear predictors move their logarithms."""
    return {k: v * np.e ** etas[k] if k in etas else v for k, v in noise.items()}


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed, shuffled order: uniform draws with less noise."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count
