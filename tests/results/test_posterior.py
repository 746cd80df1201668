import pickle
import warnings

import arviz_plots
import arviz_stats
import numpy as np
import pytest
from arviz_stats.base import array_stats
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from bayesreg.results import diagnostics, inference_data, loo, summary
from tests.cases import simulated
from tests.monte_carlo import LIMIT

fit = br.Model.from_arrays


def test_the_summary_is_arvizs(posterior):
    table = posterior.summary()
    assert list(table.index) == ["a", "log(b)", "g[T.q]", "g[T.r]", "(intercept)", "(sigma)"]
    assert " ".join(table) == "mode mean median sd lower upper p_positive ess_bulk ess_tail r_hat"
    names = ["w", "intercept", "sigma"]
    theirs = arviz_stats.summary(posterior.idata, names, ci_prob=0.95, round_to="none")
    ours = table[["mean", "lower", "upper", "ess_bulk", "r_hat"]]
    assert_allclose(
        ours, theirs[["mean", "eti95_lb", "eti95_ub", "ess_bulk", "r_hat"]].astype(float)
    )
    hdi = arviz_stats.hdi(posterior.idata, prob=0.8, var_names="w")["w"]
    assert_allclose(posterior.summary(0.8, "hdi")[["lower", "upper"]][:4], hdi)
    assert arviz_plots.plot_trace(posterior.idata, var_names=["w"], backend="matplotlib")


def test_exp_summarises_the_ratios_themselves(posterior):
    table, w = posterior.summary(exp=True), posterior.idata.posterior["w"]
    assert_allclose(table["mean"][:4], np.exp(w).mean(["chain", "draw"]))
    assert_allclose(table["median"][:4], np.exp(w).median(["chain", "draw"]))
    assert_allclose(posterior.summary()["median"][:4], w.median(["chain", "draw"]))
    assert_allclose(table["mode"][:4], np.exp(posterior.mode.coef))
    assert table.loc["(sigma)"].equals(posterior.summary().loc["(sigma)"])


def test_the_mode_is_at_the_medians_and_says_so(posterior, table):
    sigma, scale = (float(posterior.idata.posterior[name].median()) for name in ("sigma", "scale"))
    fixed = br.Model("y ~ a + log(b) + g", table, prior=br.Laplace(scale * sigma), sigma=sigma)
    assert_allclose(posterior.mode.coef, fixed.map().coef)
    assert "posterior medians" in repr(posterior)


@pytest.mark.parametrize("count", [400, 401])
def test_diagnostics_are_arvizs_also_with_ties(count):
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(4, count, 40)) + rng.normal(size=(4, count, 40)).cumsum(axis=1) / 20
    draws[..., :20] *= rng.random((4, count, 20)) < np.linspace(0.02, 1, 20)
    axes = {"chain_axis": 0, "draw_axis": 1}
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    theirs = [array_stats.ess(draws, **axes), tail, array_stats.rhat(draws, **axes)]
    assert_allclose(diagnostics.table(draws).T, theirs)


def test_a_constant_is_no_problem_and_a_stuck_chain_is():
    draws = np.random.default_rng(0).normal(size=(4, 500, 2))
    draws[..., 0] = 1
    assert diagnostics.table(draws).loc[0].isna().all()
    assert not diagnostics.problems(diagnostics.table(draws), "gibbs", 4, 500, 0)
    draws[0, :, 1] = 0.1
    assert "R-hat" in diagnostics.problems(diagnostics.table(draws), "gibbs", 4, 500, 0)[0]


def test_loo_against_the_closed_form(monkeypatch):
    X, y = simulated("gaussian", p=2)
    model = fit(X, y, prior=br.Gaussian(0.5), sigma=1, intercept=False, standardize=False)
    precision = np.linalg.inv(0.25 * X @ X.T + np.eye(60))
    exact = stats.norm.logpdf(precision @ y / np.diag(precision), 0, np.diag(precision) ** -0.5)
    posterior = model.sample(seed=0)
    ratios = np.exp(exact - posterior.idata.log_likelihood["y"].values)
    error = array_stats.mcse(ratios, chain_axis=0, draw_axis=1)
    assert (np.abs(posterior.loo().elpd_i - exact) < LIMIT * error).all()
    monkeypatch.setattr(inference_data, "MOST_POINTWISE_BYTES", 0)
    assert model.sample(seed=0).loo().elpd == pytest.approx(posterior.loo().elpd)


def test_loo_warns_where_it_fails():
    X, y = simulated("gaussian", n=10, p=40)
    with pytest.warns(br.ConvergenceWarning, match="Pareto k.*kfold"):
        fit(X, y, prior=br.Gaussian(3.0), sigma=0.1).sample(seed=0).loo()


def test_a_weight_of_two_is_two_observations():
    X, y = simulated("gaussian")
    weights = np.arange(60) % 3
    idata = fit(X, y, weights=weights, weight_type="frequency").sample(seed=0).idata
    assert_allclose(idata.observed_data["y"], np.repeat(y, weights))
    draw = idata.posterior.dataset.isel(chain=1, draw=5)
    each = stats.norm.logpdf(y, X @ draw["w"].values + float(draw["intercept"]), draw["sigma"])
    assert_allclose(idata.log_likelihood["y"][1, 5], np.repeat(each, weights))


def test_a_constant_column_is_reported_as_zero_without_diagnostics():
    X, y = simulated("gaussian", p=2)
    with pytest.warns(br.DataWarning):
        model = fit(np.column_stack([np.ones(60), X]), y, sigma=0.8)
    table = model.sample(seed=0).summary()
    assert list(table.loc["x0", ["mode", "mean", "median"]]) == [0] * 3
    assert table.loc["x0", "sd":].isna().all()
    assert list(table.index[table["r_hat"].isna()]) == ["x0", "(sigma)"]


def test_tiny_numbers_keep_their_digits_and_wide_tables_are_cut():
    X, y = simulated("gaussian", p=2)
    assert "e-09" in repr(fit(X, 1e-8 * y).sample(seed=0))
    model = fit(*simulated("gaussian", p=5000))
    for result in (model.map(1.0), model.path([2.0, 1.0])):
        assert len(repr(result).splitlines()) < 50
        assert "of 5,000 terms" in repr(result)


def test_models_and_results_pickle_and_a_model_cannot_change(posterior, table):
    assert pickle.loads(pickle.dumps(posterior)).summary().equals(posterior.summary())
    model = br.Model("y ~ .", table)
    assert pickle.loads(pickle.dumps(model)).map(0.1).coef.equals(model.map(0.1).coef)
    with pytest.raises(AttributeError, match="never changes"):
        model.prior = br.Gaussian()


def test_loo_takes_a_row_that_every_draw_predicts_alike():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 2)), rng.random(60) < 0.5
    X[7] = 0
    model = br.Model.from_arrays(X, y, family="binomial", intercept=False, prior=br.Gaussian(1.0))
    assert model.sample(seed=0).loo().elpd_i.values[7] == pytest.approx(np.log(0.5), abs=1e-8)


def test_the_checks_that_run_in_threads_leave_the_warning_filters_alone(monkeypatch):
    """Threads that each save and restore the filters can leave every warning ignored."""
    draws, changes = np.random.default_rng(0).normal(size=(2, 50, 300)), []
    diagnostics.table(draws)
    monkeypatch.setattr(warnings, "simplefilter", lambda action, *_, **__: changes.append(action))
    diagnostics.table(draws), summary.describe(draws, 0.9, "hdi", False), loo.smoothed(draws[0].T)
    assert "ignore" not in changes
