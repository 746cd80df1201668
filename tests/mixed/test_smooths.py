"""Smooths, against SciPy's smoothing spline and REML written out densely."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, optimize
from scipy.interpolate import make_smoothing_spline

import bayesreg as br
from tests.cases import FAMILIES
from tests.monte_carlo import assert_moments

FLAT = br.Uniform()


def curved(n=200, periods=1.0, family="gaussian"):
    rng = np.random.default_rng(0)
    x, g = rng.uniform(0, 10, n), rng.choice(["a", "b"], n)
    y = FAMILIES[family].law(1.5 * np.sin(periods * x * np.pi / 5)).rvs(random_state=rng)
    return pd.DataFrame({"x": x, "g": g, "y": y})


def without_curve(x, noise):
    """Chance gives a little curvature to noise, and a smooth would be right to follow it."""
    return noise - np.polynomial.Chebyshev.fit(x, noise, 10)(x)


def test_with_a_knot_at_every_value_it_is_the_smoothing_spline_of_reml():
    data = curved(30).sort_values("x")
    x, y = data.x.to_numpy(), data.y.to_numpy()

    def hat(log_lam):
        return np.array([make_smoothing_spline(x, e, lam=np.exp(log_lam))(x) for e in np.eye(30)])

    def criterion(log_lam):
        """Wahba's generalised maximum likelihood, which is REML with sigma profiled out."""
        residual = np.eye(30) - hat(log_lam)
        return np.log(y @ residual @ y) - np.log(np.linalg.eigvalsh(residual)[2:]).mean()

    best = optimize.minimize_scalar(criterion, bounds=(-4, 4), options={"xatol": 1e-5}).x
    mode = br.Model("y ~ s(x, k=30)", data, prior=FLAT).map()
    assert_allclose(mode.predict(data), hat(best) @ y, atol=1e-3)
    assert mode.hyperparameters["(edf s(x))"] == pytest.approx(np.trace(hat(best)) - 1, abs=2e-3)
    assert mode.coef["s(x)[linear]"] == pytest.approx(np.polyfit(x, y, 1)[0])
    assert mode.intercept == pytest.approx(y.mean())
    beyond = x[-1] + np.array([0, 1, 50.0])
    spline = make_smoothing_spline(x, y, lam=np.exp(best))
    line = spline(x[-1]) + spline(x[-1], 1) * (beyond - x[-1])
    assert_allclose(mode.predict({"x": beyond}), line, rtol=2e-3)


@pytest.mark.parametrize("sampler", ["gibbs", pytest.param("nuts", marks=pytest.mark.long)])
def test_at_a_fixed_scale_the_curve_is_the_closed_form(sampler):
    data, prior = curved(), {"s(x)": br.Gaussian(3.0), ".": FLAT}
    model = br.Model("y ~ s(x)", data, prior=prior, sigma=0.8)
    A = np.column_stack([np.ones(200), model._regression.design.X])
    covariance = np.linalg.inv(A.T @ A / 0.64 + linalg.block_diag(0, 0, np.eye(18) / 9))
    hat = A @ covariance @ A.T / 0.64
    posterior = model.sample(sampler=sampler, seed=0)
    exact = (hat @ data.y)[:20], 0.8 * np.diag(hat)[:20] ** 0.5
    assert_moments(posterior.predict_draws(data[:20])["mean"], *exact)
    assert posterior.summary().loc["(edf s(x))", "mean"] == pytest.approx(np.trace(hat) - 1)


@pytest.fixture(scope="module")
def by_group():
    data = curved(300)
    x = data.x[data.g == "b"]
    noise = without_curve(x, np.random.default_rng(1).normal(size=len(x)))
    data.loc[x.index, "y"] = 3 + x / 5 + noise
    return data, br.Model("y ~ s(x, by=g)", data).sample(seed=0)


