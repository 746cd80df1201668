"""AUC, concordance and the calibration plot never rank the predictions of different fits."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import bayesreg as br
from bayesreg.workflow import left_out
from benchmarks import concordance as simulation
from tests.monte_carlo import LIMIT

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")
PRIOR = br.Gaussian(1.0)
RUN = {"chains": 1, "draws": 500, "warmup": 200, "seed": 0}
TRIAL = pd.DataFrame({"arm": [0, 0, 1, 1], "cured": [0, 1, 0, 1], "n": [350, 150, 200, 300]})
ROWS = TRIAL.loc[TRIAL.index.repeat(TRIAL["n"])].reset_index(drop=True)
COUNTS = {"weights": "n", "weight_type": "frequency"}


def logistic(formula, data, **options):
    return br.Model(formula, data, family="binomial", **{"prior": PRIOR} | options)


def points(found, **options):
    return found.plot(**options).lines[1].get_xydata()


@pytest.mark.parametrize(("data", "options"), [(ROWS, {}), (TRIAL, COUNTS)], ids=["rows", "counts"])
def test_two_arms_have_their_auc_and_two_points_on_the_line(data, options):
    model = logistic("cured ~ arm", data, **options)
    by_loo = br.performance(model.sample(**RUN))
    by_folds = br.performance(br.kfold(model, folds=5, **RUN))
    exact = metrics.roc_auc_score(ROWS["cured"], ROWS["arm"])
    assert exact == pytest.approx(0.65, abs=0.002)
    assert_allclose(by_loo.table["estimate"]["auc"], exact)
    # Stratified folds of one size leave the AUC of one binary term as it is.
    assert_allclose(by_folds.table["estimate"]["auc"], exact)
    for found in by_loo, by_folds:
        error = np.hypot((2 / 3 * 1 / 3 / 450) ** 0.5, (4 / 11 * 7 / 11 / 550) ** 0.5) / 2
        assert_allclose(found.table["se"]["auc"], error, rtol=LIMIT / 800**0.5)
        assert_allclose(points(found)[:, 1], [0.3, 0.6])
        assert_allclose(points(found)[:, 0], [0.3, 0.6], atol=LIMIT * (0.24 / 500 / 100) ** 0.5)


def test_the_report_has_the_same_auc(tmp_path):
    logistic("cured ~ arm", ROWS).sample(**RUN).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    shown = float(re.search(r"AUC[^<]*</th><td[^>]*>([\d.]+)<", page)[1])
    assert shown == pytest.approx(metrics.roc_auc_score(ROWS["cured"], ROWS["arm"]), abs=1e-3)


def test_rows_that_are_nearly_tied_are_not_banded_by_outcome():
    """Leaving a row out moves its prediction a thousand times as far as x does."""
    data = ROWS.assign(x=np.random.default_rng(0).normal(size=1000))
    prior = {"x": br.Gaussian(1e-5), ".": PRIOR}
    found = br.performance(logistic("cured ~ arm + x", data, prior=prior).sample(**RUN))
    predicted, observed = points(found).T
    assert len(observed) == 10 and np.abs(observed - predicted).max() < LIMIT * (0.24 / 80) ** 0.5
    # x orders half of the pairs at random, which adds less than the error of a whole AUC of noise.
    assert abs(found.table["estimate"]["auc"] - 0.6515) < LIMIT * (1000 / 12 / 450 / 550) ** 0.5 / 2


def test_without_terms_every_pair_is_tied():
    model = logistic("cured ~ 1", ROWS[::5])
    for result in model.sample(**RUN), br.kfold(model, folds=7, **RUN):
        found = br.performance(result)
        assert_allclose(found.table["estimate"]["auc"], 0.5)
        assert_allclose(points(found)[:, 1], [0.45])


def test_each_of_several_responses_has_its_own_auc():
    data = ROWS.assign(other=1 - ROWS["cured"] * ROWS["arm"])
    found = br.performance(logistic("cured + other ~ arm", data).sample(**RUN))
    expected = [
        metrics.roc_auc_score(data["cured"], data["arm"]),
        metrics.roc_auc_score(data["other"], -data["arm"]),
    ]
    assert_allclose(found.table["estimate"]["auc"], expected)


@pytest.mark.long
@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_table_of_counts_has_the_concordance_of_its_cells(family):
    table = pd.DataFrame({"x": [0, 0, 0, 1, 1, 1], "y": [0, 1, 2] * 2})
    table["n"] = [100, 100, 20, 30, 50, 140]
    found = br.performance(
        br.Model("y ~ x", table, family=family, prior=PRIOR, **COUNTS).sample(**RUN)
    )
    rows = table.loc[table.index.repeat(table["n"])]
    if family == "ordinal":
        expected = simulation.concordance(family, rows, rows["x"].to_numpy())
    else:
        shares = pd.crosstab(rows["x"], rows["y"], normalize="index").loc[rows["x"]]
        expected = metrics.roc_auc_score(rows["y"], shares, multi_class="ovr")
    assert_allclose(found.table["estimate"].iloc[0], expected)
    assert_allclose(np.sort(points(found, response=2)[:, 1]), [20 / 220, 140 / 220])


def test_batches_of_rows_give_what_all_the_pairs_do(monkeypatch):
    data = simulation.simulate("binomial", "signal", 200, np.random.default_rng(0))
    posterior = logistic("y ~ .", data).sample(**RUN)
    whole = br.performance(posterior).table.loc["auc"]
    monkeypatch.setattr(left_out, "_MOST_BATCH", 50)
    # Each of the 2,500 pairs in a batch changes its order with a probability of under 0.05.
    error = (0.05 / 2500) ** 0.5
    assert_allclose(br.performance(posterior).table.loc["auc"], whole, atol=LIMIT * error)


CELLS = pd.DataFrame({"x": np.arange(12), "k": np.arange(12) * 3 + 3, "n": 40})


def test_the_trials_of_a_row_do_not_dilute_the_auc_of_its_fold():
    """Two rows share a fold once in 11 times, but the tied trials of one row always do."""
    model, fold = logistic("k ~ x", CELLS, trials="n"), np.arange(12) % 6
    low, high = CELLS["k"].to_numpy().reshape(2, 6)
    within = (low * (40 - low) + high * (40 - high)) / 11
    right = high * (40 - low) + within / 2
    pairs = high * (40 - low) + low * (40 - high) + within
    by_modes = br.cross_validate(model, [1e-3], folds=fold, measure="auc")
    assert_allclose(by_modes.table["error"], np.mean(right / pairs))
    found = br.performance(br.kfold(model, folds=fold, **RUN | {"draws": 50}))
    assert_allclose(found.table["estimate"]["auc"], right.sum() / pairs.sum())


def test_nor_do_the_rows_of_a_group():
    rows = CELLS.loc[CELLS.index.repeat(40)].reset_index(drop=True)
    rows["y"] = 1 * (rows.index % 40 < rows["k"])
    model, short = logistic("y ~ x", rows), {"draws": 20, "warmup": 20, "chains": 1}
    runs = (br.kfold(model, folds=4, groups=rows["x"], seed=seed, **short) for seed in range(16))
    found = pd.Series([br.performance(run).table["estimate"]["auc"] for run in runs])
    assert abs(found.mean() - metrics.roc_auc_score(rows["y"], rows["x"])) < LIMIT * found.sem()


def test_on_noise_the_error_allows_for_the_rows_effect_on_the_fit():
    """Where the arms are level, leaving out a pair always tips the fit against it."""
    data = pd.DataFrame({"arm": np.arange(40) % 2, "cured": np.arange(40) // 20})
    found = br.performance(logistic("cured ~ arm", data).sample(seed=0, draws=2000))
    estimate, se = found.table.loc["auc"]
    assert estimate == pytest.approx(0.25) and 0.5 - estimate < 2 * se


def test_folds_of_one_row_have_no_pairs():
    model = logistic("cured ~ arm", ROWS[::100])
    found = br.performance(br.kfold(model, folds=10, **RUN | {"draws": 50}))
    assert np.isnan(found.table["estimate"]["auc"]) and "two rows" in repr(found)


@pytest.mark.parametrize(
    ("family", "case", "methods"),
    [
        ("binomial", "noise", ["loo", "kfold"]),
        ("binomial", "tied", ["loo", "cross_validate"]),
        ("binomial", "signal", ["loo", "cross_validate"]),
        pytest.param("ordinal", "tied", ["loo", "cross_validate"], marks=pytest.mark.long),
        pytest.param("cox", "signal", ["kfold", "cross_validate"], marks=pytest.mark.long),
    ],
)
def test_the_estimates_are_unbiased(family, case, methods):
    table = simulation.study(family, case, 16, methods)
    # So few replicates know their sd only roughly, so the reported errors are a floor.
    errors = np.maximum(table["error"], table["se"] / 4)
    assert (table["bias"].abs() < LIMIT * errors).all()
    if case == "tied":
        assert table["pooled_bias"]["loo"] < -LIMIT * errors["loo"]
