"""scikit-learn estimators that predict from the whole posterior."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "bayesreg.estimators needs scikit-learn 1.6 or later: pip install 'bayesreg[sklearn]'."
    ) from error

from bayesreg import internal
from bayesreg.arrays import Floats
from bayesreg.errors import InputError, NoNoiseError, listing, warn
from bayesreg.hyper import Setting
from bayesreg.model import Model
from bayesreg.priors import Prior
from bayesreg.results import Posterior

__all__ = ["BayesClassifier", "BayesRegressor"]

# What sigma is held at where the data have no noise, as a share of y's spread.
_NEGLIGIBLE = 1e-6


@dataclass(eq=False, repr=False)
class _Bayes(BaseEstimator):
    prior: Prior | Mapping[Any, Prior] | None = None
    _: KW_ONLY
    lam: float | None = None
    fit_intercept: bool = True
    standardize: bool | None = None
    weight_type: str = "frequency"
    sampler: str = "auto"
    draws: int = 1000
    chains: int = 4
    warmup: int | None = None
    thin: int | None = None
    target_accept: float | None = None
    random_state: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "posterior_")

    def _sample(self, X: Any, y: Any, weights: Floats | None, **family: Any) -> Posterior:
        if hasattr(self, "feature_names_in_") and isinstance(X, np.ndarray):
            X = pd.DataFrame(X, columns=self.feature_names_in_, copy=False)
        model = Model.from_arrays(
            X,
            y,
            intercept=self.fit_intercept,
            prior=self.prior,
            weights=weights,
            weight_type=None if weights is None else self.weight_type,
            standardize=self.standardize,
            **family,
        )
        return (model if self.lam is None else model.at(self.lam)).sample(
            sampler=self.sampler,
            draws=self.draws,
            chains=self.chains,
            warmup=self.warmup,
            thin=self.thin,
            target_accept=self.target_accept,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            progress=False,
        )

    def _moments(self, X: Any, with_sd: bool) -> Floats:
        """Of a new observation, as (row, response, moment): its mean, and if asked its sd."""
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        draws = internal.parameters(self.posterior_)
        family, responses = draws.family, draws.intercept.shape[1]

        def summarise(rows: Any) -> Floats:
            eta = draws.eta(rows, None)
            sd = [family.replicate(eta, draws.noise).std(axis=-1)] if with_sd else []
            return np.stack([family.expected(eta, draws.noise).mean(axis=-1), *sd], axis=-1)

        moments = np.empty((X.shape[0], responses, 1 + with_sd))
        internal.in_pieces(summarise, moments, draws.count * responses, X)
        return moments


@dataclass(eq=False, repr=False)
class BayesRegressor(RegressorMixin, _Bayes):
    """A regression under any of the package's priors, which predicts the posterior mean.

    Args:
        prior: As in `Model`. By default the terms are shrunk by as much as the data call for.
        family: `"gaussian"`, `"student_t"`, `"poisson"`, `"negative_binomial"` or `"gamma"`.
        sigma: A number, a NumPyro distribution, or None to learn it.
        lam: If given, the model is `Model.at(lam)`. Otherwise the prior's scale is learned.
        fit_intercept, standardize: As `intercept` and `standardize` in `Model.from_arrays`.
        weight_type: What `sample_weight` means. By default, weight 2 is the row twice.
        sampler, draws, chains, warmup, thin, target_accept: As in `Model.sample`.
        random_state: An integer gives the same draws in each fit.

    Attributes:
        coef_, intercept_: Posterior means. With several responses, each has a row for each.
        posterior_: The `Posterior`, with its intervals and diagnostics.
    """

    _: KW_ONLY
    family: str = "gaussian"
    sigma: Setting = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.family in ("poisson", "negative_binomial", "gamma")
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if self.family in ("binomial", "multinomial"):
            raise InputError(f"For the {self.family} family, use BayesClassifier.")
        # A hurdle has two coefficients for each column, which `coef_` cannot hold.
        if self.family in ("ordinal", "cox") or str(self.family).startswith("hurdle_"):
            raise InputError(f"For the {self.family} family, use Model.from_arrays.")
        X, y = validate_data(
            self, X, y, accept_sparse="csc", dtype=np.float64, multi_output=True, y_numeric=True
        )
        y, weights = check_array(y, ensure_2d=False, dtype=np.float64), _weights(sample_weight, y)
        try:
            self.posterior_ = self._sample(X, y, weights, family=self.family, sigma=self.sigma)
        except NoNoiseError:
            # A search or a pipeline must get through a fold whose y is constant or fits exactly.
            sigma = _NEGLIGIBLE * float(np.ptp(y, axis=0).max() or np.abs(y).max() or 1.0)
            warn(f"y has no noise to learn sigma from, so sigma is held at {sigma:.3g}.")
            self.posterior_ = self._sample(X, y, weights, family=self.family, sigma=sigma)
        self.coef_, self.intercept_ = _means(self.posterior_)
        if y.ndim == 1:
            self.coef_, self.intercept_ = self.coef_[0], self.intercept_[0]
        return self

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The expected response, and if asked the sd of a new observation, noise included."""
        moments = self._moments(X, bool(return_std))
        moments = moments if self.coef_.ndim == 2 else moments[:, 0]
        return (moments[..., 0], moments[..., 1]) if return_std else moments[..., 0]


class BayesClassifier(ClassifierMixin, _Bayes):
    """A logistic or multinomial regression, whose probabilities average over the posterior.

    It takes the arguments of `BayesRegressor` except `family` and `sigma`.

    Attributes:
        classes_: The labels, sorted.
        coef_, intercept_: Posterior means, with a row for each class. With two classes there is one
            row, for the log-odds of the second.
        posterior_: The `Posterior`, with its intervals and diagnostics.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y = validate_data(self, X, y, accept_sparse="csc", dtype=np.float64)
        check_classification_targets(y)
        classes, coded = np.unique(y, return_inverse=True)
        weights = _weights(sample_weight, y)
        if len(seen := np.unique(y if weights is None else y[weights != 0])) == 1:
            raise InputError(f"y needs two classes, and has one class: {listing(seen.tolist())}.")
        if len(classes) > 2:
            named = pd.Categorical.from_codes(coded, list(map(str, classes)))
            self.posterior_ = self._sample(X, named, weights, family="multinomial")
        else:
            self.posterior_ = self._sample(X, coded, weights, family="binomial")
        self.classes_ = seen
        self.coef_, self.intercept_ = _means(self.posterior_)
        return self

    def predict_proba(self, X: Any) -> Floats:
        """A column for each of `classes_`."""
        shares = self._moments(X, with_sd=False)[..., 0]
        return shares if shares.shape[1] > 1 else np.hstack([1 - shares, shares])

    def predict(self, X: Any) -> Any:
        """The more probable class."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return self.classes_[chosen]


def _weights(given: Any, y: Any) -> Floats | None:
    if given is None:
        return None
    if np.isscalar(given):
        given = np.full(len(y), given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (len(y),):
        raise InputError(f"sample_weight needs {len(y)} values, and has shape {weights.shape}.")
    if not weights.any():
        raise InputError("Every sample_weight is zero, so there is nothing to fit.")
    return weights


def _means(posterior: Posterior) -> tuple[Floats, Floats]:
    """Of w and of the intercept, with a row for each response."""
    draws = internal.parameters(posterior)
    return draws.w.mean(axis=0).T, draws.intercept.mean(axis=0)
