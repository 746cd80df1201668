"""Formulas for sigma and for a dispersion, against maximum likelihood and quadrature."""

from functools import cache

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesreg as br
from tests.monte_carlo import LEVEL, assert_mean, assert_moments, grid_moments, midpoints

PARAMETERS = {
    "gaussian": "sigma",
    "student_t": "sigma",
    "gamma": "dispersion",
    "negative_binomial": "dispersion",
}
ENGINES = ["gibbs", pytest.param("nuts", marks=pytest.mark.long)]


def law(family, eta, parameter):
    return {
        "gaussian": lambda: stats.norm(eta, parameter),
        "student_t": lambda: stats.t(5, eta, parameter),
        "gamma": lambda: stats.gamma(1 / parameter, scale=np.exp(eta) * parameter),
        "negative_binomial": lambda: stats.nbinom(1 / parameter, 1 / (1 + np.exp(eta) * parameter)),
    }[family]()


def table(family, n=300):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(1, 1, n), "z": rng.normal(3, 2, n)})
    data["g"], data["o"] = np.resize(list("abc"), n), rng.normal(0, 0.3, n)
    spread = np.exp(-1.5 + 0.25 * data["z"] + 0.5 * (data["g"] == "b"))
    return data.assign(y=law(family, 2 + 0.5 * data["x"] + data["o"], spread).rvs(random_state=rng))


def model(family, data, mean="x", other="z + g", **options):
    options |= {"df": 5} if family == "student_t" else {}
    predictors = {PARAMETERS[family]: other}
    return br.Model(f"y ~ {mean}", data, family=family, predictors=predictors, **options)


@pytest.mark.parametrize("family", PARAMETERS)
def test_the_mode_is_the_maximum_likelihood_at_its_level(family):
    data, name = table(family), PARAMETERS[family]
    weights = 1 + np.arange(len(data)) % 3
    mode = model(family, data, offset="o", weights=weights).map(0)
    Z = np.column_stack([data["z"], data["g"] == "b", data["g"] == "c"])
    Z, level = Z - np.average(Z, 0, weights), mode.hyperparameters[f"({name})"]

    def loss(v):
        each = law(family, v[0] + v[1] * data["x"] + data["o"], level * np.exp(Z @ v[2:]))
        return -weights @ getattr(each, "logpdf", getattr(each, "logpmf", None))(data["y"])

    best = optimize.minimize(loss, [2, 0.5, 0, 0, 0], jac="3-point", tol=1e-9).x
    assert list(mode.coef.index) == ["x", f"{name}~z", f"{name}~g[T.b]", f"{name}~g[T.c]"]
    assert_allclose([mode.intercept, *mode.coef], best, atol=1e-5)
    assert mode.kkt < 1e-6
    first = mode.hyperparameters[f"{name}~(intercept)"] + mode.coef.iloc[1] * data["z"][0]
    assert_allclose(first, np.log(level) + Z[0] @ best[2:], atol=1e-4)
    mean = mode.intercept + mode.coef["x"] * data["x"] + data["o"]
    assert_allclose(mode.predict(data), mean if name == "sigma" else np.exp(mean))


@pytest.mark.parametrize("sampler", ENGINES)
@pytest.mark.parametrize("family", PARAMETERS)
def test_the_posterior_is_that_of_quadrature(family, sampler):
    data, name = table(family, 25), PARAMETERS[family]
    z, y = (data["z"] - data["z"].mean()).to_numpy(), data["y"].to_numpy()
    options = {name: dist.LogNormal(-0.5, 0.5), "prior": {f"{name}~.": br.Laplace(0.15, loc=0)}}
    draws = model(family, data, "1", "z", **options).sample(seed=0, sampler=sampler).idata.posterior

    def log_density(v):
        each = law(family, v[:, :1], np.exp(v[:, 1:2] + v[:, 2:] * z))
        rows = getattr(each, "logpdf", getattr(each, "logpmf", None))(y)
        return rows.sum(axis=1) - np.abs(v[:, 2]) / 0.15 - 2 * (v[:, 1] + 0.5) ** 2

    axes = midpoints(1.2, 4.2, 50), midpoints(-2.5, 1.2, 45), midpoints(-1, 1, 80)
    found = np.dstack([draws["intercept"], np.log(draws[name]), draws["w"]])
    assert_moments(found, *grid_moments(log_density, *axes))


@cache
def fitted():
    data = table("gaussian").assign(h=lambda data: data.index % 10)
    whole = model("gaussian", data, "x + (1 | g)", "s(z, k=6) + g + (1 | h)", offset="o")
    return data, whole, whole.sample(seed=0)


