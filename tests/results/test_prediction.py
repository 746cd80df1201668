import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from bayesreg import families
from tests.cases import FAMILIES, simulated
from tests.monte_carlo import LIMIT, assert_moments

fit = br.Model.from_arrays


def test_intervals_against_the_closed_form():
    X, y = simulated("gaussian", n=15)
    model = fit(X, y, prior=br.Gaussian(0.5), sigma=0.8, intercept=False, standardize=False)
    posterior, new = model.sample(seed=0), 2 * X[:4]
    covariance = np.linalg.inv(X.T @ X / 0.64 + np.eye(5) / 0.25)
    mean, sd = new @ covariance @ X.T @ y / 0.64, np.sqrt(np.diag(new @ covariance @ new.T))
    found, wide = posterior.predict(new, prob=0.9), np.hypot(sd, 0.8)
    z, ess = stats.norm.ppf(0.95), posterior.summary()["ess_tail"].min()
    error = np.sqrt(0.05 * 0.95 / ess) / stats.norm.pdf(z)
    for column, side, spread in zip(
        found, [0, -z, z, -z, z], [sd, sd, sd, wide, wide], strict=True
    ):
        assert (np.abs(found[column] - mean - side * spread) < LIMIT * error * spread).all()
    draws = posterior.predict_draws(new, seed=0)
    assert_moments(draws["mean"], mean, sd)
    assert_moments(draws["y"], mean, wide)


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_against_scipy(name):
    case, family = FAMILIES[name], families.named(name)
    eta = np.array([[-0.5], [1.2]]) * np.ones(20000)
    law, noise = case.law(eta[:, :1]), {k: np.full(20000, v) for k, v in case.noise.items()}
    assert_allclose(family.mean(eta[:, :1]), law.mean())
    for y in (family.simulate(np.random.default_rng(0), eta, noise), family.replicate(eta, noise)):
        for level in (0, 1, 3):
            share = law.cdf(level)[:, 0]
            assert (
                abs((y <= level).mean(axis=1) - share) <= LIMIT * (share * (1 - share) / 2e4) ** 0.5
            ).all()
    assert_allclose(family.log_likelihood(y, eta, noise), case.log_likelihood(y, eta))
    assert_allclose(family.replicate(eta[1:], noise), y[1:])


def test_rows_are_matched_by_name_and_do_not_depend_on_their_batch(posterior, table, monkeypatch):
    whole = posterior.predict(table)
    assert list(whole) == ["mean", "lower", "upper", "pred_lower", "pred_upper"]
    pd.testing.assert_frame_equal(posterior.predict(table.iloc[[4], :0:-1]), whole.iloc[[4]])
    monkeypatch.setattr("bayesreg.results.target._CHUNK_CELLS", 200)
    pd.testing.assert_frame_equal(posterior.predict(table), whole)
    assert posterior.predict(table.iloc[:0]).shape == (0, 5)
    by_hand = np.column_stack(
        [table["a"], np.log(table["b"]), table["g"] == "q", table["g"] == "r"]
    )
    assert_allclose(
        posterior.mode.predict(table), by_hand @ posterior.mode.coef + posterior.mode.intercept
    )


def test_an_incomplete_row_is_blank(posterior, table):
    new = table.iloc[:3].assign(a=[0, np.nan, 1])
    for predict in (posterior.predict, posterior.mode.predict):
        with pytest.warns(br.DataWarning):
            found = pd.DataFrame(predict(new))
        assert list(found.index[found.isna().all(axis=1)]) == ["row 1"]


def test_twice_the_exposure_gives_twice_the_mean():
    X, y = simulated("poisson", p=1)
    data = pd.DataFrame({"y": y, "x": X[:, 0], "years": np.linspace(0.5, 2, 60)})
    posterior = br.Model("y ~ .", data, family="poisson", exposure="years").sample(seed=0)
    once, twice = (posterior.predict(data.assign(years=years)) for years in (5, 10))
    assert_allclose(twice[["mean", "lower", "upper"]], 2 * once[["mean", "lower", "upper"]])
    assert (once["pred_upper"] == once["pred_upper"].round()).all()
    assert (once["pred_upper"] > once["upper"]).all()
    with pytest.raises(br.InputError, match="years"):
        posterior.predict(data[["x"]])
    with pytest.raises(br.InputError, match="offset"):
        fit(X, y, family="poisson", offset=np.ones(60)).map(0.1).predict(X)


def test_many_rows_take_little_memory(posterior, table):
    new = table.iloc[np.arange(12_000) % 60]
    tracemalloc.start()
    found = posterior.predict(new)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 12_000 * 4000 / 4
    assert_allclose(found.iloc[-60:], found.iloc[:60])
