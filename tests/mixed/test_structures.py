"""Known covariances and autoregressions, against the normal theory of their dense matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import bayesreg as br
from tests.monte_carlo import LEVEL, assert_mean, assert_moments, midpoints

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
SAMPLERS = ["gibbs", pytest.param("nuts", marks=pytest.mark.long)]
FLAT = br.Uniform()


def covariance(names, rank=None, seed=0):
    L = np.random.default_rng(seed).normal(size=(len(names), rank or 2 * len(names)))
    return pd.DataFrame(L @ L.T / L.shape[1], names, names)


def conditional(X, Z, K, y, sigma):
    """The mean and covariance of (b, u), where b is flat and u ~ N(0, K)."""
    inverse = np.linalg.inv(Z @ K @ Z.T + sigma**2 * np.eye(len(y)))
    S = np.linalg.inv(X.T @ inverse @ X)
    to_b, gain = S @ X.T @ inverse, K @ Z.T @ inverse
    follows = np.vstack([np.eye(len(S)), -gain @ X])
    spread = follows @ S @ follows.T
    spread[len(S) :, len(S) :] += K - gain @ Z @ K
    return np.append(to_b @ y, gain @ (y - X @ to_b @ y)), spread


def restricted(X, V, y):
    inverse = np.linalg.inv(V)
    r = y - X @ np.linalg.solve(H := X.T @ inverse @ X, X.T @ inverse @ y)
    return -(np.linalg.slogdet(V)[1] + np.linalg.slogdet(H)[1] + r @ inverse @ r) / 2


def related(levels=12, rows=40):
    """The last two levels of K have no rows."""
    rng, K = np.random.default_rng(0), covariance([f"L{j}" for j in range(levels)])
    g, x = np.arange(rows) % (levels - 2), rng.normal(size=rows)
    y = x + rng.multivariate_normal(np.zeros(levels), K)[g] + 0.5 * rng.normal(size=rows)
    data = pd.DataFrame({"y": y, "x": x, "g": K.index[g]})
    return data, K, np.column_stack([x, np.ones(rows)]), np.eye(levels)[g]


def series(rows=45):
    """Three series with gaps, in which some times have two rows."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"g": np.arange(rows) % 3, "t": rng.integers(rows // 2, size=rows)})
    u = rng.multivariate_normal(np.zeros(rows), correlations(data, 0.7))
    return data.assign(x=(x := rng.normal(size=rows)), y=x + u + 0.5 * rng.normal(size=rows))


def correlations(data, rho):
    g, t = data["g"].to_numpy(), data["t"].to_numpy()
    return (g[:, None] == g) * rho ** np.abs(t[:, None] - t)


@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("rank", [None, 2])
def test_a_covariance_on_terms_is_generalised_ridge(rank, sampler):
    rng, units = np.random.default_rng(0), np.array([1, 100, 0.01, 1])
    X = pd.DataFrame((1 + rng.normal(size=(15, 4))) * units, columns=list("abcd"))
    K, y = covariance(list(X), rank) / np.outer(units, units), rng.normal(X["a"] - X["d"])
    prior = br.Gaussian(0.7, covariance=K.iloc[::-1, [1, 0, 3, 2]])
    model = br.Model("y ~ a + b + c + d", X.assign(y=y), prior=prior, sigma=1.5)
    mean, S = conditional(np.ones((15, 1)), X.to_numpy(), 0.49 * K.to_numpy(), y, 1.5)
    assert_allclose(model.map().coef, mean[1:], rtol=1e-5)
    w = model.sample(sampler=sampler, seed=0).idata.posterior["w"].to_numpy()
    assert_moments(w, mean[1:], np.sqrt(S.diagonal()[1:]))
    assert np.linalg.matrix_rank(w[0] * units, 1e-6) == (rank or 4)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_covariance_on_levels_has_the_closed_form_even_where_there_are_no_rows(sampler, tmp_path):
    data, K, X, Z = related()
    prior = {".": FLAT, "1|g": br.Gaussian(0.8, covariance=K.iloc[::-1])}
    model = br.Model("y ~ x + (1 | g)", data, prior=prior, sigma=0.5)
    mean, S = conditional(X, Z, 0.64 * K.to_numpy(), data["y"].to_numpy(), 0.5)
    new = pd.DataFrame({"x": 2.0, "g": K.index})
    rows = np.hstack([np.tile([2.0, 1.0], (len(K), 1)), np.eye(len(K))])
    assert_allclose(model.map(0).predict(new), rows @ mean, atol=1e-5)
    model.sample(sampler=sampler, seed=0).save(tmp_path / "fit.nc", rows=True)
    draws = (loaded := br.load(tmp_path / "fit.nc")).predict_draws(new)["mean"]
    assert_moments(draws, rows @ mean, np.sqrt(np.diag(rows @ S @ rows.T)))
    assert "prior" in loaded.to_arviz().children


