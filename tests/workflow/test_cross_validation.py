import numpy as np
import pytest
import scipy.sparse
import statsmodels.api as sm
from scipy.stats import t
from sklearn.linear_model import Lasso
from sklearn.model_selection import KFold, TimeSeriesSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import bayesreg as br
from tests.workflow.cases import LAMS, arrays, frame


def by_scikit_learn(X, y, splitter):
    """Lambdas by folds."""
    fits = (make_pipeline(StandardScaler(), Lasso(lam, tol=1e-13, max_iter=10**5)) for lam in LAMS)
    scoring = "neg_mean_squared_error"
    return -np.array([cross_val_score(fit, X, y, cv=splitter, scoring=scoring) for fit in fits])


@pytest.mark.parametrize(
    ("splitter", "responses"), [(KFold(4), 1), (TimeSeriesSplit(3), 1), (KFold(3), 2)]
)
def test_each_fold_is_standardised_without_the_outlier_that_it_holds_out(splitter, responses):
    X, y = arrays()
    X[-1, 0] = 1e4
    y = y if responses == 1 else np.column_stack([y, X[:, 2] + y[::-1]])
    found = br.cross_validate(br.Model.from_arrays(X, y), LAMS, folds=splitter)
    expected = by_scikit_learn(X, y, splitter)
    np.testing.assert_allclose(found.table["error"], expected.mean(axis=1), rtol=1e-7)
    se = expected.std(axis=1, ddof=1) / expected.shape[1] ** 0.5
    np.testing.assert_allclose(found.table["se"], se, rtol=1e-7)


def test_the_two_choices_follow_their_rules_in_any_order_of_the_grid():
    X, y = arrays(p=12)
    errors = by_scikit_learn(X, y, KFold(5))
    mean, best = errors.mean(axis=1), errors.mean(axis=1).argmin()
    lam_1se = LAMS[mean <= mean[best] + errors[best].std(ddof=1) / 5**0.5].max()
    assert lam_1se > LAMS[best]
    for lams in (LAMS, LAMS[::-1], LAMS[[2, 0, 5, 1, 4, 3]]):
        found = br.cross_validate(br.Model.from_arrays(X, y), lams, folds=KFold(5))
        assert (found.lam_min, found.lam_1se) == (LAMS[best], lam_1se)
        np.testing.assert_array_equal(found.lams, lams)


@pytest.mark.parametrize(
    ("family", "theirs", "options"),
    [
        ("binomial", sm.families.Binomial(), {}),
        ("poisson", sm.families.Poisson(), {}),
        ("negative_binomial", sm.families.NegativeBinomial(alpha=0.25), {"dispersion": 0.25}),
    ],
)
def test_deviance_matches_statsmodels_with_weights_and_an_offset(family, theirs, options):
    X, y = arrays(n=90, family=family)
    rows = np.arange(90)
    weights, offset, labels, A = 1 + rows % 4, np.sin(rows) / 2, rows % 3, sm.add_constant(X)
    model = br.Model.from_arrays(X, y, family=family, weights=weights, offset=offset, **options)
    total = 0
    for test in (labels == k for k in range(3)):
        fit = sm.GLM(y[~test], A[~test], theirs, offset[~test], freq_weights=weights[~test])
        mean = fit.fit(tol=1e-13).predict(A[test], offset=offset[test])
        total += theirs.deviance(y[test], mean, freq_weights=weights[test])
    found = br.cross_validate(model, [0.0], folds=labels)
    assert found.table["error"].item() == pytest.approx(total / weights.sum(), rel=1e-6)


def test_student_t_deviance_is_twice_the_log_density_lost():
    X, y = arrays(family="student_t")
    options, test = {"family": "student_t", "sigma": 0.7, "df": 4}, np.arange(60) < 30
    lost = []
    for own in (test, ~test):
        mode = br.Model.from_arrays(X[~own], y[~own], **options).map(0.1)
        lost.append(t.logpdf(0, 4) - t.logpdf((y[own] - mode.predict(X[own])) / 0.7, 4))
    found = br.cross_validate(br.Model.from_arrays(X, y, **options), [0.1], folds=test)
    assert found.table["error"].item() == pytest.approx(2 * np.mean(lost))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_weight_is_that_many_rows_even_in_random_folds(family):
    X, y = arrays(family=family)
    weights = np.arange(60) % 3
    weighted = br.Model.from_arrays(X, y, family=family, weights=weights)
    repeated = br.Model.from_arrays(X.repeat(weights, 0), y.repeat(weights), family=family)
    tables = (br.cross_validate(m, LAMS, folds=4, seed=0).table for m in (weighted, repeated))
    np.testing.assert_allclose(*tables, rtol=1e-7, atol=1e-12)


