"""Modes for trials, classes, ranks, amounts and survival, against statsmodels and CVXPY."""

import cvxpy as cp
import jax
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special

import bayesreg as br
from bayesreg.families.risk_sets import RiskSets
from tests.cases import PENALTIES
from tests.families.cases import (
    MODELS,
    RIGHT,
    TERMS,
    efron_steps,
    log_likelihood,
    maximum_likelihood,
    model,
    probabilities,
    table,
)

DATA = table()
X = DATA[TERMS].to_numpy()


@pytest.mark.parametrize("name", MODELS)
def test_an_unpenalised_fit_is_that_of_statsmodels(name):
    theirs, slopes = maximum_likelihood(name, DATA)
    params = np.asarray(theirs.params)
    for mode in model(name, DATA).map(0), model(name, DATA, prior=br.Uniform()).map():
        ours = np.append([mode.intercept], mode.coef, axis=0)
        if name == "multinomial":
            assert_allclose(ours.sum(axis=1), 0, atol=1e-12)
            ours = ours[:, 1:] - ours[:, :1]
        assert_allclose(ours[1:], params[slopes], atol=1e-6)
        assert_allclose(ours[0], params[0] * slopes[0], atol=1e-6)
        if name == "ordinal":
            cuts = theirs.model.transform_threshold_params(params)[1:-1]
            assert_allclose(mode.cutpoints, cuts, atol=1e-6)
        if name != "cox":
            assert_allclose(mode.predict(DATA), theirs.predict(), rtol=1e-5)


def convex_loss(name, eta):
    if name == "trials":
        return (DATA["n"].to_numpy() @ cp.logistic(eta) - DATA["k"].to_numpy() @ eta) / DATA[
            "n"
        ].sum()
    if name == "gamma":
        return cp.mean(cp.exp(np.log(DATA["amount"].to_numpy())[:, None] - eta) + eta) / 0.4
    if name == "multinomial":
        y = pd.get_dummies(DATA["kind"]).to_numpy(float)
        return (cp.sum(cp.log_sum_exp(eta, axis=1)) - cp.sum(cp.multiply(y, eta))) / len(y)
    shares = np.array([at_risk for *_, at_risk in efron_steps(DATA, 1.0)])
    sums = (cp.log_sum_exp(eta[s > 0, 0] + np.log(s[s > 0])) for s in shares)
    return (sum(sums) - DATA["event"].to_numpy(float) @ eta) / len(DATA)


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        *(("multinomial", prior) for prior in PENALTIES),
        *((name, prior) for name in ("trials", "gamma") for prior in ("laplace", "group_lasso")),
        *(("cox", prior) for prior in ("laplace", "group_lasso", "total_variation")),
    ],
)
def test_a_penalised_mode_is_that_of_cvxpy(name, prior):
    weights, k = DATA["n"] if name == "trials" else None, 3 if name == "multinomial" else 1
    centred = X - np.average(X, 0, weights)
    sd = np.average(centred**2, 0, weights) ** 0.5
    W, b = cp.Variable((5, k)), cp.Variable((1, k))
    eta = centred / sd @ W + (0 if name == "cox" else np.ones((len(X), 1)) @ b)
    objective = cp.sum(convex_loss(name, eta)) + 0.04 * PENALTIES[prior].penalty(W)
    # With its default of 0.99, Clarabel can stall at the edge of an exponential cone.
    best = cp.Problem(cp.Minimize(objective)).solve("CLARABEL", max_step_fraction=0.9)
    theirs = W.value
    options = {"dispersion": 0.4} if name == "gamma" else {}
    mode = model(name, DATA, prior=PENALTIES[prior].make(), standardize=True, **options).map(0.04)
    w = pd.DataFrame(mode.coef).to_numpy()
    W.value = w * sd[:, None]
    b.value = np.atleast_2d(np.ravel(mode.intercept) + np.average(X, 0, weights) @ w)
    assert objective.value <= best + 1e-7
    ours, theirs = (v - v.mean(axis=1, keepdims=True) * (k > 1) for v in (W.value, theirs))
    assert_allclose(ours, theirs, atol=2e-3)


