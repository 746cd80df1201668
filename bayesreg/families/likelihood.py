"""A family bound to a response: a function of the whole linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import NoNoiseError, offers, option
from bayesreg.families.base import LOGISTIC_VARIANCE, Family, Noise
from bayesreg.families.mixing import MixedHessian, Mixing
from bayesreg.families.parameters import at_precisions, varied
from bayesreg.hyper import Distribution, Setting
from bayesreg.proximal import Hessian, Loss, Squares

SPREADS = "spreads"


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The product over the rows of p(y | eta + offset) to the power of their `weights`.

    y and eta have shape (rows, k), and the other arrays broadcast against them. A row's variance is
    divided by its `precisions`. An additive family has its offset taken off y. In a
    quadratic family only `n` and the weighted sum of squares count, so any rows that keep it serve.

    Each of the `predictors` moves one of the family's parameters from row to row. Eta and its
    offset then hold the mean's rows and then each of theirs, so an engine sees one long column.
    """

    family: Family
    y: Floats
    offset: Floats | None
    weights: Floats | None
    precisions: Floats | None
    n: float  # the number of observations
    total: float  # the sum of the weights or precisions, by which the loss is divided
    settings: dict[str, Setting]  # of the family's parameters: None stands for the default
    y_sd: float  # the spread of y in a row of precision 1, or 0 if y is constant
    given: dict[str, Any] = field(default_factory=dict)  # what the family derived from the rows
    proper: bool = False  # whether its nuisance parameters have proper priors
    # The mean precision, where those divide a dispersion. It is taken out of `total`, so that the
    # unit of the weights changes nothing but the dispersion.
    weight_unit: float = 1.0
    scaled_intercepts: int = 0  # how many flat ones widen with eta: see `regression/intercepts.py`
    predictors: tuple[str, ...] = ()
    # If each response has its own sigma, numbers in proportion to those: typical ones, or fixed.
    spreads: Floats | None = None
    mixing: Mixing | None = None  # see `regression/sandwich.py`

    @property
    def shape(self) -> tuple[int, int]:
        """That of eta."""
        return (1 + len(self.predictors)) * len(self.y), self.y.shape[1]

    @property
    def is_quadratic(self) -> bool:
        """Whether the loss is a sum of squares, so that the rows reduce to a triangular factor."""
        return self.family.quadratic and not (self.predictors or self.mixing)

    @property
    def learned(self) -> list[str]:
        return [name for name, setting in self.settings.items() if hyper.is_learned(setting)]

    @property
    def held(self) -> dict[str, Setting]:
        """The parameters that are never sampled. One that is yet to be estimated is None."""
        return {name: self.settings[name] for name in self.family.held}

    @property
    def is_working(self) -> bool:
        """Whether it is only a loss for each row, which says nothing true of y's spread."""
        return self.family.pointwise and not self.family.generative

    @property
    def twin(self) -> str:
        return self.family.twin or self.family.name

    @property
    def nuisance(self) -> dict[str, Floats]:
        """As in `Family`, with any spreads."""
        return self.family.nuisance(self.given) if self.spreads is None else {SPREADS: self.spreads}

    @cached_property
    def augmentation(self) -> str | None:
        """As in `Family`. Latent precisions serve one column of eta."""
        is_single = self.shape == (len(self.y), 1)
        return self.family.augmentation(self.y, self.row_weights) if is_single else None

    @cached_property
    def tables(self) -> tuple[Floats, Ints] | None:
        """As in `Family`. No twin takes precisions, and most take one column of eta."""
        is_whole = self.y.shape[1] == 1 or self.family.contrasts or self.family.quadratic
        is_whole &= self.predictors in ((), self.family.twin_predictors)
        if self.precisions is not None or self.mixing or not is_whole:
            return None
        return self.family.tables(self.y, self.row_weights, self.given | {"n": self.n})

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights[:, 0].astype(float)

    @property
    def multipliers(self) -> Floats | None:
        """The weights or the precisions, by row of eta. In each predictor they sum to `total`."""
        own = self.weights
        if self.precisions is not None:  # only a subsample has weights as well
            own = self.precisions / self.weight_unit * (1.0 if own is None else own)
        if own is None or not self.predictors:
            return own
        return np.tile(own, (1 + len(self.predictors), 1))

    @property
    def noise_unit(self) -> float:
        """The unit of sigma, or else of a dispersion, in a row of precision 1."""
        return (self.y_sd or 1.0) if "sigma" in self.family.parameters else self.weight_unit

    @property
    def row_sd(self) -> float:
        """The spread of y in a typical row."""
        return (self.y_sd or 1.0) * (self.n / self.total) ** 0.5

    def null_intercept(self) -> Floats:
        """Return a finite guess at the intercept of the fit with no terms, shape (k,)."""
        if self.family.additive:
            return np.zeros(self.y.shape[1])
        weights = None if self.multipliers is None else self.multipliers[: len(self.y), 0]
        mean = self.family.smoothed(np.average(self.y, 0, weights), self.n)
        offset = 0.0 if self.offset is None else np.average(self.offset[: len(self.y)], 0, weights)
        return self.family.link(mean) - offset

    @property
    def ties_columns(self) -> bool:
        """Whether its Hessian has entries between the columns of eta."""
        return self.family.contrasts or self.mixing is not None

    @property
    def free_columns(self) -> int:
        """How many combinations of the columns of eta it depends on."""
        return self.family.free_columns(self.y.shape[1])

    @property
    def has_shift(self) -> bool:
        """Whether it ignores a shift that all the columns of eta share."""
        return self.free_columns < self.y.shape[1]

    @property
    def can_separate(self) -> bool:
        """Whether large enough coefficients may fit every row perfectly."""
        return self.family.separable

    def range_of(self, name: str) -> tuple[float, Floats]:
        """Return a parameter's unit, and in that unit the range of its estimates."""
        unit = {"sigma": self.y_sd or 1.0, "dispersion": self.weight_unit}.get(name, 1.0)
        return unit, np.array(self.family.ranges.get(name, (1e-6, 1e3)))

    @property
    def ones(self) -> Floats:
        """The intercept's column, which is 1 in the mean's rows."""
        return 1.0 * (np.arange(self.shape[0])[:, None] < len(self.y))

    def hyperpriors(self) -> dict[str, Setting]:
        """Return the settings, with the family's defaults for those that were left None."""
        if not self.y_sd and self.settings.get("sigma", 0) is None:
            given = f", or give {option('sigma=', '--sigma')}" if offers("--sigma") else ""
            raise NoNoiseError(
                "Every value of the response is the same, so there is no noise to learn sigma "
                f"from. Check the response{given}."
            )
        defaults = self.family.defaults(self.noise_unit)
        return {k: defaults[k] if v is None else v for k, v in self.settings.items()}

    def first_guess(self) -> dict[str, Any]:
        """Return each parameter's value if it is fixed, and otherwise a typical one."""
        typical = self.family.first_guess(self.noise_unit, self.y.shape[1])
        return self.settings | {name: typical[name] for name in self.learned}

    def shifted(self, known: Floats) -> "Likelihood":
        """Return the likelihood of eta + known. An additive family takes it off y."""
        if self.family.additive and not self.predictors:
            return replace(self, y=self.y - known)
        return replace(self, offset=known if self.offset is None else self.offset + known)

    def every(self, step: int) -> "Likelihood":
        """Return that of every so-manyth row, each of which stands for so many."""

        def some(values: Any) -> Any:
            return values[::step] if np.shape(values)[:1] == self.y.shape[:1] else values

        by_row = {name: some(getattr(self, name)) for name in ("y", "offset", "precisions")}
        given = {name: some(values) for name, values in self.given.items()}
        return replace(self, weights=step * self.row_weights[::step, None], given=given, **by_row)

    @property
    def has_plain_rows(self) -> bool:
        """Whether each row of eta is an independent observation's."""
        return self.family.pointwise and not (self.is_quadratic or self.predictors or self.mixing)

    def at_rows(self, eta: Traced, noise: Noise) -> tuple[Traced, Noise]:
        """Return eta with its offset, and the parameters with each row's own precision."""
        if self.precisions is not None:
            noise = at_precisions(noise, self.precisions)
        eta = eta if self.offset is None else eta + self.offset
        eta = self.mixing(eta) if self.mixing else eta
        if self.predictors:
            eta, *others = eta.reshape(-1, *self.y.shape)
            noise = varied(noise, dict(zip(self.predictors, others, strict=True)))
        if self.spreads is not None:
            noise = {**noise, "sigma": noise["sigma"] * self.sigma_ratios(noise)}
        return eta, self.family.completed(self.y, eta, {**self.given, **noise}, self.weights)

    def sigma_ratios(self, noise: Noise) -> Traced:
        """Return each response's sigma over their geometric mean, which is `noise["sigma"]`."""
        spreads = np.ones(1) if self.spreads is None else noise.get(SPREADS, self.spreads)
        return spreads / (spreads ** (1 / spreads.shape[-1])).prod(axis=-1, keepdims=True)

    def rowwise(self, function: Callable[..., Traced], eta: Traced, noise: Noise) -> Traced:
        """Return `function(y, eta, noise)`, such as the family's score, times the weights."""
        values = function(self.y, *self.at_rows(eta, noise))
        return values if self.weights is None else values * self.weights

    def score(self, eta: Floats, noise: Noise) -> Floats:
        score = self._stacked(self.family.score, self.family.score_in, eta, noise)
        return self.mixing.transposed(score) if self.mixing else score

    def curvature(self, eta: Floats, noise: Noise, newton: bool = False) -> Floats:
        own = self.family.newton_curvature if newton else self.family.curvature
        return self._stacked(own, self.family.curvature_in, eta, noise)

    def _stacked(self, of_mean: Any, of_other: Any, eta: Floats, noise: Noise) -> Floats:
        """Return a weighted derivative of the rows' log-likelihood, in each predictor in turn."""
        given = self.y, *self.at_rows(eta, noise)
        each = [of_mean(*given), *(of_other(name, *given) for name in self.predictors)]
        return np.vstack(each if self.weights is None else [x * self.weights for x in each])

    def recession_signs(self) -> Floats:
        """Return those of `Family`, for each predictor in turn."""
        names = "", *self.predictors
        return np.vstack([self.family.recession_signs(self.y, self.given, x) for x in names])

    def loss_unit(self, noise: Noise) -> float:
        """Return what multiplies the mean negative log-likelihood to give the loss."""
        return float(noise.get("sigma", 1.0) ** self.family.loss_power)

    def divisor(self, sigma: float) -> float:
        """Return the n for which the loss is sigma^2 / n times minus the log-likelihood."""
        return self.total * sigma**2 / self.loss_unit({"sigma": sigma})

    def working(self, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """Return h and t such that near eta the loss is h (t - eta)^2 / (2 sigma^2), by entry."""
        unit = noise.get("sigma", 1.0) ** 2
        h = np.maximum(unit * self.curvature(eta, noise), 1e-10)
        return h, eta + unit * self.score(eta, noise) / h

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        return self.family.distribution(*self.at_rows(eta, noise))

    def log_density(self, eta: Traced, noise: Noise, xp: Any = np) -> Traced:
        """Return the log-likelihood up to a constant. `xp` is NumPy or jax.numpy."""
        if self.is_quadratic:
            squares = ((self.y - eta) / (noise["sigma"] * self.sigma_ratios(noise))) ** 2
            squares = squares if self.multipliers is None else squares * self.multipliers
            return -self.n * self.y.shape[1] * xp.log(noise["sigma"]) - squares.sum() / 2

        def traced(y: Traced, eta: Traced, noise: Noise) -> Traced:
            return self.family.distribution(eta, noise).log_prob(y).reshape(len(y), -1)

        return self.rowwise(self.family.log_likelihood if xp is np else traced, eta, noise).sum()

    def log_intercept_prior(self, eta: Traced, xp: Any = np) -> Traced:
        """Return the log density of the `scaled_intercepts`, which depends on the spread of eta."""
        eta = eta if self.offset is None else eta + self.offset
        eta = eta - eta.mean(axis=1, keepdims=True) if self.family.contrasts else eta
        weights = None if self.weights is None else self.weights[:, 0]
        variance = xp.average((eta - xp.average(eta, 0, weights)) ** 2, 0, weights).mean()
        return -self.scaled_intercepts / 2 * xp.log1p(variance / LOGISTIC_VARIANCE)

    def hessian(self, eta: Floats, noise: Noise, factor: float = 1.0) -> Hessian | None:
        """Return a multiple of that of minus the log-likelihood, if it is not diagonal."""
        weights = np.ones((len(eta), 1)) if self.weights is None else self.weights
        own = self.family.hessian(self.y, *self.at_rows(eta, noise), factor * weights)
        if self.mixing is None:
            return own
        return MixedHessian(self.mixing, own or factor * self.curvature(eta, noise))

    def principal_curvatures(
        self, eta: Floats, noise: Noise, newton: bool = False
    ) -> tuple[Floats, Floats]:
        """Return orthonormal axes across the columns of eta, and each row's curvature along them.

        They are the columns themselves, unless only contrasts count. Then they are the principal
        axes of the summed Hessian, without the shift that all the columns share.
        """
        units = np.eye(eta.shape[1])
        if not self.family.contrasts or (H := self.hessian(eta, noise)) is None:
            return units, self.curvature(eta, noise, newton)
        total = np.array([(H @ np.broadcast_to(v, eta.shape)).sum(axis=0) for v in units])
        axes = np.linalg.eigh(total - 1)[1][:, 1:]
        return axes, np.transpose([(H @ np.broadcast_to(v, eta.shape)) @ v for v in axes.T])

    def loss(self, noise: Noise) -> Loss:
        """Return the mean negative log-likelihood in its `loss_unit`, for the proximal core.

        That core is quickest on vectors, so with one column its eta has no second axis.
        """
        if not self.is_quadratic:
            return _NegativeLogLikelihood(self, noise)
        weights = None if self.multipliers is None else self.multipliers[:, 0]
        if self.spreads is not None:
            weights = np.outer(1.0 if weights is None else weights, self.sigma_ratios(noise) ** -2)
        return Squares(self.y[:, 0] if self.y.shape[1] == 1 else self.y, self.total, weights)


class _NegativeLogLikelihood(Loss):
    def __init__(self, likelihood: Likelihood, noise: Noise) -> None:
        self.likelihood, self.noise = likelihood, noise
        self.shape = likelihood.shape[: 1 + (likelihood.shape[1] > 1)]
        self.share = likelihood.loss_unit(noise) / likelihood.total

    def value(self, eta: Floats) -> float:
        likelihood, family = self.likelihood, self.likelihood.family
        # The family's own loss may leave out terms that another predictor moves.
        sign, each = (-1, family.log_likelihood) if likelihood.predictors else (1, family.loss)
        total = sign * float(self._each(partial(likelihood.rowwise, each), eta).sum())
        return total if np.isfinite(total) else np.inf

    def gradient(self, eta: Floats) -> Floats:
        return -self._each(self.likelihood.score, eta).reshape(self.shape)

    def curvature(self, eta: Floats) -> Floats:
        return self._each(partial(self.likelihood.curvature, newton=True), eta).reshape(self.shape)

    def hessian(self, eta: Floats) -> Hessian | None:
        return self.likelihood.hessian(eta.reshape(len(eta), -1), self.noise, self.share)

    def _each(self, function: Callable[..., Floats], eta: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return self.share * function(eta.reshape(len(eta), -1), self.noise)