def test_a_triangle_for_each_fold_gives_what_the_rows_give():
    X, y = arrays(n=900, p=3)
    X[:, 1] += 1e6
    X[:, 2] = np.arange(900) < 100  # constant in the first fold's training rows
    rows = np.arange(900)
    y = np.column_stack([y, y[::-1]])
    model = br.Model.from_arrays(
        X, y, weights=0.5 + rows % 3, weight_type="frequency", offset=np.cos(rows)
    )
    by_triangles = br.cross_validate(model, LAMS, folds=rows // 300)
    by_rows = br.cross_validate(model, LAMS, folds=KFold(3))
    np.testing.assert_allclose(by_triangles.table, by_rows.table, rtol=1e-7)


def test_a_table_in_partitions_is_cross_validated_without_its_rows():
    import dask.dataframe as dd

    data = frame(*arrays(n=4000))
    tall = br.Model("y ~ .", dd.from_pandas(data, npartitions=3))
    found, again = (br.cross_validate(tall, LAMS, folds=5, seed=0).table for _ in range(2))
    np.testing.assert_allclose(found, again, rtol=1e-10)
    # With 1,000 rows for each term, any folds give nearly the same curve.
    in_memory = br.cross_validate(br.Model("y ~ .", data), LAMS, folds=5, seed=0).table
    assert (abs(found["error"] - in_memory["error"]) < in_memory["se"]).all()
    with pytest.raises(br.InputError, match="give folds as a number"):
        br.cross_validate(tall, folds=KFold(3))
    with pytest.raises(br.InputError, match="kfold needs each row"):
        br.kfold(tall)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sparse_columns_give_the_same_curve_and_stay_sparse(family, monkeypatch):
    X, y = arrays(n=80, p=400, family=family)
    X[np.abs(X) < 1.3] = 0
    dense = br.cross_validate(br.Model.from_arrays(X, y, family=family), LAMS[:3], folds=3, seed=0)
    monkeypatch.setenv("BAYESREG_MEMORY_GB", str(X.nbytes / 2e9))
    model = br.Model.from_arrays(scipy.sparse.csr_array(X), y, family=family)
    sparse = br.cross_validate(model, LAMS[:3], folds=3, seed=0)
    np.testing.assert_allclose(sparse.table, dense.table, rtol=1e-5)


def test_a_fold_that_cannot_be_fitted_is_named():
    model = br.Model.from_arrays(arrays()[0], np.arange(60) == 0, family="binomial")
    with pytest.raises(br.InputError, match=r"training rows of fold 1: .*every response is 0"):
        br.cross_validate(model, LAMS, folds=np.arange(60) % 3)


def test_what_has_no_lambda_is_refused():
    for prior in (br.Uniform(), br.Horseshoe()):
        with pytest.raises(br.InputError, match="no path"):
            br.cross_validate(br.Model.from_arrays(*arrays(), prior=prior))
    with pytest.raises(br.InputError, match=r"takes a bayesreg\.Model"):
        br.cross_validate("y ~ .")


def test_the_result_shows_and_plots_both_choices(ax):
    found = br.cross_validate(br.Model.from_arrays(*arrays()), folds=3, seed=0)
    assert f"lam_1se = {found.lam_1se:.4g}" in repr(found)
    curve, *marks = found.plot(ax).lines
    np.testing.assert_array_equal(curve.get_ydata(), found.table["error"].sort_index())
    assert [mark.get_xdata()[0] for mark in marks] == [found.lam_min, found.lam_1se]


def test_total_variation_fills_in_a_held_out_point_from_its_neighbours():
    rows = np.arange(60)
    y = 100 + 5.0 * (rows >= 30) + 0.1 * np.random.default_rng(0).normal(size=60)
    model = br.Model.from_arrays(np.eye(60), y, intercept=False, prior=br.TotalVariation())
    found = br.cross_validate(model, folds=rows % 5, lams=[10.0, 0.01])
    # Only the two points at the step can be wrong, each by at most its height.
    assert found.lam_min == 0.01
    assert found.table["error"].min() < 2 * 5**2 / 60 + 0.05