@pytest.mark.parametrize("prior", ["laplace", "gaussian", "group_lasso", "total_variation"])
def test_an_ordinal_mode_is_optimal_in_its_coefficients_and_its_cutpoints(prior):
    mode = model("ordinal", DATA, prior=PENALTIES[prior].make(), standardize=False).map(0.04)

    def loss(v):
        return -log_likelihood("ordinal", DATA, X @ v[:5], v[5:]).mean()

    at = np.append(mode.coef, mode.cutpoints)
    slope = np.array([loss(at + step) - loss(at - step) for step in 1e-5 * np.eye(8)]) / 2e-5
    W, w = cp.Variable((5, 1)), at[:5, None]
    step = cp.sum_squares(W - w + slope[:5, None]) / 2 + 0.04 * PENALTIES[prior].penalty(W)
    cp.Problem(cp.Minimize(step)).solve("CLARABEL", tol_gap_abs=1e-12, tol_gap_rel=1e-12)
    assert_allclose(slope[5:], 0, atol=1e-8)
    assert_allclose(W.value, w, atol=1e-6)


@pytest.mark.parametrize(
    "form", [np.asarray, pytest.param(sparse.csc_array, marks=pytest.mark.long)]
)
@pytest.mark.parametrize("name", ["multinomial", "ordinal", "cox"])
def test_a_wide_lasso_path_meets_the_optimality_conditions(name, form):
    data, rng = DATA.head(70), np.random.default_rng(1)
    Z = np.hstack([X[:70], rng.normal(size=(70, 300)) * (rng.random((70, 300)) < 0.5)])
    y = data[{"multinomial": "kind", "ordinal": "grade", "cox": ["start", "stop", "event"]}[name]]
    strata = data["site"] if name == "cox" else None
    path = br.Model.from_arrays(form(Z), y, family=name, strata=strata).path()
    assert not path.coef.iloc[0].any() and path.coef.iloc[1].any()
    for at in 30, 99:
        w = path.coef.to_numpy()[at].reshape(305, -1).squeeze()
        eta, cuts = Z @ w + path.intercept[at], path.cutpoints.to_numpy()[at]

        def total(change, eta=eta, cuts=cuts):
            return np.sum(log_likelihood(name, data, eta + change.reshape(eta.shape), cuts))

        steps = 1e-4 * np.eye(eta.size)
        scores = np.reshape([total(step) - total(-step) for step in steps], eta.shape) / 2e-4
        pull = (Z / Z.std(axis=0)).T @ scores / 70 / path.lams[at]
        assert_allclose(pull[w != 0], np.sign(w[w != 0]), atol=1e-4)
        assert np.abs(pull).max() < 1 + 1e-4


@pytest.mark.parametrize("name", MODELS)
def test_a_weight_of_two_is_the_row_twice(name):
    data = DATA.assign(times=np.resize([1, 2, 0, 1, 3], len(DATA)))
    repeated = data.loc[data.index.repeat(data["times"])]
    ours, theirs = model(name, data, weights="times").map(0.02), model(name, repeated).map(0.02)
    assert_allclose(ours.coef, theirs.coef, atol=1e-7)
    assert_allclose(ours.predict(DATA), theirs.predict(DATA), rtol=1e-6)


def test_trials_have_four_spellings():
    data = DATA.assign(share=DATA["k"] / DATA["n"])
    each = data.loc[data.index.repeat(data["n"])]
    each = each.assign(y=each.groupby(level=0).cumcount() < each["k"])
    expected = br.Model(f"y ~ {RIGHT}", each, family="binomial").map(0.02).coef
    for left, given in (
        ("k", {"trials": data["n"]}),
        ("cbind(k, n - k)", {}),
        ("share", {"weights": "n"}),
    ):
        mode = br.Model(f"{left} ~ {RIGHT}", data, family="binomial", **given).map(0.02)
        assert_allclose(mode.coef, expected, atol=1e-8)