@pytest.mark.parametrize("levels", [12, 62])
def test_the_sd_of_related_levels_is_remls_even_with_a_level_for_each_row(levels):
    data, K, X, Z = related(levels, 60)
    prior, G = {".": FLAT, "1|g": br.Gaussian(covariance=K)}, Z @ K.to_numpy() @ Z.T
    found = br.Model("y ~ x + (1 | g)", data, prior=prior).map(0).hyperparameters

    def loss(sds):
        return -restricted(X, sds[0] ** 2 * G + sds[1] ** 2 * np.eye(60), data["y"].to_numpy())

    best = optimize.minimize(loss, [1, 0.5], method="Nelder-Mead", tol=1e-8).x
    assert_allclose(found[["(sd 1|g)", "(sigma)"]], np.abs(best), atol=1e-3)


def test_an_autoregressions_mode_is_remls_and_forecasts_the_conditional_mean():
    data = series(120)
    X, y = np.column_stack([data["x"], np.ones(120)]), data["y"].to_numpy()
    mode = br.Model("y ~ x + ar1(t | g)", data).map(0)

    def loss(x):
        V = x[0] ** 2 * correlations(data, np.tanh(x[2])) + x[1] ** 2 * np.eye(120)
        return -restricted(X, V, y)

    sd, sigma, z = optimize.minimize(loss, [1, 0.5, 1], method="Nelder-Mead", tol=1e-8).x
    found = mode.hyperparameters[["(sd ar1)", "(sigma)", "(rho ar1)"]]
    assert_allclose(found, [sd, sigma, np.tanh(z)], atol=1e-3)
    new = pd.DataFrame({"x": 0.0, "g": [0, 0, 1, 2, 7], "t": [60, 62, -2, 31, 5]})
    K = sd**2 * correlations(pd.concat([data, new]), np.tanh(z))
    mean, _ = conditional(X, np.eye(120, 125), K, y, sigma)
    assert_allclose(mode.predict(new), mean[1] + mean[-5:], atol=3e-3)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_an_autoregressions_posterior_and_forecasts_are_those_of_quadrature(sampler, tmp_path):
    import numpyro.distributions as dist

    data, prior = series(), {".": FLAT, "ar1": br.Gaussian(dist.HalfNormal(1.0))}
    new = pd.DataFrame({"x": 0.0, "g": [0, 0, 0, 1, 9], "t": [22, 23, 40, 10, 3]})
    X, y = np.column_stack([data["x"], np.ones(45)]), data["y"].to_numpy()
    # The last is the step from one forecast to the next.
    rows = np.hstack([np.tile([0, 1], (5, 1)), np.eye(5, 50, 45)])
    rows, logs, firsts, seconds = np.vstack([rows, rows[1] - rows[0]]), [], [], []
    for rho in np.sin(angles := midpoints(-np.pi / 2, np.pi / 2, 60)):
        R = correlations(pd.concat([data, new]), rho)
        for sd in midpoints(0, 4, 40):
            mean, S = conditional(X, np.eye(45, 50), sd**2 * R, y, 0.5)
            V = sd**2 * R[:45, :45] + 0.25 * np.eye(45)
            logs.append(restricted(X, V, y) + stats.halfnorm.logpdf(sd))
            firsts.append([rho, sd, mean[0], *rows @ mean])
            seconds.append([0, 0, S[0, 0], *np.diag(rows @ S @ rows.T)])
    mass = np.exp(logs - np.max(logs)) * np.cos(angles).repeat(40)
    mean = np.average(firsts, 0, mass)
    sd = np.sqrt(np.average(np.square(firsts - mean) + seconds, 0, mass))
    model = br.Model("y ~ x + ar1(t | g)", data, prior=prior, sigma=0.5)
    model.sample(sampler=sampler, seed=0).save(tmp_path / "fit.nc")
    posterior = br.load(tmp_path / "fit.nc")
    drawn, ahead = posterior.idata.posterior, posterior.predict_draws(new)["mean"].to_numpy()
    step = ahead[..., 1] - ahead[..., 0]
    draws = np.dstack([drawn["rho ar1"], drawn["sd ar1"], drawn["w"], ahead, step])
    assert_moments(draws, mean, sd)
    alone = posterior.predict_draws(new[2:3])["mean"]
    assert_allclose(alone[..., 0], ahead[..., 2])