def test_intervals_and_the_log_likelihood_follow_each_rows_sigma():
    data, _, posterior = fitted()
    draws = posterior.idata.posterior.dataset.stack(s=["chain", "draw"]).transpose("s", ...)
    X, w = posterior._fits[0].regression.design.X, draws["w"].values
    eta = draws["intercept"].values[:, None] + np.outer(w[:, 0], data["x"]) + data["o"].values
    eta += draws["effects[g]"].values[:, np.arange(300) % 3, 0]
    logs = draws["sigma~(intercept)"].values[:, None] + w[:, 1:] @ X[:, 1:].T
    sigma = np.exp(logs + draws["effects[sigma~h]"].values[:, data["h"], 0])
    stored = posterior.idata["log_likelihood"]["y"].values.reshape(eta.shape)
    assert_allclose(stored, stats.norm.logpdf(data["y"], eta, sigma), atol=1e-12)
    ends = posterior.predict(data)["pred_upper"].to_numpy()
    assert np.abs(stats.norm.cdf(ends, eta, sigma).mean(axis=0) - 0.975).max() < 0.01
    new = posterior.predict_draws(data[:3], seed=0)["y"].values
    assert_mean(
        (new - eta[:, :3].reshape(new.shape)) ** 2 / sigma[:, :3].reshape(new.shape) ** 2, 1
    )


def test_a_column_of_sigma_alone_has_no_effect_on_the_mean():
    posterior = fitted()[2]
    assert posterior.effect("z")["mean"].item() == 0
    assert_allclose(posterior.effect("x")["mean"], posterior.summary().loc["x", "mean"])


def test_it_is_saved_whole_and_reported(tmp_path):
    data, _, posterior = fitted()
    posterior.save(tmp_path / "fit.nc")
    loaded = br.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.summary(), posterior.summary())
    pd.testing.assert_frame_equal(loaded.predict(data), posterior.predict(data))
    pd.testing.assert_series_equal(loaded.mode.predict(data), posterior.mode.predict(data))
    rows = {"sigma~g[T.b]", "sigma~(intercept)", "(sd sigma~1|h)", "(edf sigma~s(z))", "(sigma)"}
    assert rows <= set(loaded.summary().index)
    posterior.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text()
    assert "sigma~s(z)" in page
    assert "a change in the logarithm of sigma" in page


@pytest.mark.parametrize("prior", [None, br.Horseshoe(), br.RegularizedHorseshoe(1)], ids=str)
def test_the_units_of_y_do_not_reach_the_terms_of_sigma(prior):
    data = table("gaussian").drop(columns="o")
    priors = {} if prior is None else {"sigma~.": prior}
    w = [
        model("gaussian", data.assign(y=data["y"] * unit), "x", ".", prior=priors)
        .sample(seed=0)
        .idata.posterior["w"]
        .values[..., 1:]
        for unit in (1e-4, 1e4)
    ]
    assert_mean(w[0] - w[1][::-1], 0)


def test_cross_validation_scores_each_rows_own_sigma():
    data, folds = table("gaussian"), np.arange(300) % 2
    found = br.cross_validate(model("gaussian", data, other="z"), folds=folds, lams=[0.05])
    level, errors = model("gaussian", data, other="z").map(0.05).hyperparameters["(sigma)"], []
    for k in range(2):
        train, test = data[folds != k], data[folds == k]
        mode = model("gaussian", train, other="z").map(0.05)
        sigma = level * np.exp(mode.coef["sigma~z"] * (test["z"] - train["z"].mean()))
        errors.append(-2 * stats.norm.logpdf(test["y"], mode.predict(test), sigma).mean())
    assert_allclose(found.table["error"], np.mean(errors))


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
def test_the_sampler_is_calibrated():
    small = model("gaussian", table("gaussian", 30), other="z + (1 | g)")
    assert br.calibrate(small, replicates=100, seed=0).p_value > LEVEL


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"predictors": {"df": "z"}}, "'df' takes no formula: only 'sigma'"),
        ({"predictors": {"sigma": "z"}, "family": "gamma"}, "only 'dispersion'"),
        ({"predictors": "z"}, "must map"),
        ({"predictors": {"sigma": "z +"}}, "sigma ~ z +"),
        ({"predictors": {"sigma": "w"}}, "'w'"),
        ({"predictors": {"sigma": "log(y)"}}, "'y'"),
        ({"predictors": {"sigma": "0 + g"}}, "keep its intercept"),
        ({"predictors": {"sigma": "z"}, "prior": {("x", "sigma~z"): br.Laplace()}}, "different"),
    ],
)
def test_a_faulty_predictor_is_refused(options, message):
    with pytest.raises(br.InputError, match=message):
        br.Model("y ~ x", table("gamma"), **options)
