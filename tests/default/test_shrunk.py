"""The columns that the default prior shrinks, and the direction that it leaves for a named term."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import bayesreg as br
from bayesreg.proximal.columns import dense
from bayesreg.regression import default
from bayesreg.regression.construction import on_rows
from bayesreg.regression.rows import with_rows
from tests.monte_carlo import assert_mean, standard_error


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 90
    g, h = np.resize(list("abcd"), n), np.resize(list("uuvuvww"), n)
    x, year = rng.standard_normal(n), rng.uniform(2000, 2020, n)
    t = x + 2 * (g == "a") + 0.5 * rng.standard_normal(n)
    y = t + (g == "a") * (year - 2010) / 5 + rng.standard_normal(n)
    return pd.DataFrame({"g": g, "h": h, "x": x, "year": year, "t": t, "y": y})


def columns(model, key="."):
    sampled = default.applied(model._regression, with_rows(model._regression))
    return dense(sampled.X)[:, next(b for b in sampled.blocks if b.key == key).columns]


def assert_same_columns(a, b):
    """Up to their order and their signs, which a prior that treats them alike cannot see."""
    assert a.shape == b.shape
    assert_allclose(a @ a.T, b @ b.T, atol=1e-6)
    gaps = np.minimum(*(np.abs(a[:, :, None] + s * b[:, None]).max(axis=0) for s in (1, -1)))
    assert max(gaps.min(axis=0).max(), gaps.min(axis=1).max()) < 1e-6


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ (.)**2", "y ~ g * h * year + x * t * g"])
def test_they_are_the_same_under_any_origin_and_baseline(data, formula):
    moved = data.assign(year=data["year"] - 1990, x=5 - 3 * data["x"])
    other = br.Model(formula, moved, reference={"g": "c", "h": "w"})
    assert_same_columns(columns(br.Model(formula, data)), columns(other))


def test_a_factor_has_the_standardised_indicator_of_each_level(data):
    indicators = pd.get_dummies(data["g"], dtype=float)
    expected = (indicators - indicators.mean()) / indicators.std(ddof=0)
    assert_same_columns(columns(br.Model("y ~ .", data[["g", "y"]])), expected.to_numpy())


@pytest.mark.parametrize("formula", ["y ~ g * year + t + .", "y ~ g + ."])
def test_the_named_terms_and_their_directions_have_one_prior_under_any_coding(data, formula):
    other = br.Model(formula, data.assign(year=data["year"] - 2003), reference={"g": "c", "h": "v"})
    a, b = (columns(model, default.NAMED) for model in (br.Model(formula, data), other))
    assert_allclose(a @ a.T, b @ b.T, atol=1e-6)


def test_a_weight_of_two_is_the_row_twice(data):
    counts = np.resize([1, 2, 3], len(data))
    weighted = br.Model("y ~ t + (.)**2", data, weights=counts, weight_type="frequency")
    repeated = br.Model("y ~ t + (.)**2", data.loc[data.index.repeat(counts)])
    a, b = (default.applied(model._regression).basis.toarray() for model in (weighted, repeated))
    assert_allclose(a, b, atol=1e-8)


def test_the_further_direction_is_the_fit_of_the_confounders_to_the_term():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400, 30))
    signal = X[:, :3] @ [1.0, -0.5, 0.7]
    table = (
        pd.DataFrame(X).add_prefix("x").assign(t=signal + 0.3 * rng.standard_normal(400), y=X[:, 9])
    )
    for model in br.Model("y ~ t + .", table), br.Model("y ~ .", table, prior={"t": br.Uniform()}):
        assert np.corrcoef(columns(model, default.NAMED)[:, -1], signal)[0, 1] > 0.99


def test_a_term_that_the_controls_do_not_predict_has_no_such_direction():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.standard_normal((50, 300)), 2, axis=0)  # balanced between the arms
    table = pd.DataFrame(X).add_prefix("x").assign(t=np.arange(100) % 2, y=rng.standard_normal(100))
    assert columns(br.Model("y ~ t + .", table), default.NAMED).shape[1] == 1


def test_a_chance_fit_on_wide_data_does_not_widen_a_randomised_term():
    """The term leans on the rows' leading axes by as much as BIC alone would take for a signal."""
    rng = np.random.default_rng(0)
    X = stats.zscore(rng.standard_normal((100, 500)))
    U, singular, _ = np.linalg.svd(X, full_matrices=False)
    table = pd.DataFrame(X).add_prefix("x").assign(t=U @ singular, y=rng.standard_normal(100))
    named = columns(br.Model("y ~ t + .", table), default.NAMED)
    assert np.linalg.inv(np.atleast_2d(np.corrcoef(named.T)))[0, 0] < 3


def test_signed_terms_keep_coefficients_of_their_own(data):
    model = br.Model("y ~ t + (.)**2", data, signs={"x": 1, "g": -1, "t": 1})
    basis = default.applied(model._regression).basis.toarray()
    for j in (j for j, term in enumerate(model.terms, 1) if term in ("x", "t", "g[T.b]", "g[T.d]")):
        assert_array_equal(np.sign(basis[j]), np.arange(basis.shape[1]) == j)


def test_a_sparse_design_has_the_same_basis_as_a_dense_one(data, monkeypatch):
    expected = default.applied(br.Model("y ~ t + (.)**2", data)._regression)
    monkeypatch.setattr("bayesreg.formula.parts.SPARSE_FROM_TERMS", 2)
    monkeypatch.setattr("bayesreg.formula.parts.SPARSE_SHARE", 1)
    sampled = default.applied(br.Model("y ~ t + (.)**2", data)._regression)
    assert sparse.issparse(sampled.X.matrix)
    assert_allclose(sampled.basis.toarray(), expected.basis.toarray(), atol=1e-7)


@pytest.mark.parametrize("n", [3301, 3400, 3500])
def test_a_level_that_a_fold_lacks_adds_no_column_of_rounding_errors(n):
    table = pd.DataFrame({"g": np.arange(n) % 1101, "y": np.sin(np.arange(n))})
    whole = br.Model("y ~ .", table, factors=["g"])._regression
    fold = on_rows(whole, whole.design.take(table["g"].to_numpy() > 0), sampled=True)
    assert default.applied(fold).X.shape[1] == 1 + 1100


def test_plain_columns_are_sampled_under_the_double_pareto_itself(diabetes):
    named = br.Model("y ~ .", diabetes, prior=br.GeneralizedDoublePareto(alpha=None))
    X = diabetes.drop(columns="y")
    models = named, br.Model("y ~ .", diabetes), br.Model.from_arrays(X, diabetes["y"])
    first, *others = (m.sample(seed=0, draws=200).idata["posterior"]["w"] for m in models)
    for draws in others:
        assert_allclose(draws, first, rtol=1e-6)


@pytest.mark.long
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_the_two_engines_agree(data, family):
    table = data.assign(y=data["y"] > 0.5) if family == "binomial" else data
    model = br.Model("y ~ t + .", table, family=family)
    gibbs, nuts = (
        model.sample(seed=0, sampler=name).idata["posterior"] for name in ("gibbs", "nuts")
    )
    for values in (lambda d: d["w"], lambda d: np.log(d["alpha"]), lambda d: np.log(d["scale"])):
        other = values(nuts).values
        assert_mean(values(gibbs).values, other.mean(axis=(0, 1)), standard_error(other))