@pytest.mark.parametrize(("family", "lam"), [("multinomial", 0.03), ("ordinal", 0.03)])
def test_two_classes_are_a_logistic_regression(family, lam):
    binary = br.Model(f"event ~ {RIGHT}", DATA, family="binomial").map(lam)
    mode = br.Model(f"event ~ {RIGHT}", DATA, family=family).map(lam)
    assert_allclose(pd.DataFrame(mode.coef).iloc[:, -1], binary.coef, atol=1e-8)
    assert_allclose(mode.predict(DATA)["True"], binary.predict(DATA), atol=1e-8)


def test_an_order_comes_from_numbers_from_categories_or_from_the_formula():
    data = DATA.assign(rank=DATA["grade"].cat.codes ** 2 * 5.0, text=DATA["grade"].astype(str))
    expected = model("ordinal", data).map(0.02)
    assert list(expected.cutpoints.index) == [
        "(cut poor|fair)",
        "(cut fair|good)",
        "(cut good|best)",
    ]
    for left in "rank", "C(rank)", "C(text, levels=['poor', 'unseen', 'fair', 'good', 'best'])":
        mode = br.Model(f"{left} ~ {RIGHT} - 1", data, family="ordinal").map(0.02)
        assert_allclose(mode.predict(data), expected.predict(data), atol=1e-9)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_an_amount_moves_only_the_intercept(unit):
    one, other = (model("gamma", DATA.assign(amount=DATA["amount"] * c)) for c in (1, unit))
    assert_allclose(other.map(0.05).coef, one.map(0.05).coef, atol=1e-6)
    assert_allclose(other.map(0.05).intercept - one.map(0.05).intercept, np.log(unit), atol=1e-6)


def test_survival_is_that_of_efrons_baseline_however_far_the_columns_are_from_zero():
    far = DATA.assign(x0=DATA["x0"] + 1e4)
    mode, times = model("cox", far).map(0.01), [0, 1, 2.5, 12]
    hazards = np.exp((X - X.mean(axis=0)) @ mode.coef.to_numpy())
    steps = [(site, time, 1 / each.sum()) for site, time, each in efron_steps(DATA, hazards)]
    cumulative = [
        [sum(step for own, time, step in steps if own == site and time <= t) for t in times]
        for site in DATA["site"]
    ]
    assert_allclose(mode.predict(far), hazards, rtol=1e-9)
    assert_allclose(mode.predict(far, times=times), np.exp(-hazards[:, None] * cumulative), 1e-8)


@pytest.mark.parametrize("rows", [3000, 60_000])
def test_a_thinned_baseline_stays_close_to_the_whole_one(rows, monkeypatch):
    rng = np.random.default_rng(0)
    time = rng.exponential(np.exp(-(x := rng.normal(size=rows))))
    end = np.sort(time)[2999]
    y, times = np.column_stack([time.clip(0, end), time <= end]), np.linspace(0, end, 500)
    thinned = br.Model.from_arrays(x, y, family="cox").map(0).predict([[0.0]], times=times)
    monkeypatch.setattr("bayesreg.families.cox.MOST_TIMES", 3000)
    whole = br.Model.from_arrays(x, y, family="cox").map(0).predict([[0.0]], times=times)
    assert 0 < np.abs(thinned - whole).max(axis=None) < 2e-3 * (1 - whole.min(axis=None))


def test_a_small_risk_set_keeps_its_digits_beside_large_hazards():
    hazards = np.exp(-45.0 * (DATA["site"] == "east") - np.linspace(0, 3, len(DATA))).to_numpy()
    follow_up, site = DATA[["start", "stop"]].to_numpy(), 1 * (DATA["site"] == "west").to_numpy()
    risk = RiskSets.of(follow_up, DATA["event"].to_numpy(float), site, np.ones(len(DATA)))
    sums = [each.sum() for *_, each in efron_steps(DATA, hazards)]
    assert_allclose(risk.sums(hazards), sums, rtol=1e-12)
    with jax.enable_x64(True):
        assert_allclose(risk.sums(jax.numpy.array(hazards), jax.numpy), sums, rtol=1e-8)


