"""What a result says of its prior: moved targets, absorbed noise, and false discoveries."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from tests.monte_carlo import LIMIT


@pytest.fixture(scope="module")
def trial():
    """A balanced design, whose effects are exact: 0.4 for treat, and 1 for level c of g."""
    rng, treat, g = np.random.default_rng(0), np.arange(240) % 2, np.resize(list("aabbcc"), 240)
    data = pd.DataFrame({"treat": treat, "g": g, "y": rng.standard_normal(240)})
    noise = smf.ols("y ~ treat + g", data).fit().resid
    return data.assign(y=0.4 * treat + (g == "c") + noise / noise.std())


def moved(call):
    with pytest.warns(br.DataWarning, match="prior has moved") as caught:
        row = call()
    way, size = re.search(r"(up|down) by about ([\d.]+)", str(caught[0].message)).groups()
    return float(size) * (1 if way == "up" else -1), row


def test_the_move_is_the_gap_to_least_squares(trial):
    posterior = br.Model("y ~ treat + g", trial, prior=br.Gaussian(0.05), sigma=1.0).sample(seed=0)
    for call, truth in [
        (lambda: posterior.effect("treat"), 0.4),
        (lambda: posterior.contrast({"treat": -2}), -0.8),
        (lambda: posterior.effect("g").iloc[1:], 1.0),
    ]:
        size, row = moved(call)
        assert size == pytest.approx(((row["mean"] - truth) / row["sd"]).item(), abs=0.06)


def test_it_is_told_after_loading_and_on_a_ratio(trial, tmp_path):
    data = trial.assign(y=np.arange(240) // 2 % 10 < 2 + 5 * trial["treat"])
    model = br.Model("y ~ treat", data, family="binomial", prior=br.Gaussian(0.1))
    model.sample(seed=0).save(tmp_path / "fit.nc")
    posterior = br.load(tmp_path / "fit.nc")
    assert moved(lambda: posterior.effect("treat", data, scale="ratio"))[0] < -3


def test_nothing_is_said_of_a_named_term(trial):
    posterior = br.Model("y ~ treat + g", trial).sample(seed=0)
    assert posterior.effect("treat")["mean"].item() == pytest.approx(0.4, abs=LIMIT * 0.13 / 50)


def wide(effects):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((100, 500))
    return X, X @ effects(rng) + rng.standard_normal(100)


@pytest.mark.parametrize(
    "prior", [br.Laplace(), pytest.param(br.Gaussian(), marks=pytest.mark.long)]
)
def test_a_scale_that_has_absorbed_the_noise_warns(prior):
    X, y = wide(lambda _: 6.0 * (np.arange(500) == 7))
    with pytest.warns(br.DataWarning, match="'x7'.*absorb the noise"):
        br.Model.from_arrays(X, y, prior=prior).sample(seed=0, draws=300, chains=2)


def test_many_small_effects_give_no_such_warning():
    X, y = wide(lambda rng: 0.1 * rng.uniform(-1, 1, 500))
    posterior = br.Model.from_arrays(X, y, prior=br.Laplace()).sample(seed=0, draws=300, chains=2)
    assert "absorb" not in repr(posterior)


def test_a_discovery_must_be_a_standard_error_from_zero():
    z = np.array([9.0, 4.0, -3.5, 2.0, 0.5, 0.0])
    options = {"intercept": False, "standardize": False, "sigma": 2.0, "prior": br.Gaussian(4.0)}
    posterior = br.Model.from_arrays(np.eye(6), 2 * z, **options).sample(seed=0)
    found, exact = posterior.discoveries(0.5), stats.norm.sf(1, 0.8 * np.abs(z), 0.8**0.5)
    assert list(found.index) == ["x0", "x1", "x2", "x3"]
    assert_allclose(found["probability"], exact[:4], atol=LIMIT * 0.5 / 3000**0.5)


def test_terms_that_are_not_shrunk_are_judged_as_by_benjamini_and_hochberg():
    z = np.r_[8.0, -6.0, 3.0, 1.6, 1.7, 1.75, np.linspace(-1, 1, 14)]
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((90, 20)))[0]
    data = pd.DataFrame(basis).add_prefix("x").assign(y=basis @ z * 10)
    formula = "y ~ 0 + " + " + ".join(data.columns[:-1])
    posterior = br.Model(formula, data, sigma=10.0).sample(seed=0, draws=4000)
    rows = posterior.summary()[:20]
    adjusted = stats.false_discovery_control(2 * stats.norm.sf(abs(rows["mean"]) / rows["sd"]))
    found = posterior.discoveries(0.1)
    assert list(found.index) == ["x0", "x1", "x2"]
    assert_allclose(found["fdr"], adjusted[:3], rtol=0.01, atol=1e-9)
