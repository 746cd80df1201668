"""What each type of weight means, against weighted least squares and sandwich estimates."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import bayesreg as br
from tests.cases import simulated
from tests.monte_carlo import LEVEL, LIMIT, assert_mean, assert_moments, grid_moments, midpoints

fit = br.Model.from_arrays
FLAT = br.Gaussian(1e6)


def districts(n=1000):
    """Means of up to some thousands of pupils."""
    rng = np.random.default_rng(0)
    X, pupils = rng.normal(size=(n, 2)), np.ceil(rng.lognormal(7, 1, n))
    return X, 1 + X @ [2, 0] + 30 * rng.normal(size=n) / pupils**0.5, pupils


def survey(family):
    """The weights depend on x and on y, and the noise on x, so no single n would do."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    eta = 0.3 + X @ [0.5, 0]
    y = {
        "gaussian": eta + rng.normal(size=1000) * (0.3 + np.abs(X[:, 0])),
        "binomial": rng.random(1000) < special.expit(eta),
        "poisson": rng.poisson(np.exp(eta) * rng.gamma(2, 0.5, 1000)),
    }[family]
    return X, 1.0 * y, 500 * np.exp(0.6 * np.abs(X[:, 0]) + 0.7 * (y > 0.5))


def theta(posterior):
    return np.dstack([posterior.idata.posterior[name] for name in ("intercept", "w")])


@pytest.mark.parametrize(
    ("sampler", "prior"),
    [("gibbs", FLAT), pytest.param("nuts", br.Uniform(), marks=pytest.mark.long)],
)
def test_precision_weights_give_weighted_least_squares(sampler, prior):
    X, y, pupils = districts()
    theirs = sm.WLS(y, sm.add_constant(X), pupils).fit()
    model = fit(X, y, prior=prior, weights=pupils, weight_type="precision")
    posterior = model.sample(sampler=sampler, seed=0)
    assert_moments(theta(posterior), theirs.params, theirs.bse)
    assert posterior.summary()["mean"]["(sigma)"] == pytest.approx(theirs.scale**0.5, rel=0.01)
    assert_allclose(posterior.mode.coef, theirs.params[1:], atol=1e-7)


@pytest.mark.parametrize(
    "family",
    ["gaussian", *(pytest.param(x, marks=pytest.mark.long) for x in ("binomial", "poisson"))],
)
def test_sampling_weights_give_the_sandwich(family):
    X, y, weights = survey(family)
    A, law = sm.add_constant(X), getattr(sm.families, family.title())()
    theirs = sm.GLM(y, A, law, var_weights=weights).fit(tol=1e-12)
    bread = np.linalg.inv(A.T * weights * law.variance(theirs.mu) @ A)
    sandwich = np.diag(bread @ (A.T * (weights * (y - theirs.mu)) ** 2 @ A) @ bread) ** 0.5
    model = fit(X, y, prior=FLAT, family=family, weights=weights, weight_type="sampling")
    table = model.sample(seed=0).summary().loc[["(intercept)", "x0", "x1"]]
    # Beside Monte Carlo error, the two differ by O(1 / sqrt(n)) standard errors.
    error = LIMIT / np.sqrt(table["ess_bulk"].min())
    assert_allclose(table["sd"], sandwich, rtol=error / 2**0.5 + 0.03)
    assert (np.abs(table["mean"] - theirs.params) < (error + 0.1) * sandwich).all()
    assert_allclose(table["mode"], theirs.params, atol=1e-6)


@pytest.mark.parametrize("kind", ["precision", "sampling"])
def test_the_unit_of_the_weights_does_not_matter(kind):
    X, y, pupils = districts(200)
    models = [fit(X, y, weights=w, weight_type=kind) for w in (pupils, pupils / pupils.sum())]
    first, second = (model.sample(seed=0, draws=500, thin=2, warmup=50) for model in models)
    assert_allclose(theta(first), theta(second), atol=1e-6)
    assert first.loo().elpd == pytest.approx(second.loo().elpd)
    assert_allclose(models[0].path().coef, models[1].path().coef, atol=1e-9)
    assert_allclose(*(br.cross_validate(model, seed=0).table for model in models))


@pytest.mark.long
@pytest.mark.parametrize("sampler", ["gibbs", "nuts"])
def test_a_precision_divides_the_scale_of_a_student_t(sampler):
    X, y = simulated("student_t", n=10, p=1)
    weights = np.geomspace(0.05, 20, 10)

    def log_density(w):
        return stats.t.logpdf(y, 3, w * X.T, 0.8 / weights**0.5).sum(axis=1) - np.abs(w[:, 0])

    options = {"family": "student_t", "sigma": 0.8, "df": 3, "intercept": False}
    model = fit(
        X, y, prior=br.Laplace(1, loc=0), weights=weights, weight_type="precision", **options
    )
    draws = model.sample(sampler=sampler, seed=0).idata.posterior["w"]
    assert_moments(draws, *grid_moments(log_density, midpoints(-6, 6, 2000)))


