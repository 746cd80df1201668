"""A family bound to a response: a function of the whole linear predictor."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayesreg import hyper
from bayesreg.arrays import Floats, Ints, Traced
from bayesreg.errors import NoNoiseError, offers, option
from bayesreg.families.base import LOGISTIC_VARIANCE, Family, Noise, at_precisions
from bayesreg.hyper import Distribution, Setting
from bayesreg.proximal import Hessian, Loss, Squares


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The product over the rows of p(y | eta + offset) to the power of their `weights`.

    y and eta have shape (rows, k), and the other arrays broadcast against them. A row's variance is
    divided by its `precisions`. An additive family has its offset taken off y. In a
    quadratic family only `n` and the weighted sum of squares count, so any rows that keep it serve.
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

    @property
    def learned(self) -> list[str]:
        return [name for name, setting in self.settings.items() if hyper.is_learned(setting)]

    @property
    def nuisance(self) -> dict[str, Floats]:
        return self.family.nuisance(self.given)

    @cached_property
    def augmentation(self) -> str | None:
        """As in `Family`. Latent precisions serve one column of eta."""
        is_single = self.y.shape[1] == 1
        return self.family.augmentation(self.y, self.row_weights) if is_single else None

    @cached_property
    def tables(self) -> tuple[Floats, Ints] | None:
        """As in `Family`. A compiled twin takes one response, and no precisions."""
        if self.precisions is not None or (self.y.shape[1] > 1 and not self.family.contrasts):
            return None
        return self.family.tables(self.y, self.row_weights, self.given)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weights is None else self.weights[:, 0].astype(float)

    @property
    def multipliers(self) -> Floats | None:
        """Whichever of the weights and the precisions there are. They sum to `total`."""
        return self.weights if self.precisions is None else self.precisions / self.weight_unit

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
        weights = None if self.multipliers is None else self.multipliers[:, 0]
        mean = self.family.smoothed(np.average(self.y, 0, weights), self.n)
        offset = 0.0 if self.offset is None else np.average(self.offset, 0, weights)
        return self.family.link(mean) - offset

    def hyperpriors(self) -> dict[str, Setting]:
        """Return the settings, with the family's defaults for those that were left None."""
        if not self.y_sd and self.settings.get("sigma", 0) is None:
            given = f", or give {option('sigma=', '--sigma')}" * offers("--sigma")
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
        if self.family.additive:
            return replace(self, y=self.y - known)
        return replace(self, offset=known if self.offset is None else self.offset + known)

    def at_rows(self, eta: Traced, noise: Noise) -> tuple[Traced, Noise]:
        """Return eta with its offset, and the parameters with each row's own precision."""
        if self.precisions is not None:
            noise = at_precisions(noise, self.precisions)
        eta = eta if self.offset is None else eta + self.offset
        return eta, self.family.completed(self.y, eta, {**self.given, **noise}, self.weights)

    def rowwise(self, function: Callable[..., Traced], eta: Traced, noise: Noise) -> Traced:
        """Return `function(y, eta, noise)`, such as the family's score, times the weights."""
        values = function(self.y, *self.at_rows(eta, noise))
        return values if self.weights is None else values * self.weights

    def score(self, eta: Floats, noise: Noise) -> Floats:
        return self.rowwise(self.family.score, eta, noise)

    def curvature(self, eta: Floats, noise: Noise) -> Floats:
        return self.rowwise(self.family.curvature, eta, noise)

    def working(self, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """Return h and t such that near eta the loss is h (t - eta)^2 / (2 sigma^2), by entry."""
        unit = noise.get("sigma", 1.0) ** 2
        h = np.maximum(unit * self.curvature(eta, noise), 1e-10)
        return h, eta + unit * self.score(eta, noise) / h

    def distribution(self, eta: Traced, noise: Noise) -> Distribution:
        return self.family.distribution(*self.at_rows(eta, noise))

    def log_density(self, eta: Traced, noise: Noise, xp: Any = np) -> Traced:
        """Return the log-likelihood up to a constant. `xp` is NumPy or jax.numpy."""
        if self.family.quadratic:
            squares = ((self.y - eta) / noise["sigma"]) ** 2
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
        return self.family.hessian(self.y, *self.at_rows(eta, noise), factor * weights)

    def principal_curvatures(self, eta: Floats, noise: Noise) -> tuple[Floats, Floats]:
        """Return orthonormal axes across the columns of eta, and each row's curvature along them.

        They are the columns themselves, unless only contrasts count. Then they are the principal
        axes of the summed Hessian, without the shift that all the columns share.
        """
        units = np.eye(eta.shape[1])
        if not self.family.contrasts or (H := self.hessian(eta, noise)) is None:
            return units, self.curvature(eta, noise)
        total = np.array([(H @ np.broadcast_to(v, eta.shape)).sum(axis=0) for v in units])
        axes = np.linalg.eigh(total - 1)[1][:, 1:]
        return axes, np.transpose([(H @ np.broadcast_to(v, eta.shape)) @ v for v in axes.T])

    def loss(self, noise: Noise) -> Loss:
        """Return sigma^2 times the mean negative log-likelihood, for the proximal core.

        That core is quickest on vectors, so with one column its eta has no second axis.
        """
        if not self.family.quadratic:
            return _NegativeLogLikelihood(self, noise)
        weights = None if self.multipliers is None else self.multipliers[:, 0]
        return Squares(_squeezed(self.y), self.total, weights)


class _NegativeLogLikelihood(Loss):
    def __init__(self, likelihood: Likelihood, noise: Noise) -> None:
        self.likelihood, self.family, self.noise = likelihood, likelihood.family, noise
        self.shape = _squeezed(likelihood.y).shape
        self.share = noise.get("sigma", 1.0) ** 2 / likelihood.total

    def value(self, eta: Floats) -> float:
        total = self.share * float(self._each(self.family.loss, eta).sum())
        return total if np.isfinite(total) else np.inf

    def gradient(self, eta: Floats) -> Floats:
        return -self.share * self._each(self.family.score, eta).reshape(self.shape)

    def curvature(self, eta: Floats) -> Floats:
        return self.share * self._each(self.family.curvature, eta).reshape(self.shape)

    def hessian(self, eta: Floats) -> Hessian | None:
        return self.likelihood.hessian(eta.reshape(len(eta), -1), self.noise, self.share)

    def _each(self, function: Callable[..., Floats], eta: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.likelihood.rowwise(function, eta.reshape(len(eta), -1), self.noise)


def _squeezed(y: Floats) -> Floats:
    return y[:, 0] if y.shape[1] == 1 else y
