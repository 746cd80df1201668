"""The default prior of the terms that a formula names: Zellner's, with an sd of 2.5 in all."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import special

import bayesreg as br
from tests.monte_carlo import LIMIT, assert_mean, assert_moments, grid_moments, midpoints


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 48
    year, g = rng.uniform(2000, 2020, n), np.resize(list("abc"), n)
    y = ((year - 2010) / 6) ** 2 + (g == "b") + rng.standard_normal(n)
    others = {name: rng.standard_normal(n) for name in "uv"}
    return pd.DataFrame({"year": year, "g": g, "t": np.arange(n) % 2, **others, "y": y})


def zellner(formula, data, sigma):
    """The fitted means and their sds, from least squares shrunk by one factor."""
    fit = smf.ols(formula, data.assign(year=data["year"] - 2010)).fit()
    n, variance = len(data), (2.5 * data["y"].std(ddof=0)) ** 2 / fit.df_model
    share = variance / (variance + sigma**2 / n)
    mean = data["y"].mean() + share * (fit.fittedvalues - data["y"].mean())
    leverage = fit.get_influence().hat_matrix_diag
    return mean.to_numpy(), sigma * np.sqrt(1 / n + share * (leverage - 1 / n))


@pytest.mark.parametrize(
    "formula", ["y ~ year + I(year**2) + I(year**3)", "y ~ year * t + u", "y ~ g * year"]
)
def test_the_posterior_is_least_squares_shrunk_by_one_factor(data, formula):
    posterior = br.Model(formula, data, sigma=8.0).sample(seed=0)
    mean, sd = zellner(formula, data, 8.0)
    assert_allclose(posterior.mode.predict(data), mean, atol=1e-5)
    assert_moments(posterior.predict_draws(data[:6])["mean"].values, mean[:6], sd[:6])


@pytest.mark.long
def test_nuts_draws_from_the_same_posterior(data):
    posterior = br.Model("y ~ g * year", data, sigma=8.0).sample(seed=0, sampler="nuts")
    mean, sd = zellner("y ~ g * year", data, 8.0)
    assert_moments(posterior.predict_draws(data[:6])["mean"].values, mean[:6], sd[:6])


def test_dependent_columns_leave_each_coefficient_in_doubt_and_their_sum_known(data):
    posterior = br.Model("y ~ u + copy", data.assign(copy=data["u"]), sigma=1.0).sample(seed=0)
    fit, w = smf.ols("y ~ u", data).fit(), posterior.idata["posterior"]["w"].values
    prior_sd, error = (x / data["u"].std(ddof=0) for x in (2.5 * data["y"].std(ddof=0), 48**-0.5))
    share = prior_sd**2 / (prior_sd**2 + error**2)
    assert_moments(w.sum(axis=-1), share * fit.params["u"], share**0.5 * error)
    assert_moments(w[..., 0] - w[..., 1], 0, 2**0.5 * prior_sd)


def test_separated_classes_stay_finite():
    x = np.linspace(-1, 1, 12)
    z, y = x / x.std(), x > 0
    posterior = br.Model("y ~ x", {"x": x, "y": y}, family="binomial").sample(seed=0)

    def log_density(theta):
        eta = theta[:, :1] + theta[:, 1:] * z
        return special.log_expit(np.where(y, eta, -eta)).sum(axis=1) - (theta[:, 1] / 2.5) ** 2 / 2

    mean, sd = grid_moments(log_density, midpoints(-14, 14), midpoints(-3, 17))
    assert_moments(posterior.idata["posterior"]["w"].values[..., 0] * x.std(), mean[1], sd[1])


def test_without_an_intercept_a_large_mean_is_not_shrunk():
    y = np.random.default_rng(0).gamma(2, 1e9, 12)
    table = {"g": np.resize(list("ab"), 12), "y": y}
    posterior = br.Model("y ~ 0 + g", table, family="gamma", dispersion=0.5).sample(
        seed=0, draws=200
    )
    assert_allclose(posterior.mode.coef, np.log([y[::2].mean(), y[1::2].mean()]), atol=0.01)


def test_a_sign_holds_its_term_and_leaves_the_others_free(data):
    truth = data.assign(y=data["y"] - 5 * data["u"])
    model = br.Model("y ~ year + I(year**2) + u", truth, signs={"u": 1}, sigma=0.01)
    posterior = model.sample(seed=0, draws=200, warmup=200)
    without = smf.ols("y ~ year + I(year**2)", truth.assign(year=data["year"] - 2010)).fit()
    assert (posterior.idata["posterior"]["w"].sel(term="u") >= 0).all()
    assert_allclose(posterior.mode.predict(data), without.fittedvalues, atol=1e-3)


@pytest.mark.parametrize("factor", [0, 1e10])
def test_a_penalty_factor_frees_or_removes_its_own_term(data, factor):
    model = br.Model("y ~ year + t + u", data, penalty_factors={"year": factor}, sigma=0.01)
    mode = model.sample(seed=0, draws=200).mode
    expected = smf.ols("y ~ t + u" + " + year" * (not factor), data).fit().fittedvalues
    assert_allclose(mode.predict(data), expected, atol=1e-3)


@pytest.mark.parametrize(
    "own",
    [
        {"prior": {"t": br.Uniform()}},
        {"prior": {("t", "year"): br.Gaussian(1e6)}},
        {"penalty_factors": {"year": 0}},
        {"penalty_factors": {"t": 2}},
    ],
)
def test_a_product_is_not_shrunk_when_a_lower_term_has_a_prior_of_its_own(data, own):
    formula = "y ~ year * t + I(year**2)"
    mode = br.Model(formula, data, sigma=0.1, **own).sample(seed=0, draws=200).mode
    expected = smf.ols(formula, data.assign(year=data["year"] - 2010)).fit().fittedvalues
    assert_allclose(mode.predict(data), expected, atol=0.01)


def test_the_prior_draws_add_two_and_a_half_sds_to_the_fit(data):
    prior = br.Model("y ~ g * year", data).sample_prior(4000, seed=0).idata["prior"]
    X = smf.ols("y ~ g * year", data).data.orig_exog[list(prior["term"].values)].to_numpy()
    assert_mean((prior["w"].values @ X.T).var(axis=-1), 2.5**2 * data["y"].var(ddof=0))


@pytest.mark.parametrize(
    ("formula", "rows", "unshrunk"),
    [
        ("y ~ year * g + u", 18, ["year", "g[T.b]", "g[T.c]", "u", "year:g[T.b]", "year:g[T.c]"]),
        ("y ~ year * g + u", 17, ["year", "g[T.b]", "g[T.c]", "u"]),
        ("y ~ year * g + u", 11, []),
        ("y ~ u + v + I(u**2) + I(u * v)", 11, ["u", "v"]),
        ("y ~ year + g + u + .", 6, ["year", "g[T.b]", "g[T.c]", "u"]),
        ("y ~ t * . - g - year", 48, ["t"]),
        ("y ~ (.)**2", 48, []),
        ("y ~ s(year, k=5) + u:v + .", 48, ["s(year)[linear]", "u:v"]),
    ],
)
def test_which_terms_are_left_unshrunk(data, formula, rows, unshrunk):
    assert br.Model(formula, data[:rows]).sample_prior(2, seed=0)._info.unshrunk == unshrunk


def test_the_folds_keep_the_terms_of_the_whole_fit_unshrunk(data):
    """With 15 rows a fold's own count would shrink them, and could not follow a sharp signal."""
    rows = data[:15].assign(y=lambda d: d["year"] + 30 * d["u"] - 20 * d["v"] + 9 * (d["g"] == "b"))
    model = br.Model("y ~ year + u + v + g", rows, sigma=0.01)
    folds = br.kfold(model, folds=np.arange(15) // 3, seed=0, draws=200)
    assert "default prior" in repr(folds)
    assert folds.elpd_i.min() > -np.log(0.01 * LIMIT) - 3


def test_survey_weights_keep_the_sandwich_beside_a_shrunk_factor():
    rng, n = np.random.default_rng(0), 3000
    t, g = rng.standard_normal(n), rng.choice(list("abc"), n)
    table = pd.DataFrame(
        {"t": t, "g": g, "y": t * rng.standard_normal(n), "k": rng.uniform(1, 3, n)}
    )
    posterior = br.Model("y ~ t + .", table, weights="k", weight_type="sampling").sample(seed=0)
    fit = smf.wls("y ~ t + g", table, weights=table["k"]).fit(cov_type="HC1")
    w = posterior.idata["posterior"]["w"].sel(term="t").values
    assert_mean((w - w.mean()) ** 2, fit.bse["t"] ** 2, 0.005 * fit.bse["t"] ** 2)
