"""Measures on test rows, against scikit-learn and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from sklearn import metrics

import bayesreg as br
from tests.families.cases import MODELS, TERMS, model, table

pytestmark = pytest.mark.filterwarnings("ignore::bayesreg.errors.ConvergenceWarning")
SHORT = {"draws": 30, "warmup": 30, "thin": 1, "chains": 2, "seed": 0}
TRAIN, TEST = (
    rows.assign(fate=np.where(rows["k"] > 8, "lived", "died"), w=1 + np.arange(len(rows)) % 3)
    for rows in (table(150), table(90, seed=5))
)


def estimates(*arguments, **options):
    return br.performance(*arguments, **options).table["estimate"]


def predicted(fit, rows):
    found = fit.predict(rows)
    if isinstance(fit, br.Mode):
        return found
    return found.xs("mean", axis=1, level=1) if found.columns.nlevels > 1 else found["mean"]


def test_a_posterior_a_loaded_one_a_pooled_one_and_a_mode_are_scored_alike(tmp_path):
    options = {"family": "binomial", "reference": {"fate": "lived"}}
    models = [
        br.Model("fate ~ x0 + s(x1)", TRAIN.assign(x1=TRAIN["x1"] * x), **options) for x in (1, 1.1)
    ]
    (posterior := models[0].sample(**SHORT)).save(tmp_path / "fit.nc")
    TEST.to_csv(tmp_path / "test.csv", index=False)
    died = TEST["fate"] == "died"
    for fit in (
        posterior,
        br.load(tmp_path / "fit.nc"),
        br.pool(models, **SHORT),
        models[0].map(0.01),
    ):
        p = predicted(fit, TEST)
        slope = sm.Logit(died, sm.add_constant(np.log(p / (1 - p)))).fit(disp=0).params.iloc[1]
        expected = [metrics.roc_auc_score(died, p), np.mean((died - p) ** 2), slope]
        for data in TEST, tmp_path / "test.csv":
            assert_allclose(estimates(fit, data), [*expected, np.mean(died == (p > 0.5))], 1e-6)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial", "gamma"])
def test_the_deviance_explained_is_against_an_intercept_and_the_exposure(family):
    y = "amount" if family == "gamma" else "k"
    options = {"family": family, "exposure": "n", "weights": "w", "weight_type": "frequency"}
    options |= {"dispersion": 0.4} if family == "negative_binomial" else {}
    fitted = br.Model(f"{y} ~ x0 + x1", TRAIN, **options)
    theirs = {
        "poisson": sm.families.Poisson(),
        "negative_binomial": sm.families.NegativeBinomial(alpha=0.4),
        "gamma": sm.families.Gamma(sm.families.links.Log()),
    }[family]
    null = sm.GLM(TEST[y], np.ones(90), theirs, exposure=TEST["n"], freq_weights=TEST["w"])
    for fit in fitted.map(0.01), fitted.sample(**SHORT):
        own = theirs.deviance(TEST[y], predicted(fit, TEST), freq_weights=TEST["w"])
        expected = 1 - own / null.fit(tol=1e-12).deviance
        assert_allclose(estimates(fit, TEST)["deviance_explained"], expected, 1e-6)


def test_cross_validation_pools_the_deviance_explained():
    fitted, folds = br.Model("k ~ x0 + x1", TRAIN, family="poisson"), np.arange(150) % 3
    found = br.cross_validate(fitted, [0.1], folds=folds, measure="deviance_explained")
    p = pd.concat(
        br.Model("k ~ x0 + x1", TRAIN[folds != k], family="poisson")
        .map(0.1)
        .predict(TRAIN[folds == k])
        for k in range(3)
    ).sort_index()
    assert_allclose(found.table["error"], metrics.d2_tweedie_score(TRAIN["k"], p, power=1))
    assert "error" not in repr(found).replace("standard error", "")


def test_a_term_is_counted_once_for_all_its_classes():
    found = br.cross_validate(model("multinomial", TRAIN), [0.02], folds=3, seed=0)
    coef = model("multinomial", TRAIN).map(0.02).coef != 0
    assert found.table[["nonzero", "terms"]].iloc[0].tolist() == [
        coef.sum().sum(),
        coef.any(axis=1).sum(),
    ]


@pytest.mark.parametrize("name", ["multinomial", "ordinal"])
def test_classes_keep_their_places_when_the_test_rows_lack_one(name):
    mode, y = model(name, TRAIN).map(0.01), MODELS[name][0].split()[0]
    rows = TEST[~TEST[y].isin(["a", "fair"])].astype({y: str})
    p = mode.predict(rows)
    found = estimates(mode, rows)
    assert_allclose(found["accuracy"], np.mean(p.idxmax(axis=1) == rows[y]))
    assert_allclose(
        found["brier"],
        ((p - (rows[[y]].to_numpy() == p.columns.to_numpy())) ** 2).sum(axis=1).mean(),
    )
    with pytest.raises(br.InputError, match="'other'"):
        br.performance(mode, rows.assign(**{y: "other"}))


def test_survival_is_ranked_within_strata_that_may_be_new():
    mode = model("cox", TRAIN).map(0.01)
    risk, (start, stop, event, site) = (
        mode.predict(TEST).to_numpy(),
        TEST[["start", "stop", "event", "site"]].T.to_numpy(),
    )
    later = (stop > stop[:, None]) | ((stop == stop[:, None]) & ~event.astype(bool))
    pairs = event.astype(bool)[:, None] & later & (start < stop[:, None]) & (site == site[:, None])
    expected = np.mean((risk[:, None] > risk)[pairs])
    assert_allclose(estimates(mode, TEST.assign(site=TEST["site"] + "ern")), expected)


def test_each_trial_counts_however_they_are_given():
    counted = br.Model("cbind(k, n - k) ~ x0", TRAIN, family="binomial").map(0.01)
    named = br.Model("k ~ x0", TRAIN, family="binomial", trials="n").map(0.01)
    p, weights = np.tile(named.predict(TEST), 2), np.append(TEST["k"], TEST["n"] - TEST["k"])
    expected = metrics.roc_auc_score(np.repeat([1, 0], 90), p, sample_weight=weights)
    for fit in counted, named:
        assert_allclose(estimates(fit, TEST)["auc"], expected)


def test_arrays_transforms_and_incomplete_rows():
    X, new = TRAIN[TERMS].to_numpy(), TEST[TERMS].to_numpy()
    mode, y = br.Model.from_arrays(X, np.log(TRAIN["amount"])).map(0.01), np.log(TEST["amount"])
    expected = metrics.r2_score(y[2:], mode.predict(new[2:]))
    assert_allclose(estimates(mode, (new[2:], y[2:]))["r2"], expected)
    with pytest.raises(br.InputError, match=r"\(X, y\)"):
        br.performance(mode, new)
    mode = br.Model(f"scale(log(amount)) ~ {' + '.join(TERMS)}", TRAIN).map(
        0.01 / np.log(TRAIN["amount"]).std()
    )
    gapped = TEST.assign(
        x0=TEST["x0"].mask(TEST.index == 0), amount=TEST["amount"].mask(TEST.index == 1)
    )
    with pytest.warns(br.DataWarning) as caught:
        assert_allclose(estimates(mode, gapped)["r2"], expected, 1e-5)
    assert ["'x0'" in str(caught[0].message), "'amount'" in str(caught[1].message)] == [True, True]
    with pytest.raises(br.InputError, match="no column 'amount'"):
        br.performance(mode, TEST[TERMS])
