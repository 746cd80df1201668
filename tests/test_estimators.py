import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

import bayesreg as br
from bayesreg.estimators import BayesClassifier, BayesRegressor
from tests.monte_carlo import LIMIT

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
SHORT = {"draws": 30, "warmup": 30, "chains": 1, "thin": 1, "random_state": 0}
# They want the same predictions to 1e-7, and a sampler repeats a posterior only to within its
# Monte Carlo error. `test_weights_are_frequencies` checks the same thing on that scale.
CANNOT_APPLY = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
CHECKS = [
    pytest.param(own, check, id=f"{type(own).__name__}-{check.func.__name__}", marks=marks)
    # Several classes take NUTS, which compiles for each shape of the data: soonest for ridge.
    for estimator, marks in (
        (BayesRegressor(**SHORT), ()),
        (BayesClassifier(br.Gaussian(), **SHORT), pytest.mark.long),
    )
    for own, check in estimator_checks_generator(estimator)
    if check.func.__name__ not in CANNOT_APPLY
]


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3))
    return X, 1 + X @ [2.0, 0.0, -1.0] + rng.normal(size=40)


@pytest.mark.filterwarnings("ignore::bayesreg.errors.DataWarning")
@pytest.mark.parametrize(("estimator", "check"), CHECKS)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def conjugate(X, y):
    """The posterior's mean and covariance under w ~ N(0, 0.5^2) and sigma 1, intercept first."""
    Z = np.column_stack([np.ones(len(X)), X])
    covariance = np.linalg.inv(Z.T @ Z + np.diag([0.0, 4.0, 4.0, 4.0]))
    return covariance @ Z.T @ y, covariance


def known_scales():
    return BayesRegressor(br.Gaussian(0.5), sigma=1.0, standardize=False, random_state=0)


def test_mean_and_sd_are_the_closed_form_with_noise(rows):
    fit, new = known_scales().fit(*rows), np.array([[0.0, 0.0, 0.0], [9.0, -9.0, 9.0]])
    Z, (w, covariance) = np.column_stack([np.ones(2), new]), conjugate(*rows)
    variance = np.diag(Z @ covariance @ Z.T)
    ess = fit.posterior_.summary()["ess_bulk"].min()
    mean, sd = fit.predict(new, return_std=True)
    assert (np.abs(mean - Z @ w) < LIMIT * np.sqrt(variance / ess)).all()
    assert_allclose(sd, np.sqrt(variance + 1), rtol=LIMIT / np.sqrt(2 * ess))
    assert_allclose(mean, new @ fit.coef_ + fit.intercept_)
    assert_allclose(fit.predict(sparse.csr_array(new)), mean)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_weights_are_frequencies(rows, container):
    (X, y), weights = rows, np.arange(40) % 4
    fit = known_scales().fit(container(X), y, sample_weight=weights)
    w, covariance = conjugate(X.repeat(weights, axis=0), y.repeat(weights))
    error = np.sqrt(np.diag(covariance) / fit.posterior_.summary()["ess_bulk"].min())
    assert (np.abs(np.append(fit.intercept_, fit.coef_) - w) < LIMIT * error).all()


def test_probabilities_average_over_a_weighted_posterior():
    """One slope under N(0, 1), by quadrature. The probability at the mean slope would be higher."""
    x, y, weights = np.array([-1.0, -0.5, 0.5, 1.0]), np.array([0, 1, 0, 1]), np.array([3, 1, 1, 2])
    fit = BayesClassifier(br.Gaussian(1.0), fit_intercept=False, standardize=False, random_state=0)
    fit.fit(x[:, None], np.array(["ill", "well"])[y], sample_weight=weights)
    w = np.linspace(-8, 8, 2001)
    density = np.exp(-(w**2) / 2) * np.prod(expit(np.outer(w, x * (2 * y - 1))) ** weights, axis=1)
    mean = np.average(expit(4 * w), weights=density)
    variance = np.average((expit(4 * w) - mean) ** 2, weights=density)
    error = np.sqrt(variance / fit.posterior_.summary()["ess_bulk"].min())
    assert fit.predict_proba([[4.0]])[0, 1] == pytest.approx(mean, abs=LIMIT * error)
    assert fit.predict([[4.0], [-4.0]]).tolist() == ["well", "ill"]


def test_a_search_over_priors_in_a_pipeline_pickles(rows):
    pipeline = make_pipeline(StandardScaler(), BayesRegressor(**SHORT))
    grid = {"bayesregressor__prior": [br.Gaussian(1e-3), br.Horseshoe()]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*rows)
    assert search.best_params_ == {"bayesregressor__prior": br.Horseshoe()}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(rows[0]), search.predict(rows[0]))


def test_random_state_decides_the_draws(rows):
    first = BayesRegressor(br.Laplace(0.5), **SHORT).fit(*rows)
    assert_array_equal(clone(first).fit(*rows).coef_, first.coef_)
    assert (clone(first).set_params(random_state=1).fit(*rows).coef_ != first.coef_).all()


def test_lam_and_names_reach_the_posterior(rows):
    from sklearn.linear_model import Lasso

    X, y = pd.DataFrame(rows[0], columns=["y", "a b", "c"]), rows[1]
    fit = BayesRegressor(lam=0.3, standardize=False, **SHORT).fit(X, y)
    assert fit.posterior_.mode.coef.index.tolist() == ["y", "a b", "c"]
    assert_allclose(fit.posterior_.mode.coef, Lasso(0.3, tol=1e-12).fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("slope", [0.0, 3.0])
def test_a_response_without_noise_is_fitted_with_a_warning(rows, slope):
    X, y = rows[0], 7 + slope * rows[0][:, 0]
    with pytest.warns(br.DataWarning, match="sigma is held at"):
        fit = BayesRegressor(random_state=0).fit(X, y)
    assert_allclose(fit.predict(X), y, atol=1e-4)


def test_the_mean_of_counts_allows_for_their_structural_zeros(rows):
    X, y = rows[0], np.random.default_rng(1).poisson(8, 40) * (np.arange(40) % 2)
    fit = BayesRegressor(br.Gaussian(0.1), family="zero_inflated_poisson", **SHORT).fit(X, y)
    assert_allclose(fit.predict(X), fit.posterior_.predict(X)["mean"])
    assert fit.predict(X).mean() == pytest.approx(y.mean(), rel=0.25)
    with pytest.raises(br.InputError, match=r"hurdle_poisson.*Model\.from_arrays"):
        BayesRegressor(family="hurdle_poisson").fit(X, y)


def test_more_classes_may_also_go_through_one_versus_rest(rows):
    X, y = rows[0], rows[0].argmax(axis=1)
    assert OneVsRestClassifier(BayesClassifier(**SHORT)).fit(X, y).score(X, y) > 0.9