@pytest.mark.parametrize("seed", range(12))
def test_a_monotone_partial_likelihood_is_refused_and_no_other(seed):
    data = table(9, seed).assign(site="east")
    Z, pairs = data[TERMS[:3]].to_numpy(), []
    for row in np.flatnonzero(data["event"]):
        time = data["stop"][row]
        pairs += list(Z[row] - Z[(data["start"] < time) & (time <= data["stop"])])
    best = optimize.linprog(
        -np.sum(pairs, 0), -np.array(pairs), np.zeros(len(pairs)), bounds=(-1, 1)
    )
    flat = br.Model("Surv(start, stop, event) ~ x0 + x1 + x2", data, family="cox")
    if best.fun < -1e-6:
        with pytest.raises(br.InputError, match="perfectly ordered by"):
            flat.map(0)
    else:
        assert flat.map(0).kkt < 1e-6


@pytest.mark.parametrize("name", MODELS)
def test_cross_validation_scores_each_fold_by_its_deviance(name):
    folds, errors = np.arange(len(DATA)) % 3, []
    options = {"dispersion": 0.4} if name == "gamma" else {}
    for k in range(3):
        train, test = DATA[folds != k], DATA[folds == k]
        mode = model(name, train, **options).map(0.03)
        eta = X @ mode.coef.to_numpy() + np.asarray(mode.intercept)
        if name == "cox":
            gain = log_likelihood(name, DATA, eta) - log_likelihood(name, train, eta[folds != k])
        else:
            gain = log_likelihood(
                name, test, eta[folds == k], options.get("dispersion", mode.cutpoints)
            )
        if name in ("trials", "gamma"):
            perfect = special.logit(test["k"] / test["n"]), np.log(test["amount"])
            gain = gain - log_likelihood(name, test, perfect[name == "gamma"], 0.4)
        errors.append(-2 * np.sum(gain))
    found = br.cross_validate(model(name, DATA, **options), [0.03], folds=folds)
    n = DATA["n"].sum() if name == "trials" else len(DATA)
    assert_allclose(found.table["error"], sum(errors) / n, rtol=1e-6)


@pytest.mark.parametrize("family", ["multinomial", "ordinal", "cox"])
def test_random_folds_leave_a_rare_outcome_in_every_training_set(family):
    rare = np.where(np.arange(40) < 2, 2, np.arange(40) % 2)
    y = np.column_stack([np.arange(40) + 1.0, rare == 2]) if family == "cox" else rare
    rarely = br.Model.from_arrays(X[:40], y, family=family)
    for seed in range(8):
        assert np.isfinite(
            br.cross_validate(rarely, [0.1], folds=2, seed=seed).table["error"]
        ).all()


@pytest.mark.parametrize("name", ["multinomial", "ordinal"])
def test_a_mode_predicts_a_probability_for_each_class(name):
    mode = model(name, DATA).map(0.03)
    eta = X @ mode.coef.to_numpy() + np.asarray(mode.intercept)
    assert_allclose(mode.predict(DATA), probabilities(name, eta, mode.cutpoints), atol=1e-12)


def test_two_classes_have_the_smooth_of_a_logistic_regression():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.uniform(-1.5, 1.5, 300)})
    data["y"] = rng.random(300) < special.expit(1.5 * np.sin(2.5 * data["x"]))
    binary, classes = (
        br.Model("y ~ s(x)", data, family=x).map(0) for x in ("binomial", "multinomial")
    )
    assert_allclose(classes.hyperparameters, binary.hyperparameters, rtol=1e-3)
    assert_allclose(classes.predict(data)["True"], binary.predict(data), atol=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_a_straight_logistic_effect_is_not_said_to_need_more_knots(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=300)
    data = pd.DataFrame({"x": x, "y": rng.random(300) < special.expit(1.5 * x)})
    assert br.Model("y ~ s(x)", data, family="binomial").map(0).hyperparameters.iloc[0] < 5


def test_a_row_of_no_trials_is_as_if_absent():
    data = DATA.assign(k=DATA["k"] * (DATA.index >= 10), n=DATA["n"] * (DATA.index >= 10))
    folds = np.arange(len(data)) // 10
    ours = br.cross_validate(model("trials", data), [0.02], folds=folds)
    theirs = br.cross_validate(model("trials", data[10:]), [0.02], folds=folds[10:])
    assert_allclose(ours.table, theirs.table)
