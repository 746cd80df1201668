"""The base of every family, with what results ask of it. `observation.py` has what a fit asks."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bayesreg.arrays import Bools, Floats
from bayesreg.data.table import Table
from bayesreg.errors import InputError, listing, option
from bayesreg.families.observation import ObservationModel
from bayesreg.families.parameters import Noise
from bayesreg.formula import Design, Recipe

__all__ = ["LOGISTIC_VARIANCE", "NO_TABLES", "Family", "Noise", "Part", "even_shares"]

# Of the latent error behind a logit.
LOGISTIC_VARIANCE = np.pi**2 / 3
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

    @property
    def is_whole(self) -> bool:
        """Whether its outcome is the response itself."""
        return self.y is np.asarray

    def shown_by(self, design: Design) -> Bools:
        """Return which rows show its outcome."""
        return ~np.isnan(self.outcomes(design).y).reshape(len(design.y), -1)[:, 0]

    def outcomes(self, design: Design) -> Design:
        """Return the rows with its outcome as their y. An offset is no part of a zero's odds."""
        assert self.y is not None
        keeps_offset = self.is_whole or not self.family.classes
        return replace(design, y=self.y(design.y), offset=design.offset if keeps_offset else None)


class Family(ObservationModel):
    """An observation model, with its predictions, its checks, its scores and its words."""

    # For reports: the model in symbols, the model of the response {} in words, and what eta is.
    equation: ClassVar[str]
    description: ClassVar[str]
    predictor: ClassVar[str] = "expected response"
    # What to try when its predictive check fails.
    remedies: ClassVar[str] = "another family, a transform of the response, or more terms"
    # The parameters, other than `zero`, on which the expected response depends.
    shape_the_mean: ClassVar[tuple[str, ...]] = ()
    deviance_name: ClassVar[str] = "deviance"
    # Whether a fit to the expected y, through the link, maximises the expected likelihood.
    is_linear_in_y: ClassVar[bool] = False
    own_checks: ClassVar[tuple[str, ...]] = ()  # see `checks`
    # Which of its `parts` is predicted, if not the response as it is observed.
    default_part: ClassVar[str | None] = None
    # What exp(w) is called, where it means something.
    ratio: ClassVar[str | None] = None
    # That of an average effect, unless the user chooses.
    effect_scale: ClassVar[str] = "difference"
    # Whether it predicts a probability for each of the recipe's classes.
    categorical: ClassVar[bool] = False
    # Whether random folds get even shares of the values of y.
    stratified: ClassVar[bool] = False

    def of(self, recipe: Recipe, held: Noise) -> "Family":
        """Return the family of a model with this left side, and these `held` parameters."""
        return self

    # What a result holds.

    @property
    def variables(self) -> tuple[str, ...]:
        """The names of all that a posterior holds of the family's own."""
        return *self.parameters, *filter(None, [self.baseline])

    def shows_intercept(self, recipe: Recipe) -> bool:
        return recipe.intercept and self.baseline is None

    def baseline_axis(self, given: Noise, recipe: Recipe) -> dict[str, list[Any]]:
        """Return what the entries of the `baseline` stand for, as JSON."""
        return {}

    def with_intercept(self, draws: Noise, intercept: Floats) -> dict[str, Floats]:
        """Return the draws of any baseline, once it has taken up these intercepts."""
        return {}

    def without_shift(self, values: Floats, reference: int | None = None) -> Floats:
        """Return values whose last axis is eta's column, less any shift that data cannot see."""
        return values

    def outputs(self, recipe: Recipe) -> tuple[str, ...]:
        """Return the names of what is predicted: the responses, or the classes of one."""
        return recipe.classes if self.categorical else recipe.responses

    # Predictions.

    def expected(self, eta: Floats, noise: Noise) -> Floats:
        """Return what is predicted, which for classes is the mean of their `indicators`."""
        return self.mean(eta)

    def parts(self, recipe: Recipe) -> dict[str, Part]:
        """Return what else may be predicted, by name."""
        return {}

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

    def limits(self, recipe: Recipe, table: Table, fitted: Design | None) -> Floats | None:
        """Return any that a prediction needs: those of the `fitted` rows, or else the table's."""
        return None

    def moving_the_mean(self, predictors: Iterable[str]) -> list[str]:
        """Return those on which the expected response depends, other than `zero`."""
        return [name for name in predictors if name in ("", *self.shape_the_mean)]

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

    def indicators(self, y: Floats, classes: int) -> Floats:
        return y

    def positions(self, y: Floats) -> Floats:
        """Return y, whose second axis is eta's column, with a class as its position."""
        return y

    def as_observed(self, y: Floats) -> Any:
        """Return y as whole numbers, if it holds those."""
        return y.astype(np.int64) if self.discrete and np.abs(y).max() < 2**62 else y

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

    # Checks.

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

    def remarks(self, noise: Noise) -> list[str]:
        """Return what a reader should be told of these draws of the parameters in some rows."""
        return []

    # Scores of held-out rows.

    def check_pointwise(self, asked: str) -> None:
        if not self.pointwise:
            raise InputError(
                f"{asked} needs a density for each row, which the partial likelihood of the "
                f"{self.name} family lacks. Use {option('kfold(model)')} instead, or for modes "
                f"{option('cross_validate(model)', 'bayesreg path --cv')}."
            )

    def scored_rows(self, train: Any, test: Any) -> Any:
        """Return the rows on which a fold is scored, from two shares that `|` joins."""
        return test

    def deviance(self, y: Floats, eta: Floats, noise: Noise) -> Floats:
        """Return twice the loss, by row and draw, less a perfect fit's if that is at link(y)."""
        if not (self.is_linear_in_y or self.additive):
            return 2 * self.loss(y, eta, noise).sum(axis=1)
        with np.errstate(divide="ignore", over="ignore"):
            perfect = np.nan_to_num(self.link(y), neginf=-700, posinf=700)
            return 2 * (self.loss(y, eta, noise) - self.loss(y, perfect, noise)).mean(axis=1)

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

    def measures(self) -> list[str]:
        """Return the names of the measures of its predictions, other than the deviance."""
        explained = ["deviance_explained"] if self.is_linear_in_y else []
        return ["rmse", "r2", *explained, "calibration_slope"]

    def rankings(self, y: Floats, predicted: Floats) -> list[tuple[Floats, Floats]]:
        """Return each score by row, and the outcome that it should rank. y is `positions`."""
        return [(predicted[:, 0], y)]

    @property
    def has_identity_link(self) -> bool:
        return "sigma" in self.parameters

    def inside(self, mean: Floats) -> Floats:
        """Return a mean that rounding has not put where the link is infinite."""
        ends = self.mean(np.array([-700.0, 700.0]))
        return mean if self.has_identity_link else np.clip(mean, ends[0], ends[1] * (1 - 1e-12))

    def mean_slope(self, mean: Floats) -> Floats:
        """Return the derivative of the mean in eta."""
        return np.ones_like(mean) if self.has_identity_link else mean

    # Projections onto fewer terms.

    def by_rows(self, likelihood: Any, eta: Floats) -> tuple["Family", Any]:
        """Return a family with a density for each row that stands in near eta, and its offset."""
        return self, 0.0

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

    # Words.

    def event(self, recipe: Recipe) -> str:
        """Return the words that say which label of a binary response counts as 1, if any does."""
        return ""

    def predicts(self, recipe: Recipe) -> str:
        """Return what a predicted mean is, in words."""
        return f"the expected {listing(recipe.responses)}"

    def moved(self, recipe: Recipe, k: int, predictor: str = "") -> str:
        """Return what a coefficient in column k of a predictor adds to, or its exp multiplies."""
        what = f"{predictor} of" if predictor else "expected"
        return f"the {what} {listing([recipe.responses[k]])}"


def even_shares(count: int) -> Floats:
    """Evenly spaced probabilities in a fixed, shuffled order: uniform draws with less noise."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count
