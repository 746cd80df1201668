"""Quantile regression, against linear programmes and the truth."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

import bayesreg as br
from tests.monte_carlo import LEVEL

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


def table(rows=400, seed=0):
    """The noise's sd goes from 0.5 to 2.5, so the slope of x is 1 + z at the normal quantile z."""
    rng = np.random.default_rng(seed)
    x, z = rng.uniform(0, 2, rows), rng.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "y": x + z / 2 + (0.5 + x) * rng.normal(size=rows)})


def model(data, level=0.9, formula="y ~ x + z", **options):
    return br.Model(formula, data, family="quantile", quantile=level, **options)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_flat_mode_minimises_the_smoothed_check_loss(level):
    mode, X = (
        model(data := table(), level).map(0),
        np.column_stack([np.ones(400), data[["x", "z"]]]),
    )
    h = mode.hyperparameters["(bandwidth)"]

    def loss(w):
        r = data["y"].to_numpy() - X @ w
        return np.sum((level - 1) * r + h * np.logaddexp(0, r / h))

    best = optimize.minimize(loss, np.ones(3), jac="3-point", tol=1e-8).x
    assert_allclose([mode.intercept, *mode.coef], best, atol=1e-5)


@pytest.mark.parametrize("lam", [0.0, 0.03])
@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_lambda_is_that_of_the_check_loss_whatever_the_units_and_the_outliers(lam, unit):
    data = table(3000)
    data.loc[0, "y"] = 1e5
    exact = QuantileRegressor(quantile=0.9, alpha=lam).fit(data[["x", "z"]], data["y"])
    made = model(data.assign(y=unit * data["y"]), standardize=False)
    # A standard error is about 0.08.
    assert_allclose(made.map(lam).coef / unit, exact.coef_, atol=0.04)
    assert not lam or np.allclose(made.at(lam).map().coef, made.map(lam).coef, 1e-6, 0)


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_posterior_has_the_estimates_sampling_error(level):
    data, z = table(20_000), stats.norm.ppf(level)
    X = np.column_stack([data[["x", "z"]], np.ones(len(data))])
    inverse = np.linalg.inv(X.T * (stats.norm.pdf(z) / (0.5 + data["x"].to_numpy())) @ X)
    sd = np.sqrt(np.diag(level * (1 - level) * inverse @ X.T @ X @ inverse))
    summary = model(data, level).sample(seed=0, chains=2).summary()
    assert_allclose(summary["sd"][:3], sd, rtol=0.25)


def test_it_predicts_and_scores_the_quantile_and_simulates_nothing(tmp_path):
    data = table().assign(y=lambda x: np.exp(x["y"]))
    model(data, formula="log(y) ~ x + z").sample(seed=0, draws=200).save(tmp_path / "fit.nc")
    posterior = br.load(tmp_path / "fit.nc")
    predicted = posterior.predict(data)
    assert list(predicted) == ["mean", "lower", "upper"]
    assert "0.9 quantile" in predicted.attrs["scale"]
    undone = posterior.predict(data, back_transform=True)["lower"]
    assert_allclose(undone, np.exp(predicted["lower"]), 1e-3)
    scores, y = br.performance(posterior, data).table["estimate"], np.log(data["y"])
    assert_allclose(scores["check_loss"], mean_pinball_loss(y, predicted["mean"], alpha=0.9))
    assert_allclose(scores["share_below"], np.mean(y <= predicted["mean"]))
    assert "quantile" in posterior.plot_predictive().get_xlabel()
    with pytest.raises(br.InputError, match="no model"):
        br.calibrate(model(data, prior=br.Gaussian()))


def test_wide_data_have_modes_and_no_posterior():
    X = (rng := np.random.default_rng(0)).normal(size=(80, 200))
    made = br.Model.from_arrays(X, 3 * X[:, 0] + rng.standard_t(2, 80), family="quantile")
    found = br.cross_validate(made, np.geomspace(0.4, 0.05, 8), folds=3, seed=0)
    assert found.kkt <= 1e-6
    assert made.map(found.lam_min).coef.abs().idxmax() == "x0"
    with pytest.raises(br.InputError, match=r"sandwich.*modes"):
        made.sample()


@pytest.mark.parametrize("level", [0, 1, 90, "0.5"])
def test_a_quantile_is_a_probability(level):
    with pytest.raises(br.InputError, match="between 0 and 1"):
        model(table(), level)


@pytest.mark.long
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_under_uneven_noise(level):
    truth, covered = [1 + stats.norm.ppf(level), 0.5], []
    for seed in range(300):
        rows = model(table(seed=seed), level).sample(seed=seed, chains=1, draws=600).summary()[:2]
        covered.append((rows["lower"] < truth) & (truth < rows["upper"]))
    for count in np.sum(covered, axis=0):
        assert stats.binom.cdf(count, 300, 0.93) > LEVEL < stats.binom.sf(count - 1, 300, 0.96)


def test_compare_ranks_fits_of_one_quantile_and_refuses_others():
    data, run = table(), {"draws": 250, "seed": 0}
    both, without_x = (model(data, formula=f).sample(**run) for f in ("y ~ x + z", "y ~ z"))
    assert list(br.compare({"z": without_x, "both": both}).table.index) == ["both", "z"]
    with pytest.raises(br.InputError, match="same quantile"):
        br.compare({"upper": both, "median": model(data, 0.5).sample(**run)})