def test_by_gives_each_level_a_curve_and_a_smoothness_of_its_own(by_group):
    _, posterior = by_group
    table = posterior.summary()
    terms = ["g[T.b]", "s(x)[linear]:g[a]", "s(x)[linear]:g[b]", "(intercept)", "(sigma)"]
    assert table.index.tolist() == [*terms, "(edf s(x):g[a])", "(edf s(x):g[b])"]
    assert table["median"].iloc[-1] < 3.5 < 5 < table["median"].iloc[-2]
    assert "s(x)[1]" not in repr(posterior) + repr(posterior.mode)
    assert len(posterior.plot().get_yticklabels()) == 3


def test_the_plot_shows_the_curves_that_predictions_follow(by_group, tmp_path):
    by_group[1].save(tmp_path / "a.nc")
    posterior = br.load(tmp_path / "a.nc")
    for level, line in zip("ab", posterior.plot_smooth("x").lines[1:], strict=True):
        x, curve = line.get_data()
        assert np.ptp(posterior.predict({"x": x, "g": level})["mean"] - curve) < 1e-9


def test_the_edf_of_each_draw_is_the_trace_at_its_scales(by_group):
    data, posterior = by_group
    draw = posterior.idata.posterior.isel(chain=0, draw=7)
    prior = {"s(x):g": br.Gaussian(float(draw["scale[s(x):g[a]]"])), ".": FLAT}
    mode = br.Model("y ~ s(x, by=g)", data, prior=prior, sigma=float(draw["sigma"])).map()
    assert float(draw["edf s(x):g[a]"]) == pytest.approx(mode.hyperparameters.iloc[1])


@pytest.mark.parametrize(
    ("periods", "k", "sign"), [(3, 8, "of its 7 degrees"), (12, 6, "residuals still follow x")]
)
def test_a_basis_that_is_too_small_is_warned_of(periods, k, sign):
    data = curved(600, periods)
    with pytest.warns(br.DataWarning, match=rf"{sign}.*s\(x, k={2 * k}\)"):
        br.Model(f"y ~ s(x, k={k})", data).map(0)
    with pytest.warns(br.DataWarning, match="may be too small"):
        assert "may be too small" in repr(br.Model(f"y ~ s(x, k={k})", data).sample(seed=0))
    assert br.Model("y ~ s(x, k=80)", data).map(0).hyperparameters["(sigma)"] < 0.9


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_recovers_the_curve(family):
    data = curved(12_000, family=family)
    mode = br.Model("y ~ s(x)", data, family=family).map(0)
    grid = np.linspace(1, 9, 30)
    truth = FAMILIES[family].law(1.5 * np.sin(grid * np.pi / 5)).mean()
    assert np.std(mode.predict({"x": grid}) - truth) < 0.15 * truth.std()


def test_noise_gives_a_line_and_the_fit_follows_the_units():
    data = curved(periods=0).assign(y=lambda d: without_curve(d.x, d.y))
    assert br.Model("y ~ s(x)", data).map(0).hyperparameters["(edf s(x))"] < 2
    data = curved()
    moved = data.assign(x=1e9 + 1e3 * data.x, y=1e-6 * data.y)
    one, other = (br.Model("y ~ s(x)", d).map(0).predict(d) for d in (data, moved))
    assert_allclose(other, 1e-6 * one, atol=1e-10)


def test_a_trend_that_the_lasso_leaves_is_not_blamed_on_the_basis():
    data = curved(periods=0).assign(y=lambda d: d.y / 3 + d.x)
    assert br.Model("y ~ s(x)", data).map(1).coef["s(x)[linear]"] < 0.8


def test_a_path_moves_only_the_linear_terms():
    data = curved().assign(z=lambda d: np.cos(7 * d.x))
    model = br.Model("y ~ . + s(x)", data)
    assert model.prior is None
    assert "x" not in model.terms
    assert br.cross_validate(model, folds=3, seed=0).table.nonzero.iloc[[0, -1]].tolist() == [0, 3]
    assert "s(x)[1]" not in repr(model.path())
    assert np.std(model.map(10).predict(data)) > 0.5
