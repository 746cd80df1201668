"""Formulas give formulaic's columns, without its silent traps."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import Recipe, formula_for, from_formula

FORMULAS = [
    *(".", ". - x", "1", "x - 1", "0 + g + h", "g * h", "g:h", "g:h - 1", "g / h", "x:g", "x:z"),
    *("x * g + C(k)", "(g + h + C(k))**3", "g:h:C(k)", "x:g + x:h", "0 + x:g:h + g"),
    *("log(`a b`) + I(x**2) + {x + 1}", "np.sqrt(x) + np.maximum(z, 0)", "I(x > 1.5)"),
    *("C(x > 1.5)", "I(g == 'a')", "Q('a b')", "scale(z) + center(x) + standardize(x)"),
    *("poly(x, 4)", "poly(x, 2, raw=True)", "poly(scale(log(x)), 2):h", "bs(x)", "bs(x, df=6):g"),
    *("bs(x, knots=[1.3, 1.6], degree=2)", "cr(x, df=4)", "cc(x, df=4)"),
    *("cr(x, df=4, constraints='center')", "C(g, contr.sum)", "C(g, Treatment('b'))"),
    *("C(g, contr.helmert) + C(k, contr.poly)", "C(g, contr.diff):h", "C(g, contr.SAS)"),
    "C(g, levels=['c', 'a', 'b'])",
    *("(x + z + g)**2 - x:z", "(x * g)**2:h", "x %in% g", "(g + h) / (x + z)", "z:x + x:z"),
    *("(x:g + h + z)**3", "0 + x - x + 1", "x + (z - (x - g))"),
    *("g * h + g:h:C(k)", "x:g + x:h + x:g:h", "0 + g:h + g:C(k) + h:C(k) + g:h:C(k)"),
]


@pytest.mark.parametrize("right", FORMULAS)
def test_columns_are_formulaics_in_the_fit_and_after_saving(right, data):
    expected = formulaic.model_matrix(f"y ~ {right}", data, context={}).rhs
    design = from_formula(f"y ~ {right}", data)
    assert design.recipe.intercept == ("Intercept" in expected)
    expected = expected.drop(columns="Intercept", errors="ignore")
    assert design.recipe.terms == tuple(expected.columns)
    assert_allclose(design.X, expected.to_numpy(float), atol=1e-10)

    loaded = Recipe.from_json(design.recipe.to_json())
    assert (loaded.terms, loaded.groups) == (design.recipe.terms, design.recipe.groups)
    ((X, _, _, complete),) = loaded.rows(data.iloc[7:9, ::-1]).chunks(10)
    assert_allclose(X, design.X[7:9], atol=1e-12)
    assert complete.all()


def test_groups_baselines_and_notes(data):
    design = from_formula("y ~ x + g + k + x:h", data, factors=["k"], reference={"g": "b", "k": 3})
    recipe = design.recipe
    assert recipe.terms == ("x", "g[T.a]", "g[T.c]", "k[T.1]", "k[T.2]", "x:h[T.on]")
    assert recipe.groups == ("x", "g", "g", "k", "k", "x:h")
    assert recipe.baselines == {"g": "b", "k": "3", "h": "off"}
    assert_array_equal(design.X[:, 3], data.k == 1)
    assert "Factor 'g': 3 levels, baseline 'b'." in design.notes
    assert pickle.loads(pickle.dumps(design)).recipe == recipe


def test_integer_codes_are_numbers_with_a_hint(data):
    design = from_formula("y ~ x + k", data)
    assert design.recipe.terms == ("x", "k")
    assert "few whole values: 'k'." in design.notes[-1]


def test_levels_sort_as_numbers_or_categories_and_unused_ones_go():
    order = pd.Categorical(["low", "high"] * 3, ["none", "low", "high"])
    frame = pd.DataFrame({"y": range(6), "k": [10.0, 9.0, 2.0] * 2, "c": order})
    assert from_formula("y ~ C(k) + c", frame).recipe.terms == (
        "C(k)[T.9]",
        "C(k)[T.10]",
        "c[T.high]",
    )


@pytest.mark.parametrize("left", ["scale(`y.1`)", "center(`y.1`)", "log(`y.1`)", "y.1"])
def test_a_transformed_response_leaves_the_dot(left, data):
    frame = data[["y", "x"]].rename(columns={"y": "y.1"})
    assert from_formula(f"{left} ~ .", frame).recipe.terms == ("x",)


@pytest.mark.parametrize(
    ("right", "spelt_out"),
    [
        ("C(k) + .", "C(k) + x + g"),
        (". + C(g, contr.sum)", "x + C(g, contr.sum) + k"),
        ("Q('x') + .", "Q('x') + g + k"),
        ("C(k) * .", "C(k) * (x + g)"),
        ("C(k) + (.)**2", "C(k) + (x + g + C(k))**2"),
        ("C(k) + (. - k)**2", "C(k) + x * g"),
        ("C(k) + x:k + .", "C(k) + x:k + x + g"),
        ("s(x, by=C(k), k=4) + .", "s(x, by=C(k), k=4) + g"),
        ("center(x) * k + .", "center(x) * k + g"),
        ("poly(x, 2) + .", "poly(x, 2) + g + k"),
        ("ns(x, 3) + (.)**2", "ns(x, 3) + (ns(x, 3) + g + k)**2"),
        ("center(x) + . * g", "center(x) + (center(x) + g + k) * g"),
        ("center(x):k + .", "center(x):k + x + g + k"),
        ("scale(log(x)) + .", "scale(log(x)) + x + g + k"),
        ("log(x) + .", "log(x) + x + g + k"),
        ("x:C(k) + .", "x:C(k) + x + g + k"),
    ],
)
def test_the_dot_brings_no_copy_of_a_column_that_is_a_term_already(right, spelt_out, data):
    frame = data[["y", "x", "g", "k"]]
    found, expected = (from_formula(f"y ~ {side}", frame) for side in (right, spelt_out))
    assert found.recipe.terms == expected.recipe.terms
    assert_array_equal(found.X, expected.X)


def test_the_dot_of_a_parameter_leaves_out_an_offset_however_it_is_given(data):
    frame, predictors = data[["y", "x", "z"]], {"sigma": "."}
    for formula, options in ("y ~ x + offset(z)", {}), ("y ~ x", {"offset": "z"}):
        design = from_formula(formula, frame, predictors=predictors, **options)
        assert design.recipe.terms == ("x", "sigma~x")


def test_responses(data):
    several = from_formula("log(y) + z ~ .", data[["y", "z", "x"]])
    assert_array_equal(several.y, np.column_stack([np.log(data.y), data.z]))
    assert (several.recipe.responses, several.recipe.labels) == (("log(y)", "z"), None)
    for formula, options, labels, ones in [
        ("h ~ x", {}, ("off", "on"), data.h == "on"),
        ("I(z > 0) ~ x", {}, ("False", "True"), data.z > 0),
        ("two ~ x", {"factors": "two"}, ("1", "2"), data.k > 1),
    ]:
        design = from_formula(formula, data.assign(two=data.k.clip(1, 2)), **options)
        assert design.recipe.labels == (labels,)
        assert_array_equal(design.y, ones)


@pytest.mark.parametrize("dtype", ["string", "object", "category", "string[pyarrow]"])
def test_every_kind_of_text_is_a_factor(dtype, data):
    design = from_formula("y ~ g", data.astype({"g": dtype}))
    assert_array_equal(design.X, np.column_stack([data.g == "b", data.g == "c"]))


def test_polars_gives_the_same_and_its_nan_is_missing(data):
    frame = pl.from_pandas(data).with_columns(pl.col("g").cast(pl.Categorical))
    assert_array_equal(from_formula("y ~ .", frame).X, from_formula("y ~ .", data).X)
    with pytest.raises(InputError, match="'x' in row 1"):
        from_formula("y ~ x", pl.DataFrame({"y": [1.0, 2.0], "x": [1.0, np.nan]}))


def test_awkward_names_are_plain_text_and_lose_no_column(data, tmp_path):
    code = f"a` + open('{tmp_path / 'ran'}', 'w').write('') + `b"
    names = ["sigma", "Intercept", "1", "0", "m/s", "$US$", "<b>", "=1+1", "체중", "C", code]
    clashes = ["g[T.b]", "log(x)", "(intercept)", "(sigma)", "x:g"]
    values = np.random.default_rng(1).normal(size=(60, len(names + clashes)))
    frame = data[["y", "x", "g"]].join(pd.DataFrame(values, columns=names + clashes))
    design = from_formula("y ~ . + log(x) + x:g", frame)
    terms = design.recipe.terms
    assert len(set(terms)) == len(terms) == 3 + len(values.T) + 3
    assert terms[3:-3] == (*names, *(f"`{name}`" for name in clashes))
    assert_array_equal(design.X[:, 3:-3], values)
    assert Recipe.from_json(design.recipe.to_json()).terms == terms
    assert_array_equal(from_formula(formula_for(code), frame).y, frame[code])
    assert_array_equal(from_formula("y ~ `1` + log(exp(`0`))", frame).X[:, 0], frame["1"])
    assert not (tmp_path / "ran").exists()


def test_columns_named_like_functions_or_each_other(data):
    frame = data.rename(columns={"x": "scale", "g": "C", "z": "a-b"})
    X = from_formula("y ~ scale(scale) + C(C) + center(`a b`) + center(`a-b`)", frame).X
    assert_allclose(X[:, 0], (data.x - data.x.mean()) / data.x.std())
    assert_allclose(X[:, 3:].mean(axis=0), 0, atol=1e-14)


@pytest.mark.parametrize("name", ["yield", "\N{MICRO SIGN}g"])
def test_names_that_python_would_misread(name, data):
    frame = data[["y", "x"]].rename(columns={"y": name})
    for written in (name, f"`{name}`"):
        design = from_formula(f"log({written}) ~ .", frame)
        assert design.recipe.terms == ("x",)
        assert_array_equal(design.y, np.log(data.y))
    assert from_formula(f"x ~ . + {name}", frame).recipe.terms == (name,)


def test_many_numbers_among_one_word_are_not_levels(data):
    data["dose"] = [f"{x:.3f}" for x in data.x[:20]] + ["below limit"] * 40
    with pytest.raises(InputError, match="'dose' should hold numbers, but has 'below limit'"):
        from_formula("y ~ .", data)


def test_integer_column_labels_and_dotted_names():
    frame = pd.DataFrame([[1.0, 2.0, 3.0], [4.0, 5.0, 7.0]], columns=[0, 1, "Sepal.Length"])
    assert from_formula(formula_for("0"), frame).recipe.terms == ("1", "Sepal.Length")
    assert_allclose(from_formula("`0` ~ log(Sepal.Length)", frame).X[:, 0], np.log([3, 7]))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_missing_values_raise_or_drop_with_everything_aligned(bad, data):
    data = data.set_axis(np.arange(60) // 2).assign(unused=np.nan, e=data.y.to_numpy())
    data.iloc[[4, 9], 1] = bad
    with pytest.raises(InputError, match="'x' in rows 2 and 4"):
        from_formula("y ~ scale(x)", data)
    weights = np.where(np.arange(60) == 20, np.nan, np.arange(60.0))
    options = {"weights": weights, "offset": "z", "exposure": "e", "missing": "drop"}
    options["weight_type"] = "frequency"
    with pytest.warns(DataWarning, match="Dropped 3 of 60 rows"):
        design = from_formula("y ~ scale(x)", data, **options)
    kept = np.setdiff1d(np.arange(60), [4, 9, 20])
    assert_array_equal(design.weights, kept)
    assert_array_equal(design.rows, kept // 2)
    assert_allclose(design.offset, (data.z + np.log(data.e)).iloc[kept])
    assert np.isfinite(design.X).all()


def test_named_columns_and_excluded_ones_leave_the_dot(data):
    design = from_formula("y ~ .", data, weights="k", exposure="x", exclude=["g", "h"])
    assert design.recipe.terms == ("z", "a b")


def test_weight_two_is_the_row_twice_in_learned_transforms(data):
    formula = "y ~ scale(z) + poly(x, 3) + bs(x, df=6) + cr(z, df=4, constraints='center')"
    weighted = from_formula(formula, data, weights="k")
    repeated = from_formula(formula, data.loc[data.index.repeat(data.k)])
    assert_allclose(np.repeat(weighted.X, data.k, axis=0), repeated.X, atol=1e-12)


def test_numbers_held_as_text_or_objects():
    frame = pd.DataFrame({"y": range(4), "x": ["1.5", "?", "2", " 3"], "o": [1, 2.5, None, 4]})
    with pytest.warns(DataWarning, match="Dropped 2"):
        design = from_formula("y ~ .", frame.astype({"o": object}), missing="drop")
    assert_array_equal(design.X, [[1.5, 1], [3, 4]])


def test_identifiers_are_refused_under_the_dot_unless_insisted_on(data):
    data["id"] = [f"p{i}" for i in range(60)]
    with pytest.raises(InputError, match=r"'id' has 60 different.*exclude=.*factors="):
        from_formula("y ~ .", data)
    assert from_formula("y ~ .", data, factors="id").recipe.groups.count("id") == 59


@pytest.mark.parametrize(("values", "rows"), [(100_000, 2), (20_000, 10), (300, 2)])
def test_an_id_with_several_rows_is_refused_under_the_dot(values, rows):
    frame = pd.DataFrame({"y": 1.0, "the id": [f"p{i}" for i in range(values)] * rows})
    with pytest.raises(InputError, match=r"'the id' has.*exclude=.*\(1 \| `the id`\)"):
        from_formula("y ~ .", frame)
    assert from_formula("y ~ . + (1 | `the id`)", frame).recipe.terms == ()


@pytest.mark.parametrize(("values", "rows"), [(12, 2), (200, 5), (2000, 30)])
def test_the_dot_takes_a_factor_with_enough_rows_for_its_levels(values, rows):
    frame = pd.DataFrame({"y": 1.0, "g": [f"g{i}" for i in range(values)] * rows})
    assert len(from_formula("y ~ .", frame).recipe.terms) == values - 1


def test_doubtful_factors_warn(data):
    with pytest.warns(DataWarning, match="one level gives no term: 'g'"):
        assert from_formula("y ~ x + g", data.assign(g="a")).recipe.terms == ("x",)
    with pytest.warns(DataWarning, match="only in case or spacing: 'Yes' and 'yes'"):
        from_formula("y ~ g", data.assign(g=["Yes", "yes", "no"] * 20))


def test_a_wide_frame_has_short_notes():
    values = np.random.default_rng(0).normal(size=(20, 5001))
    design = from_formula("v0 ~ . - v1", pd.DataFrame(values).add_prefix("v"))
    assert_array_equal(design.X, values[:, 2:])
    assert len(" ".join(design.notes)) < 300


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        (None, {}, "must be text"),
        ("x + z", {}, "needs a response"),
        (". ~ x", {}, "needs a response"),
        ("y ~ X", {}, "no column 'X'.*Did you mean 'x'"),
        ("y ~ . - zz", {}, "no column 'zz'"),
        ("y ~ a b", {}, "back-quotes"),
        ("y ~ log(x", {}, "cannot be read"),
        ("y ~ x + x^2", {}, r"I\(x\*\*2\)"),
        ("y ~ I(x^2)", {}, r"written \*\*"),
        ("y - z ~ x", {}, "inside I"),
        ("y ~ 2:x", {}, "inside I"),
        ("y ~ x | g", {}, r"\| only in a random-effect term"),
        ("y ~ x * offset(z)", {}, "cannot be in an interaction"),
        ("y ~ offset(g)", {}, "should hold numbers"),
        ("y ~ offset(poly(x, 2))", {}, "one number for each row"),
        ("y ~ offset(log(x))", {"exposure": "x"}, "count it twice"),
        ("offset(y) ~ x", {}, "needs a response"),
        ("y ~ (x + z)**1.5", {}, "whole number"),
        ("y ~ y + x", {}, "both sides"),
        ("y ~ log(z)", {"missing": "drop"}, r"not finite: 'log\(z\)' in rows"),
        ("log(z) ~ x", {}, "not finite"),
        ("y ~ log(g)", {}, "arithmetic on text"),
        ("y ~ I(g == 1)", {}, "compares text"),
        ("y ~ unknown(x)", {}, "unknown"),
        ("y ~ poly(k, 3)", {}, "distinct values, 3"),
        ("y ~ bs(x, df=2)", {}, "df must be at least 3"),
        ("y ~ C(g, levels=['a', 'b'])", {}, "has 'c' in rows"),
        ("y ~ .", {}, "'when' holds dates.*exclude="),
        ("y ~ g", {"reference": {"g": "d"}}, "'d' is not a level"),
        ("y ~ k", {"reference": {"k": 2}}, "not a factor.*factors="),
        ("y ~ x", {"factors": ["kk"]}, "no column 'kk'"),
        ("y ~ x", {"exclude": ["x"]}, "also to be excluded"),
        ("y ~ x", {"missing": "omit"}, "'raise' or 'drop'"),
        ("y ~ x", {"weights": "z"}, "negative"),
        ("y ~ x", {"weights": np.zeros(60)}, "Every weight is 0"),
        ("y ~ x", {"weights": np.ones(59)}, "59 rows"),
        ("y ~ x", {"weights": "g"}, "should hold numbers"),
        ("y ~ x", {"weights": pd.Series(1.0, range(59, -1, -1))}, "index of weights differs"),
        ("y ~ x", {"exposure": "z"}, "must be positive"),
    ],
)
def test_refusals_name_the_cause(formula, options, message, data):
    with pytest.raises(InputError, match=message):
        from_formula(formula, data.assign(when=pd.Timestamp("2020-01-01")), **options)


def test_a_repeated_name_matters_only_if_used(data):
    frame = pd.concat([data, data[["z"]]], axis=1)
    assert from_formula("y ~ x", frame).recipe.terms == ("x",)
    with pytest.raises(InputError, match=r"More than one column .* 'z'"):
        from_formula("y ~ .", frame)


def test_the_memory_limit(data, monkeypatch):
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "1e-6")
    assert from_formula("y ~ x", data).X.nbytes < 1000
    with pytest.raises(InputError, match=r"60 rows and 5 terms.*Reduce the rows.*MEMORY_GB"):
        from_formula("y ~ g * h", data)
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "lots")
    with pytest.raises(InputError, match="positive number"):
        from_formula("y ~ x + z", data)
