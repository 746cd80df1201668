"""The contract between a family and the engines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesreg.arrays import Bools, Floats, Ints, Traced
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, offers, option
from bayesreg.families.parameters import Noise, varied
from bayesreg.families.special import namespace
from bayesreg.formula import Design, Recipe
from bayesreg.hyper import Distribution, Setting
from bayesreg.proximal import Hessian

__all__ = ["LOGISTIC_VARIANCE", "NO_TABLES", "Family", "Noise", "Part", "even_shares"]

# Central differences, as a factor for each step. The first keeps twelve digits.
_FIRST = {-2e-3: 1 / 12e-3, -1e-3: -8 / 12e-3, 1e-3: 8 / 12e-3, 2e-3: -1 / 12e-3}
_SECOND = {-1e-2: 1e4, 0.0: -2e4, 1e-2: 1e4}
# Of the latent error behind a logit.
LOGISTIC_VARIANCE = np.pi**2 / 3
# Beyond this count, rounding swamps the differences between log-likelihoods.
_LARGEST_COUNT = 1e9
NO_TABLES = np.zeros((2, 0)), np.zeros((0, 0), dtype=int)


class Part(NamedTuple):
    """What may be predicted: the response of a `family`, at a `view` of eta and the parameters.

    `y` gives its outcome from the response, which is NaN in a row that does not show it. It is
    None if no row does.
    """

    words: str
    family: "Family"
    view: Callable[[Floats, Noise], tuple[Floats, Noise]] = lambda eta, noise: (eta, noise)
    y: Callable[[Floats], Floats] | None = np.asarray

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        return self.family.expected(*self.view(eta, noise))

    def outcomes(self, design: Design) -> Design:
        """Return the rows with its outcome as their y. An offset is no part of a zero's odds."""
        assert self.y is not None
        keeps_offset = self.y is np.asarray or not self.family.classes
        return replace(design, y=self.y(design.y), offset=design.offset if keeps_offset else None)


