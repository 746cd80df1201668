import numpy as np
import pytest
from scipy.stats import norm
from sklearn.model_selection import TimeSeriesSplit

import bayesreg as br
from tests.monte_carlo import LIMIT
from tests.workflow.cases import SIGMA, arrays, conjugate, predictive

RUN = {"chains": 2, "draws": 2000, "seed": 0}


def test_densities_match_the_closed_form_and_line_up_with_loo(ax):
    X, y = arrays(n=45)
    rows = np.arange(45)
    weights, offset, labels = rows % 4, np.sin(rows), rows % 3
    model = conjugate(X, y + offset, weights=weights, weight_type="frequency", offset=offset)
    found = br.kfold(model, folds=labels, **RUN)
    exact, error = np.empty((2, 45))
    for test in (labels == k for k in range(3)):
        law = predictive(X[~test], y[~test], X[test], weights[~test])
        exact[test] = law.logpdf(y[test])
        # The mean square of a density over the posterior of eta is a normal integral too.
        spread = law.var() - SIGMA**2 / 2
        square = np.exp(-((y[test] - law.mean()) ** 2) / (2 * spread)) / np.sqrt(2 * np.pi * spread)
        error[test] = np.sqrt(
            (square / (2 * np.pi**0.5 * SIGMA) / law.pdf(y[test]) ** 2 - 1) / 4000
        )
    assert list(found.elpd_i.index) == list(rows.repeat(weights))
    assert (abs(found.elpd_i - exact.repeat(weights)) < LIMIT * error.repeat(weights)).all()
    assert found.elpd == pytest.approx(found.table["elpd"].sum())
    assert found.problems == []
    assert f"elpd {found.elpd:.1f}" in repr(found)
    np.testing.assert_array_equal(found.plot(ax).lines[0].get_ydata(), found.elpd_i)


@pytest.mark.parametrize("weights", [1 + np.arange(120) % 2, 0.5 + np.arange(120) % 2])
def test_random_folds_estimate_what_loo_does_under_weights(weights):
    model = conjugate(*arrays(n=120, p=2), weights=weights, weight_type="frequency")
    found, loo = br.kfold(model, folds=5, **RUN), model.sample(**RUN).loo()
    assert np.corrcoef(found.elpd_i, loo.elpd_i)[0, 1] > 0.98
    assert abs(found.elpd - loo.elpd) < LIMIT * np.std(found.elpd_i - loo.elpd_i.values) * 180**0.5


@pytest.mark.exact_limits
def test_folds_that_did_not_converge_are_named():
    with pytest.warns(br.ConvergenceWarning, match=r"2 of 2 folds \(1 and 2\)"):
        found = br.kfold(conjugate(*arrays()), folds=2, draws=20, seed=0)
    assert "Not converged. Fold 1" in repr(found)
    with pytest.warns(br.ConvergenceWarning, match="'a': Some folds did not converge"):
        assert br.compare({"a": found, "b": found}).table["warning"].all()


def test_refusals():
    model = conjugate(*arrays())
    with pytest.raises(br.InputError, match="every row exactly once"):
        br.kfold(model, folds=TimeSeriesSplit(3))
    with pytest.raises(br.InputError, match=r"^sampler must be"):
        br.kfold(model, sampler="metropolis")
    with pytest.raises(br.InputError, match="n_jobs must be"):
        br.kfold(model, n_jobs=0)


def test_a_column_seen_only_in_the_held_out_rows_keeps_its_prior():
    X, y = arrays(n=30)
    X[:, 3], y[0] = np.arange(30) == 0, y[0] + 5
    labels = np.arange(30) % 2
    found = br.kfold(conjugate(X, y), folds=labels, **RUN)
    exact = predictive(X[labels == 1], y[labels == 1], X[:1])
    # The relative variance of a density averaged over independent draws of the mean.
    spread = exact.var() - SIGMA**2
    second = norm(exact.mean(), np.sqrt(spread + SIGMA**2 / 2)).pdf(y[0]) / (2 * SIGMA * np.pi**0.5)
    error = np.sqrt((second / exact.pdf(y[0]) ** 2 - 1) / 4000)
    assert abs(found.elpd_i.iloc[0] - exact.logpdf(y[0])) < LIMIT * error


def test_folds_of_the_users_are_clusters_in_the_standard_errors():
    rng, site = np.random.default_rng(0), np.arange(200) // 25
    X = rng.normal(size=(8, 2))[site]
    y = X[:, 0] + 2 * rng.normal(size=8)[site] + rng.normal(size=200)
    fits = {k: br.kfold(conjugate(X[:, :k], y), folds=site, seed=0) for k in (1, 2)}
    sums = [fit.elpd_i.groupby(site).sum() for fit in fits.values()]
    assert fits[1].se == pytest.approx(sums[0].std() * 8**0.5)
    dse = br.compare(fits).table["dse"].iloc[1]
    assert dse == pytest.approx((sums[0] - sums[1]).std() * 8**0.5)
    assert dse > 3 * (fits[1].elpd_i - fits[2].elpd_i).std() * 200**0.5
    at_random = br.kfold(conjugate(X, y), folds=2, seed=0)
    assert at_random.se == pytest.approx(at_random.elpd_i.std() * 200**0.5)