def test_a_row_with_a_precision_is_left_out_whole_by_loo_and_by_folds():
    X, y, pupils = districts(60)
    model = fit(X, y, prior=FLAT, sigma=30, weights=pupils, weight_type="precision")
    A = sm.add_constant(X)

    def without(test):
        covariance = 900 * np.linalg.inv(A[~test].T * pupils[~test] @ A[~test])
        mean = A[test] @ covariance @ (A[~test].T * pupils[~test] @ y[~test]) / 900
        variance = 900 / pupils[test] + np.sum(A[test] @ covariance * A[test], axis=1)
        return stats.norm(mean, variance**0.5).logpdf(y[test]), mean

    loo = sum(without(np.arange(60) == i)[0].item() for i in range(60))
    runs = [model.sample(seed=seed).loo().elpd for seed in range(16)]
    assert abs(np.mean(runs) - loo) < stats.t.isf(LEVEL, 15) * stats.sem(runs)
    half = np.arange(60) < 30
    elpd, mean = np.hstack([without(half), without(~half)])
    runs = [br.kfold(model, folds=half, seed=seed).elpd for seed in range(16)]
    assert abs(np.mean(runs) - elpd.sum()) < stats.t.isf(LEVEL, 15) * stats.sem(runs)
    error = br.cross_validate(model, [1e-12], folds=half).table["error"].item()
    assert error == pytest.approx(np.average((y - mean) ** 2, weights=pupils))


def test_the_mode_beside_a_sandwich_posterior_is_its_own():
    X, y, weights = survey("gaussian")
    options = {"weights": weights, "weight_type": "sampling"}
    model = fit(X, y, prior=br.Gaussian(), **options)
    posterior, along = model.at(3).sample(seed=0), model.posterior_path([3], seed=0)
    assert_mean(theta(posterior), [posterior.mode.intercept, *posterior.mode.coef])
    assert_allclose(along.mode.iloc[0], posterior.mode.coef)


@pytest.mark.long
def test_loo_says_how_far_the_sandwich_biases_it():
    """Eight small groups are far noisier than the rest, and each has a mean of its own."""
    rng, group = np.random.default_rng(0), np.minimum(np.arange(1200) // 50, 8)
    y, weights = rng.normal(size=1200) * np.where(group < 8, 3, 0.7), np.ones(1200)
    options = {"prior": FLAT, "sigma": y.std(), "weights": weights, "weight_type": "sampling"}
    model = fit(group[:, None] == np.arange(8), y, **options)
    posterior, exact = model.sample(seed=0), 0.0
    for i, (value, label) in enumerate(zip(y, group, strict=True)):
        others = y[(group == label) & (np.arange(1200) != i)]
        sd = np.sqrt(y.var() + (others.var() + y.var() / len(others)) / len(others))
        exact += stats.norm.logpdf(value, others.mean(), sd)
    with pytest.warns(br.ConvergenceWarning, match=r"too low by about \d+\. Use kfold"):
        elpd = posterior.loo().elpd
    assert posterior._info.loo_bias == pytest.approx(elpd - exact, rel=0.2)
    with pytest.warns(br.ConvergenceWarning, match="too low"):
        assert br.compare({"a": posterior, "b": posterior}).table["warning"].all()


def test_loo_weighs_each_sampled_row_once():
    X, y, weights = (part[:200] for part in survey("gaussian"))
    posterior = fit(X, y, weights=weights, weight_type="sampling").sample(seed=0)
    draws, shares = posterior.idata.posterior, weights * weights.sum() / np.sum(weights**2)
    eta = theta(posterior) @ sm.add_constant(X).T
    expected = shares * stats.norm.logpdf(y, eta, draws["sigma"].values[..., None])
    assert_allclose(posterior.idata.log_likelihood["y"], expected, rtol=1e-5)


@pytest.mark.parametrize("kind", ["precision", "sampling"])
def test_partitions_take_the_type_too(kind):
    import dask.dataframe as dd

    X, y, pupils = districts(200)
    data = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y, "pupils": pupils})
    whole, parts = (
        br.Model("y ~ .", table, weights="pupils", weight_type=kind).at(0.01)
        for table in (data, dd.from_pandas(data, 3))
    )
    assert (parts.sigma, parts.prior.scale) == pytest.approx((whole.sigma, whole.prior.scale))
    assert_allclose(parts.map().coef, whole.map().coef, atol=1e-9)


def test_the_sandwich_says_when_it_cannot_be_had():
    X, y = simulated("gaussian", n=10, p=12)
    model = fit(X, y, weights=np.linspace(1, 3, 10), weight_type="sampling")
    with pytest.warns(br.DataWarning, match="only for the effective sample size"):
        model.sample(seed=0)


def test_weights_that_sum_to_almost_nothing_are_blamed():
    model = fit(*simulated("gaussian"), weights=np.full(60, 1e-3), weight_type="frequency")
    with pytest.raises(br.InputError, match=r"The weights sum to 0\.06.*weight_type='precision'"):
        model.sample()


@pytest.mark.long
def test_a_student_t_that_collapses_on_heavy_rows_blames_the_weights():
    X, y = simulated("student_t")
    weights = np.random.default_rng(0).lognormal(2, 3, 60)
    model = fit(X, y, family="student_t", weights=weights, weight_type="frequency")
    with pytest.raises(br.InputError, match="a few rows hold most of the weight"):
        model.sample(seed=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight_type": "precision"}, "give weights="),
        ({"weights": np.ones(60), "weight_type": "survey"}, "'precision' or 'sampling'"),
        ({"weights": np.ones(60), "weight_type": "precision"}, "which the poisson family lacks"),
    ],
)
def test_a_type_that_cannot_apply_is_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        fit(*simulated("poisson"), family="poisson", **options)
