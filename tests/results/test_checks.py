"""Each check finds its own fault, is silent without it, and has a remedy that silences it."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayesreg as br
from tests import grid
from tests.families import outcomes
from tests.monte_carlo import LEVEL

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


def table(rows=1500, seed=0):
    """A right response for each family, and one with each fault."""
    rng = np.random.default_rng(seed)
    x, z, e = rng.normal(size=(3, rows))
    b, eta, walk = np.arange(rows) % 2, 0.5 * x, rng.normal(size=rows)
    for t in range(1, rows):
        walk[t] += 0.8 * walk[t - 1]
    time, end, u = rng.exponential(np.exp(-eta)), rng.exponential(3, rows), rng.logistic(size=rows)
    columns = {
        "gaussian": eta + e,
        "student_t": eta + rng.standard_t(3, rows),
        "binomial": eta + u > 0,
        "poisson": rng.poisson(np.exp(1 + eta)),
        "negative_binomial": rng.poisson(np.exp(1 + eta) * rng.exponential(size=rows)),
        "gamma": rng.gamma(3, np.exp(eta)),
        "multinomial": np.argmax(rng.gumbel([eta, z / 2, 0 * x]), 0).astype(str),
        "ordinal": np.digitize(eta + u, [-1, 0, 1]),
        "time": np.minimum(time, end),
        "event": time < end,
        "fanned": eta + e * np.exp(x / 2),
        "bent": x**2 / 2 + e,
        "drifting": eta + walk + e / 2,
        "inflated": rng.poisson(np.exp(1 + eta)) * (rng.random(rows) > 0.15),
        "crossing": time ** (1 + 2 * b),
        "spreading": np.digitize(eta + u * (1 + 2 * b), [-1, 0, 1]),
    }
    return pd.DataFrame({"x": x, "z": z, "b": b, "one": 1} | columns)


DATA = table()
DATED = DATA.assign(day=pd.date_range("2020-01-01", periods=len(DATA)))
# The check, the model that fails it, what its remedy says, and the model with that remedy.
FAULTS = [
    ("spread", "fanned ~ x + z", {}, "robust=True", {"robust": True}),
    ("spread", "fanned ~ x + z", {}, "{'sigma': 'x", {"predictors": {"sigma": "x"}}),
    ("curve", "bent ~ x + z", {}, "s(x)", {"formula": "bent ~ s(x) + z"}),
    ("tails", "student_t ~ x", {}, "'student_t'", {"family": "student_t"}),
    ("autocorrelation", "drifting ~ x", {}, "ar1(day)", {"formula": "drifting ~ x + ar1(day)"}),
    (
        "overdispersion",
        "negative_binomial ~ x",
        {"family": "poisson"},
        "'negative_binomial'",
        {"family": "negative_binomial"},
    ),
    (
        "zeros",
        "inflated ~ x",
        {"family": "poisson"},
        "'zero_inflated_poisson'",
        {"family": "zero_inflated_poisson"},
    ),
    (
        "proportional hazards",
        "Surv(crossing, one) ~ z + b",
        {"family": "cox"},
        "strata(b)",
        {"formula": "Surv(crossing, one) ~ z + strata(b)"},
    ),
    (
        "proportional odds",
        "spreading ~ x + b",
        {"family": "ordinal"},
        "'multinomial'",
        {"family": "multinomial"},
    ),
]


def failed(posterior):
    return list(posterior.checks().query("not passed").index)


@pytest.mark.parametrize(("name", "formula", "options", "remedy", "mended"), FAULTS)
def test_a_fault_warns_stays_with_the_result_and_is_mended(
    name, formula, options, remedy, mended, tmp_path
):
    options = {"formula": formula, "data": DATED} | options
    with pytest.warns(br.DataWarning, match=f"Failed check of {name}.*{re.escape(remedy)}"):
        posterior = br.Model(**options).sample(seed=0, draws=200, chains=2)
    posterior.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(br.load(tmp_path / "fit.nc").checks(), posterior.checks())
    assert name in failed(posterior)
    assert f"Failed check of {name}" in repr(br.load(tmp_path / "fit.nc"))
    assert name not in failed(br.Model(**options | mended).sample(seed=0, draws=200, chains=2))


def test_a_failure_leads_the_report(tmp_path):
    br.Model("fanned ~ x + z", DATA[:300]).sample(seed=0).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index("robust=True") < page.index("<table")


def test_faults_too_small_to_change_an_interval_pass_however_many_the_rows():
    rng = np.random.default_rng(0)
    x, e = rng.normal(size=200_000), rng.standard_t(25, 200_001)
    data = pd.DataFrame({"x": x, "y": x + 0.03 * x**2 + (e[1:] + 0.05 * e[:-1]) * np.exp(x / 20)})
    data["second"] = pd.date_range("2020-01-01", periods=len(x), freq="s")
    checks = br.Model("y ~ x", data).sample(seed=0).checks()
    assert list(checks.index) == ["spread", "curve", "autocorrelation", "tails"]
    assert checks["passed"].all()


def test_gaussian_residuals_are_standardised_errors_by_row_label():
    data = DATA.set_axis(DATA.index * 2)
    residuals = br.Model("gaussian ~ x", data).sample(seed=0).residuals()
    errors = data["gaussian"] - np.polyval(np.polyfit(data["x"], data["gaussian"], 1), data["x"])
    assert residuals.index.equals(data.index)
    assert_allclose(residuals, errors / errors.std(), atol=0.05)


def right_model(name, rows, seed):
    if name in outcomes.CASES:
        own = {"predictors": {"zero": "z"}} if "zero" in outcomes.CASES[name][2] else {}
        return outcomes.model(name, outcomes.table(name, rows, seed), "x + z", **own)
    left = "Surv(time, event)" if name == "cox" else name
    data = table(rows, seed).assign(day=pd.date_range("2020-01-01", periods=rows))
    return br.Model(f"{left} ~ x + z + b", data, family=name)


RIGHT = [*(name for name in grid.RESPONSES if name in DATA), "cox", *outcomes.CASES]


@pytest.mark.parametrize("name", RIGHT)
def test_the_residuals_of_a_right_model_are_standard_normal(name):
    residuals = right_model(name, 600, 0).sample(seed=0, draws=100, chains=1).residuals(seed=0)
    assert stats.kstest(residuals, "norm").pvalue > LEVEL


@pytest.mark.long
@pytest.mark.parametrize("name", RIGHT)
def test_at_most_one_right_model_in_twenty_fails_a_check(name):
    with warnings.catch_warnings(action="ignore"):
        fits = (right_model(name, 40 + 4 * seed, seed) for seed in range(100))
        count = sum(bool(failed(x.sample(seed=0, draws=200, chains=1, thin=1))) for x in fits)
    assert stats.binom.sf(count - 1, 100, 0.05) > LEVEL