@pytest.mark.parametrize(
    "times",
    [
        lambda t: 1990 + (t / 12).round(3),
        lambda t: 5 * t - 40,
        lambda t: pd.date_range("2020-01-31", periods=99, freq="ME")[t],
        lambda t: pd.date_range("2020-03-01", periods=99, freq="D", tz="Europe/London")[t],
    ],
)
def test_a_step_is_found_in_any_unit_of_time(times):
    data = series(120)
    modes = [br.Model("y ~ x + ar1(t | g)", x).map(0) for x in (data, data.assign(t=times(data.t)))]
    assert_allclose(modes[1].hyperparameters, modes[0].hyperparameters, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda K: K + np.triu(np.ones(K.shape), 1), "not symmetric"),
        (lambda K: K - np.eye(len(K)) / 2, "negative eigenvalue"),
        (lambda K: K.iloc[1:, 1:], "lacks 'L0'"),
        (lambda K: K.iloc[1:], "must be square"),
        (lambda K: K.rename(index={"L3": "M"}), "the same labels"),
        (lambda K: K.to_numpy(), "by label"),
        (lambda K: K.mask(K > 1), "finite"),
    ],
)
def test_a_matrix_that_is_no_covariance_of_the_levels_is_refused(change, cause):
    data, K, *_ = related()
    with pytest.raises(br.InputError, match=cause):
        br.Model("y ~ x + (1 | g)", data, prior={"1|g": br.Gaussian(covariance=change(K))}).map(0)


def test_folds_can_hold_out_whole_series():
    data = series(90)
    model = br.Model("y ~ x + ar1(t | g)", data)
    named, given = (
        br.cross_validate(model, [0.1], folds=3, groups=g, seed=0) for g in ("g", data["g"])
    )
    assert repr(named) == repr(given)


def test_residuals_allow_for_what_an_autoregression_absorbs():
    residuals = br.Model("y ~ x + ar1(t | g)", series(600), sigma=0.5).sample(seed=0).residuals()
    assert stats.kstest(residuals, "norm").pvalue > LEVEL


def test_times_between_steps_are_refused():
    data = series()
    with pytest.raises(br.InputError, match="whole steps"):
        br.Model("y ~ x + ar1(t)", data).map(0).predict(data.assign(t=2.5))


def test_an_identity_covariance_is_a_plain_random_intercept_in_another_family():
    data, K, *_ = related(12, 120)
    data["y"], K[:] = data["y"] > 0, np.eye(12)
    plain, same = (
        br.Model("y ~ x + (1 | g)", data, family="binomial", prior={"1|g": x}).sample(seed=0)
        for x in (br.Gaussian(), br.Gaussian(covariance=K))
    )
    for name in "w", "sd 1|g":
        theirs = plain.idata.posterior[name].to_numpy()
        assert_mean(same.idata.posterior[name] - theirs, 0.0)


@pytest.mark.long
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_calibration_for_a_learned_rho(family):
    data = series() if family == "gaussian" else series().assign(y=lambda x: x["y"] > 0)
    model = br.Model("y ~ x + ar1(t | g)", data, family=family, prior=br.Gaussian(1.0))
    assert br.calibrate(model, replicates=100, seed=0).p_value > LEVEL