class Family(ABC):
    """How a response y depends on the linear predictor eta.

    Both have the axes (row, column), and may have a third for the draw. Every method gets whole
    rows, so a family may tie the columns together. Unless it has its own `distribution`, its
    `log_likelihood` must also take JAX's arrays: see `special.namespace`.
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
    # Those of them that may have a formula, those that have the mean's by default, and those other
    # than `zero` on which the expected response depends.
    predictors: ClassVar[tuple[str, ...]] = ()
    like_mean: ClassVar[tuple[str, ...]] = ()
    shape_the_mean: ClassVar[tuple[str, ...]] = ()
    # Those that are never learned, with their defaults. None stands for one of the `estimates`.
    held: ClassVar[Mapping[str, float | None]] = {}
    # The name of its twin in `kernels/densities.py`, if not its own, and the predictors it takes.
    twin: ClassVar[str | None] = None
    twin_predictors: ClassVar[tuple[str, ...]] = ()
    # The loss of a mode is the mean negative log-likelihood times this power of sigma.
    loss_power: ClassVar[int] = 2
    deviance_name: ClassVar[str] = "deviance"
    convex: ClassVar[bool] = True
    # Whether a fit to the expected y, through the link, maximises the expected likelihood.
    is_linear_in_y: ClassVar[bool] = False
    # Whether it is a model of y. If not, nothing can be simulated.
    generative: ClassVar[bool] = True
    own_checks: ClassVar[tuple[str, ...]] = ()  # see `checks`
    # Whether it takes several responses.
    several: ClassVar[bool] = True
    # Which of its `parts` is predicted, if not the response as it is observed.
    default_part: ClassVar[str | None] = None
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
    # Whether each row has a density of its own. If not, a row cannot be left out alone.
    pointwise: ClassVar[bool] = True
    # The name of what stands in the intercept's place in a result, if anything does.
    baseline: ClassVar[str | None] = None
    # Which of "precisions", "trials", "strata", "Surv" and "censored" it takes.
    takes: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def log_likelihood(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """log p(y | eta) for each entry, with its constants."""

    @abstractmethod
    def score(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """The derivative of the log-likelihood in eta."""

    @abstractmethod
    def curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Minus its second derivative, or a bound where that is negative or is not diagonal."""

    def simulate(self, rng: np.random.Generator, eta: Floats, noise: Noise) -> Floats:
        """An independent draw of y for each entry of eta, if the family is `generative`."""
        raise NotImplementedError

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        """The NumPyro distribution of y."""
        from bayesreg.families.densities import Derived

        return Derived(self, eta, noise)

    def density(self, y: Any, eta: Traced, noise: Noise) -> Traced:
        """Return the `log_likelihood`, for NumPy or for JAX."""
        if namespace(eta)[0] is np:
            return self.log_likelihood(np.asarray(y), eta, noise)
        return self.distribution(eta, noise).log_prob(y)

    def reading(self) -> dict[str, Any]:
        """Return the `Options` with which a table is read for it."""
        takes_trials = "trials" in self.takes
        return {
            "like_mean": self.like_mean,
            "takes_trials": takes_trials,
            "quadratic": self.quadratic,
        }

    def of(self, recipe: Recipe, held: Noise) -> "Family":
        """Return the family of a model with this left side, and these `held` parameters."""
        return self

    def score_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the `score` in the linear predictor of a parameter."""
        return self._difference(_FIRST, name, y, eta, noise)

    def curvature_in(self, name: str, y: Floats, eta: Floats, noise: Noise) -> Floats:
        return np.abs(self._difference(_SECOND, name, y, eta, noise))

    def _difference(self, stencil: Any, name: str, y: Floats, eta: Floats, noise: Noise) -> Any:
        moved = ((x, varied(noise, {name: step})) for step, x in stencil.items())
        return sum(x * self.log_likelihood(y, eta, at) for x, at in moved)

    def newton_curvature(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the `curvature` that suits the last, short steps to a mode."""
        return self.curvature(y, eta, noise)

    def blurred(self, noise: Noise) -> Noise:
        """Return the parameters at which the likelihood is as smooth as a posterior finds it."""
        return noise

    def sandwich_factor(self, terms: float, n: float, noise: Noise) -> float:
        """Return what multiplies the sandwich's variance in a small sample: inf if too small."""
        return 1.0

    def estimates(self, residuals: Floats, terms: int, noise: Noise) -> dict[str, float]:
        """Return those of the `held` parameters that have no default, from a first fit."""
        return {}

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        """Return what else may be predicted, by name."""
        return {}

    def is_convex(self, recipe: Recipe) -> bool:
        """Return whether the loss is. A formula for a scale or a dispersion never leaves it so."""
        return self.convex and {*recipe.predictor_names} <= {"", "zero"}

    def is_log_concave_by_row(self, recipe: Recipe) -> bool:
        return self.pointwise and self.is_convex(recipe)

    def cdf(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return the probability of y or less."""
        raise NotImplementedError

    def shares(self, rows: Design, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """Return the probabilities of a y below each row's, and of one up to it, by draw."""
        within = self.cdf(y := rows.y.reshape(len(eta), -1, 1), eta, noise)
        if not self.discrete:
            return within, within
        return (y > 0) * self.cdf(np.maximum(y - 1, 0), eta, noise), within

    def checks(self, recipe: Recipe) -> list[str]:
        """Return the names of those in `results/checks` that apply."""
        names = ["spread"] if {"sigma", "dispersion"} & {*self.predictors} else []
        names += ["overdispersion"] if self.discrete and (recipe.trials or not self.classes) else []
        return [*names, "curve", "autocorrelation", *self.own_checks]

    def predictive_check(self, recipe: Recipe) -> str:
        """Return what its predictive check compares.

        That is the "values" of y, their share in "bands" of rows, or the share "below" the fit. For
        survival it is curves, from simulated "times", or from the "hazards" in the risk sets.
        """
        if not self.generative:
            return "below" if self.pointwise else "hazards"
        if recipe.joined_by == "Surv":
            return "times"
        return "bands" if self.classes and not recipe.trials else "values"

    def moving_the_mean(self, predictors: Iterable[str]) -> list[str]:
        """Return those on which the expected response depends, other than `zero`."""
        return [name for name in predictors if name in ("", *self.shape_the_mean)]

    def limits(self, recipe: Recipe, table: Table, fitted: Design | None) -> Floats | None:
        """Return any that a prediction needs: those of the `fitted` rows, or else the table's."""
        return None

    def part(self, recipe: Recipe, name: str | None) -> Part:
        """Return one of the `parts`: by default for None. "" is the response as it is observed."""
        if not (name := self.default_part if name is None else name):
            return Part(self.predicts(recipe), self)
        if name not in list(parts := self.parts(recipe)):
            known = listing(parts) or "none"
            raise InputError(f"This {self.name} model has no part {name!r}. It has {known}.")
        return parts[name]

    def survival(self, recipe: Recipe, times: Floats) -> Part | None:
        """Return the probability of surviving beyond each time, unless that needs a `baseline`."""
        return None

    def remarks(self, noise: Noise) -> list[str]:
        """Return what a reader should be told of these draws of the parameters in some rows."""
        return []

    @property
    def has_identity_link(self) -> bool:
        return "sigma" in self.parameters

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

    def can_follow(self, y: Floats, given: Noise) -> bool:
        """Return whether simulated values can be fitted: here, whether they leave enough digits."""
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
        return mean if self.has_identity_link else np.clip(mean, ends[0], ends[1] * (1 - 1e-12))

    def mean_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the mean in eta."""
        return np.ones_like(mean) if self.has_identity_link else mean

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
        if not self.generative:
            raise InputError(
                f"{asked} simulates y, and a partial likelihood or a working one has no model of "
                "it. To check a fit, use plot_predictive()."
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

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        """Return what a coefficient in column k of a predictor adds to, or its exp multiplies."""
        what = f"{predictor} of" if predictor else "expected"
        return f"the {what} {listing([recipe.responses[k]])}"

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

    def recession_signs(self, y: Floats, given: Noise, predictor: str) -> Floats:
        """Return the way (-1, +1, or 0 for none) that each eta can run off as the fit improves.

        It is NaN in a row that says nothing of this predictor.
        """
        return np.zeros(y.shape)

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


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed, shuffled order: uniform draws with less noise."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count
