"""Held-out measures, against scikit-learn, brute force and refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special
from sklearn import metrics

import bayesreg as br
from bayesreg.workflow import measures
from tests.families.cases import model, table
from tests.monte_carlo import LIMIT

DATA = table(80)
FIXED = br.Gaussian(1.0, loc=0)
short_run = pytest.mark.filterwarnings("ignore::bayesreg.ConvergenceWarning")


@pytest.fixture(scope="module")
def logistic():
    return br.Model("event ~ x0 + x1", DATA, family="binomial", prior=FIXED)


@pytest.fixture(scope="module")
def by_loo(logistic):
    return br.performance(logistic.sample(seed=0))


def test_the_measures_are_those_of_the_predictions(by_loo):
    y, p = by_loo.predictions["observed"], by_loo.predictions["predicted"]
    slope = sm.Logit(y, sm.add_constant(special.logit(p))).fit(disp=0)
    expected = [metrics.brier_score_loss(y, p), slope.params.iloc[1], np.mean((p > 0.5) == y)]
    assert list(by_loo.table.index) == ["auc", "brier", "calibration_slope", "accuracy"]
    assert_allclose(by_loo.table["estimate"][1:], expected, rtol=1e-6)
    # 400 resamples know an sd to 1 / sqrt(800) of itself.
    assert_allclose(by_loo.table["se"]["brier"], ((y - p) ** 2).sem(), rtol=LIMIT / 800**0.5)


def test_loo_agrees_with_exact_refits(by_loo):
    """Each refit is by quadrature over the three coefficients."""
    X, y = sm.add_constant(DATA[["x0", "x1"]] - [0, 1]).to_numpy(), DATA["event"].to_numpy()
    axes = np.linspace(0, 5, 35), np.linspace(-3, 3.5, 35), np.linspace(-2, 3, 35)
    p = special.expit((grid := np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)) @ X.T)
    each = np.log(np.where(y, p, 1 - p))
    logs = (each.sum(axis=1) - (grid[:, 1:] ** 2).sum(axis=1) / 2)[:, None] - each
    mass = special.softmax(logs, axis=0)
    exact = np.sum(mass * p, axis=0)
    error = np.sqrt(np.sum(mass * (p - exact) ** 2, axis=0) / 1000)
    assert (np.abs(by_loo.predictions["predicted"] - exact) < LIMIT * error).all()
    ours = by_loo.table["estimate"]
    assert (
        abs(ours["brier"] - metrics.brier_score_loss(y, exact))
        < 2 * np.mean(error * abs(y - exact)) * LIMIT
    )
    # The mean of p_i - p_j without both rows, and its error, for each event i and other row j.
    without = np.exp(-each)
    both = without * special.softmax(each.sum(axis=1) - (grid[:, 1:] ** 2).sum(axis=1) / 2)[:, None]
    total, gap = both.T @ without, (both * p).T @ without
    gap, squares = (gap - gap.T) / total, (both * p**2).T @ without
    spread = (squares + squares.T - 2 * (both * p).T @ (without * p)) / total - gap**2
    gap, margin = gap[y][:, ~y], LIMIT * np.sqrt(spread[y][:, ~y] / 1000)
    assert np.mean(gap > margin) - 1e-12 <= ours["auc"] <= np.mean(gap > -margin) + 1e-12


def test_kfold_predicts_each_row_from_the_fit_without_it():
    folds, rows = np.arange(80) % 4, DATA.assign(y=np.log(DATA["amount"]))
    held_out = br.kfold(
        br.Model("y ~ x0", rows, prior=br.Gaussian(1e3), sigma=1.0), folds=folds, seed=0
    )
    found, X = br.performance(held_out), sm.add_constant(rows["x0"])
    for k in range(4):
        fit = sm.OLS(rows["y"][folds != k], X[folds != k]).fit()
        theirs = fit.get_prediction(X[folds == k])
        gap = found.predictions["predicted"][folds == k] - theirs.predicted_mean
        assert (np.abs(gap) < LIMIT * theirs.se_mean / np.sqrt(fit.scale * 2000)).all()
    y, p = found.predictions.to_numpy().T
    expected = [
        metrics.root_mean_squared_error(y, p),
        metrics.r2_score(y, p),
        np.polyfit(p, y, 1)[0],
    ]
    assert_allclose(found.table["estimate"], expected)


def test_groups_that_were_held_out_whole_widen_the_error():
    rng, g = np.random.default_rng(0), np.arange(200) // 25
    rows = pd.DataFrame(
        {"x": rng.normal(size=200), "y": 3 * rng.normal(size=8)[g] + rng.normal(size=200)}
    )
    plain, whole = (
        br.performance(
            br.kfold(br.Model("y ~ x", rows, prior=FIXED), folds=4, seed=0, groups=groups)
        )
        for groups in (None, g)
    )
    assert whole.table["se"]["rmse"] > 3 * plain.table["se"]["rmse"]


def scored(family, measure, predicted, data=DATA, **options):
    regression = model(family, data, **options)._regression
    seen = measures.Outcomes.of(regression.family, regression.design)
    return measures.measure(measure, seen, predicted)(seen.weights[None])[0]


def test_concordance_counts_the_pairs_that_can_be_compared():
    score, weights = DATA["x0"].round(1).to_numpy(), 1 + DATA["n"].to_numpy() % 3
    start, stop, site, event = (DATA[x].to_numpy() for x in ("start", "stop", "site", "event"))
    outlasts = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event)
    grade = DATA["grade"].cat.codes.to_numpy()
    pairs = {
        "cox": event[:, None] & (site == site[:, None]) & (start < stop[:, None]) & outlasts,
        "ordinal": grade[:, None] > grade,
    }
    for family, comparable in pairs.items():
        higher = (1 + np.sign(score[:, None] - score)) / 2
        expected = np.average(higher, weights=comparable * np.outer(weights, weights))
        predicted = score[:, None] * ([1] if family == "cox" else [0, 1, 0, 0])
        assert_allclose(scored(family, "c_index", predicted, weights=weights), expected)


def test_classes_and_trials_are_scored_as_scikit_learn_would():
    p = special.softmax(DATA[["x0", "x1", "x2"]].to_numpy(), axis=1)
    expected = metrics.roc_auc_score(DATA["kind"], p, multi_class="ovr")
    assert_allclose(scored("multinomial", "auc", p), expected)
    assert_allclose(scored("multinomial", "brier", p), metrics.brier_score_loss(DATA["kind"], p))
    each = DATA.index.repeat(DATA["n"])
    y = each.to_series().groupby(level=0).cumcount().to_numpy() < DATA["k"][each]
    assert_allclose(scored("trials", "auc", p[:, :1]), metrics.roc_auc_score(y, p[each, 0]))


@pytest.mark.parametrize("measure", ["auc", "brier"])
def test_cross_validation_takes_a_measure_and_its_best_lambda(measure):
    folds, lams = np.arange(80) % 2, [0.5, 0.05, 0.01]
    score = {"auc": metrics.roc_auc_score, "brier": metrics.brier_score_loss}[measure]

    def fit(rows):
        return br.Model("I(x0 + x4 > k / 4) ~ x0 + x1 + x3 + k", rows, family="binomial")

    y = DATA["x0"] + DATA["x4"] > DATA["k"] / 4
    expected = np.mean(
        [
            [
                score(y[folds == k], fit(DATA[folds != k]).map(lam).predict(DATA[folds == k]))
                for lam in lams
            ]
            for k in range(2)
        ],
        axis=0,
    )
    found = br.cross_validate(fit(DATA), lams, folds=folds, measure=measure)
    assert_allclose(found.table["error"], expected, rtol=1e-6)
    assert found.lam_min == lams[np.argmax(expected if measure == "auc" else -expected)]


def test_bad_requests_name_their_cause(logistic, tmp_path):
    logistic.sample(seed=0).save(tmp_path / "fit.nc")
    for attempt, message in (
        (lambda: br.cross_validate(logistic, measure="rmse"), "one of 'auc', 'brier'"),
        (lambda: br.cross_validate(logistic, [0.1], folds=80, measure="auc"), "fewer folds"),
        (lambda: br.performance(logistic.map(0.1)), "cross_validate"),
        (lambda: br.performance(br.load(tmp_path / "fit.nc")), "rows=True"),
    ):
        with pytest.raises(br.InputError, match=message):
            attempt()


@short_run
@pytest.mark.long
def test_survival_is_scored_and_compared_by_kfold():
    options = {"folds": 2, "seed": 0, "draws": 200, "warmup": 200}
    data = table(200)
    useful = br.kfold(model("cox", data), **options)
    useless = br.kfold(
        br.Model("Surv(start, stop, event) ~ n + strata(site)", data, family="cox"), **options
    )
    assert br.compare({"useless": useless, "useful": useful}).table.index[0] == "useful"
    found = br.performance(useful)
    estimate, se = found.table.loc["c_index"]
    assert estimate - 0.5 > LIMIT * se and len(found.plot().get_legend().texts) == 3
    with pytest.raises(br.InputError, match="same rows and folds"):
        br.compare({"a": useful, "b": br.kfold(model("cox", data), **options | {"seed": 1})})


def test_squared_errors_are_pooled_over_folds_of_one_row():
    line = br.Model("x0 ~ x1", DATA.head(20))
    mse, rmse, r2 = (
        br.cross_validate(line, [0.3, 0.01], folds=20, measure=name).table["error"]
        for name in (None, "rmse", "r2")
    )
    assert_allclose([rmse**2, (1 - r2) * DATA["x0"].head(20).var(ddof=0)], [mse, mse])


def test_without_terms_there_is_no_calibration_slope():
    found = br.performance(br.Model("x0 ~ 1", DATA).sample(seed=0))
    assert found.table.loc["calibration_slope"].isna().all() and "predict nothing" in repr(found)


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_an_exposure_or_offset_is_no_credit_to_the_terms(family):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.normal(size=400), "e": rng.uniform(1, 100, 400)})
    if family == "poisson":
        y, given = rng.poisson(3 * rows["e"]), {"exposure": "e"}
        null, offset = rows["e"] * y.sum() / rows["e"].sum(), np.log(rows["e"])
    else:
        y, given = rows["e"] + rng.normal(size=400), {"offset": "e"}
        null, offset = rows["e"] + np.mean(y - rows["e"]), rows["e"]
    model = br.Model("y ~ x", rows.assign(y=y), family=family, prior=FIXED, **given)
    found = br.performance(model.sample(seed=0, draws=500))
    p, r2 = found.predictions["predicted"], found.table.loc["r2"]
    assert_allclose(r2["estimate"], 1 - np.sum((y - p) ** 2) / np.sum((y - null) ** 2))
    # One term of noise explains a chi-squared over n, which unequal variances may double.
    assert abs(r2["estimate"]) < 2 * LIMIT**2 / 400 and r2["se"] < 2 * LIMIT**2 / 400
    by_folds = br.cross_validate(model, [1e6], measure="r2", seed=0).table["error"]
    assert -2 * LIMIT**2 / 400 < by_folds.iloc[0] < 1e-3
    law = sm.families.Poisson() if family == "poisson" else sm.families.Gaussian()
    slope = sm.GLM(y, sm.add_constant(law.link(p) - offset), law, offset).fit().params.iloc[1]
    assert_allclose(
        found.table["estimate"]["calibration_slope"], slope if slope > 0 else np.nan, 1e-4
    )
