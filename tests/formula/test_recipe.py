"""New rows, and recipes that have been saved."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import Recipe, from_arrays, from_formula


def apply(recipe, new, size=7, **options):
    X, offset, _, complete = zip(*recipe.rows(new, **options).chunks(size), strict=True)
    X = np.vstack([part.toarray() if sparse.issparse(part) else part for part in X])
    return X, None if offset[0] is None else np.concatenate(offset), np.concatenate(complete)


def test_new_rows_match_by_name_from_any_source(data, tmp_path):
    design = from_formula("y ~ scale(x) + g * k", data, factors="k")
    chosen = (data.g == "b").to_numpy()
    new = data[chosen].iloc[:, ::-1].assign(y="ignored", k=lambda d: d.k.astype(float))
    new.to_csv(tmp_path / "new.csv", sep=";", decimal=",")
    for source in (new, pl.from_pandas(new), tmp_path / "new.csv", new.to_dict("list")):
        assert_allclose(apply(design.recipe, source)[0], design.X[chosen])
    assert design.recipe.rows(tmp_path / "new.csv").index.equals(new.index)
    for one_row in (data.iloc[3], data.iloc[3].to_dict()):
        assert_allclose(apply(design.recipe, one_row)[0], design.X[3:4])
    assert list(design.recipe.rows(data[:0]).chunks(5)) == []


def test_levels_match_whether_they_arrive_as_text_or_numbers():
    frame = pd.DataFrame({"y": range(6), "g": ["01", "2", "2b"] * 2, "k": [1, 2] * 3})
    recipe = from_formula("y ~ g + C(k) + I(g == '2')", frame, factors="g").recipe
    X = apply(recipe, {"g": [1, 2], "k": ["2", "1.0"]})[0]
    assert_array_equal(X, [[0, 0, 1, 0], [1, 0, 0, 1]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.drop(columns="x"), "no column 'x' in the new rows"),
        (lambda d: d.assign(g=d.g.where(d.index != 9, "d")), "'g' has 'd' in row 9"),
        (lambda d: d.assign(g=1.0), "'g' has '1' in rows"),
        (lambda d: d.assign(x="high"), "'x' should hold numbers, but has 'high'"),
        (lambda d: d.assign(x=3.0), "3 is outside the spline's range"),
        (lambda d: d[["x"]].to_numpy(), "must be a frame"),
    ],
)
def test_refusals(change, message, data):
    with pytest.raises(InputError, match=message):
        apply(from_formula("y ~ bs(x) + g", data).recipe, change(data))


def test_incomplete_rows_are_flagged_with_one_warning(data):
    design = from_formula("y ~ log(x) + I(z > 0) + g", data, offset="k")
    new = data.astype({"k": float})
    for row, column, value in [(1, "z", np.nan), (8, "g", None), (9, "g", "?"), (20, "x", 0.0)]:
        new.loc[row, column] = value
    new.loc[59, "k"] = np.inf
    with pytest.warns(DataWarning, match="5 of 60 new rows.*rows 1, 8, 9, 20 and 59") as caught:
        X, offset, complete = apply(design.recipe, new)
    assert len(caught) == 1
    assert_array_equal(np.flatnonzero(~complete), [1, 8, 9, 20, 59])
    assert_allclose(X[complete], design.X[complete])
    assert np.isfinite(X).all() and np.isfinite(offset).all()


@pytest.mark.parametrize("form", [np.array, sparse.csc_array, pd.DataFrame])
def test_arrays_of_new_rows_are_left_as_they_were(form):
    recipe = from_arrays(np.eye(3), np.ones(3)).recipe
    new = form(np.array([[1.0, 2, 3], [4, np.nan, 6]]))
    with pytest.warns(DataWarning, match="1 of 2"):
        X, _, complete = apply(recipe, new)
    assert X[0].tolist() == [1, 2, 3] and complete.tolist() == [True, False]
    assert np.isnan(new.data if sparse.issparse(new) else np.asarray(new)).sum() == 1
    with pytest.raises(InputError, match="needs 3 columns"):
        recipe.rows(form(np.ones((2, 2))))


def test_an_array_of_new_rows_has_the_columns_of_the_fitted_one(data):
    X = data[["k", "z", "x"]].to_numpy()
    design = from_arrays(X, data.y, factors=[0], exclude=[1])
    assert_array_equal(apply(Recipe.from_json(design.recipe.to_json()), X)[0], design.X)


def test_offsets_and_exposures_of_new_rows(data):
    def offset_of(fit, new, **given):
        recipe = Recipe.from_json(from_formula("y ~ k", data, **fit).recipe.to_json())
        return apply(recipe, new, **given)[1]

    bare, log = data[["k"]], np.log(data.x)
    assert_allclose(offset_of({"offset": "z", "exposure": "x"}, data), data.z + log)
    assert_allclose(offset_of({"exposure": "x"}, data, exposure=2 * data.x), log + np.log(2))
    assert_allclose(offset_of({"exposure": data.x}, bare, exposure=1), 0)
    assert_allclose(offset_of({"exposure": data.x}, bare, offset=log), log)
    for fit, new, given, message in [
        ({"offset": data.z}, data, {}, "with offset="),
        ({"exposure": data.x}, data, {}, "with exposure="),
        ({"exposure": "x"}, bare, {}, "Add the column 'x'"),
        ({"exposure": "x"}, data, {"offset": log}, "without an offset"),
        ({}, data, {"offset": log}, "without an offset"),
    ]:
        with pytest.raises(InputError, match=message):
            offset_of(fit, new, **given)


def test_natural_splines_go_on_in_a_straight_line(data):
    X = apply(from_formula("y ~ cr(x, df=4)", data).recipe, {"x": [data.x.max() - 1e-4, 3, 4, 5]})[
        0
    ]
    assert_allclose(X[3] - X[2], X[2] - X[1])
    assert_allclose((X[1] - X[0]) / (3 - data.x.max() + 1e-4), X[2] - X[1], rtol=1e-6)


def test_other_python_fits_and_predicts_but_is_not_saved(data):
    design = from_formula("y ~ x.clip(1.2, 1.8) + g.str.upper()", data)
    assert_array_equal(apply(design.recipe, data)[0], design.X)
    with pytest.raises(InputError, match=r"cannot be saved: x.clip\(1.2, 1.8\)"):
        design.recipe.to_json()


@pytest.mark.parametrize(
    "term",
    [
        *("I(x - x.mean())", "I(k > k.median())", "I(k - k.min())", "scale(x.rank())"),
        *("np.cumsum(x)", "np.maximum.accumulate(k)", "I(k.isin(k * 2))", "I(x.values[::-1])"),
        *("I(g.astype('category').cat.codes)", "I(x * np.ones(60))", "x.clip(0, z.max())"),
    ],
)
def test_an_expression_that_may_see_other_rows_is_not_repeated_on_new_ones(term, data):
    """Every stretch of these rows has the same median and minimum of k, so trials would pass."""
    recipe = from_formula(f"y ~ {term}", data.assign(k=[1, 2, 3, 2, 1] * 12)).recipe
    with pytest.raises(InputError, match="depends on other rows"):
        recipe.rows(data)


@pytest.mark.parametrize(
    "term",
    [
        *("np.hypot(x, z)", "I(g.isin(['a', 'b']))", "I(g.map({'a': 1, 'b': 2, 'c': 4}))"),
        *("I(h.str[1])", "np.digitize(x, [1.3, 1.6])", "I(x.where(z > 0, k).round(1))"),
        *("np.c_[x, z]", "bs(x, knots=np.quantile(x, [0.5]))[:, :2]", "x.apply(np.log)"),
    ],
)
def test_python_that_works_row_by_row_gives_each_row_its_fitted_values(term, data):
    design = from_formula(f"y ~ {term}", data)
    assert_allclose(apply(design.recipe, data[:9], size=1)[0], design.X[:9])


@pytest.mark.parametrize(
    "code",
    [
        *("open(PATH, 'w')", "x.tofile(PATH)", "np.save(PATH, x)", "log(x, x)", "[x][0]"),
        *("poly(x, open(PATH, 'w'))", "log(x, out=open(PATH, 'w'))", "(lambda: x)()", "x.T"),
        *("Q(open(PATH, 'w'))", "np.log.__call__(x)", "f'{x}'", "(x := 1)", "import os"),
    ],
)
@pytest.mark.parametrize("version", [1, 2])
def test_code_in_a_saved_recipe_is_refused_and_never_run(code, version, tmp_path):
    text = VERSION_1 if version == 1 else Recipe.from_json(VERSION_1).to_json()
    code = json.dumps(code.replace("PATH", repr(str(tmp_path / "ran"))))
    with pytest.raises(InputError, match=r"was not run|not a valid expression"):
        Recipe.from_json(text.replace('"scale(log(`a b`))"', code))
    assert not list(tmp_path.iterdir())


VERSION_1 = """{"version": 1, "formula": "y ~ x + scale(log(`a b`)):g", "responses": ["y"],
"labels": null, "intercept": true, "offset": false, "exposure": "t",
"array_columns": null, "parts": [{"columns": ["x"]}, {"group": "s:g", "variables": [
{"name": "s", "expression": "scale(log(`a b`))", "columns": ["a b"], "suffixes": null,
 "text_columns": [], "learned": [{"kind": "affine", "center": 1.0, "scale": 2.0}]},
{"name": "g", "column": "g", "suffixes": ["T.v"], "levels": ["u", "v"], "baseline": "u",
 "contrasts": null}]}]}"""


def test_version_1_stays_readable():
    recipe = Recipe.from_json(VERSION_1)
    X, offset, _ = apply(recipe, {"x": 7, "a b": np.exp(5), "g": "v", "t": np.e})
    assert recipe.terms == ("x", "s:g[T.v]")
    assert_allclose([*X[0], *offset], [7, 2, 1])
    assert Recipe.from_json(recipe.to_json()) == recipe


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (VERSION_1[:200], "damaged"),
        ("[]", "damaged"),
        (VERSION_1.replace('["x"]', "[1]"), "damaged"),
        (VERSION_1.replace('"intercept"', '"trusted"'), "damaged"),
        (VERSION_1.replace('["T.v"]', "[]"), "damaged"),
        (VERSION_1.replace("affine", "eval"), "damaged"),
        (VERSION_1.replace('"version": 1', '"version": 3'), "Upgrade"),
    ],
)
def test_damaged_or_newer_recipes(text, message):
    with pytest.raises(InputError, match=message):
        Recipe.from_json(text)
