"""Ordered factors, dates, splines, offsets, rows of weight 0, and formulas of great size."""

from dataclasses import replace
from datetime import timedelta, timezone
from functools import partial
from math import comb

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from dateutil import tz
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.interpolate import BSpline

import bayesreg as br
from bayesreg.errors import DataWarning, InputError
from bayesreg.formula import Recipe, from_formula

ORDER = ["low", "mid", "high"]
DAYS = np.array([0, 10, 31, 32, 45, 60, 70, 366])


def on_new_rows(design, new, saved=True):
    recipe = Recipe.from_json(design.recipe.to_json()) if saved else design.recipe
    return next(recipe.rows(new).chunks(10**6))[0]


def least_squares(design):
    return np.linalg.lstsq(np.column_stack([np.ones(len(design.y)), design.X]), design.y)[0]


@pytest.fixture
def ranked():
    o = pd.Categorical(ORDER * 2, ORDER, ordered=True)
    return pd.DataFrame({"o": o, "p": o[::-1], "y": [0.0, 10, 10] * 2})


@pytest.fixture
def dated():
    date = pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D")
    return pd.DataFrame({"date": date, "y": 3 + 0.5 * DAYS})


def test_an_ordered_factor_is_compared_in_its_order(ranked):
    design = from_formula("y ~ I(o >= 'mid')", ranked)
    assert_allclose(least_squares(design), [0, 10], atol=1e-12)
    backwards = pd.Categorical(["high", "low"], ORDER[::-1], ordered=True)
    for new in (["high", "low"], backwards):
        assert on_new_rows(design, {"o": new}).tolist() == [[1], [0]]
    with pytest.raises(InputError, match="has 'top' in row 0"):
        on_new_rows(design, {"o": ["top"]})
    design = from_formula("y ~ I('low' < o < 'high') + I(o > p)", ranked)
    assert design.X[:3].tolist() == [[0, 0], [1, 0], [0, 1]]


def test_python_sees_the_fitted_order_on_new_rows(ranked):
    design = from_formula("y ~ I(o.cat.codes) + I((o >= 'mid').astype('int'))", ranked)
    assert on_new_rows(design, {"o": ["high", "low"]}, saved=False).tolist() == [[2, 1], [0, 0]]


@pytest.mark.parametrize("dtype", [str, pd.CategoricalDtype(ORDER)])
def test_a_comparison_without_an_order_is_refused(dtype, ranked):
    for term in ("I(o >= 'mid')", "I(p >= o)"):
        with pytest.raises(InputError, match="need an order"):
            from_formula(f"y ~ {term}", ranked.astype({"o": dtype}))
    with pytest.raises(InputError, match="'top' is not a level of 'p'"):
        from_formula("y ~ I(p >= 'top')", ranked)


def test_version_1_keeps_the_alphabetical_comparison_that_it_was_fitted_with(ranked):
    recipe = Recipe.from_json("""{"version": 1, "responses": ["y"], "parts": [{"group": "i",
    "variables": [{"name": "i", "expression": "I(o >= 'mid')", "columns": ["o"], "suffixes": null,
    "text_columns": ["o"], "learned": []}]}]}""")
    assert next(recipe.rows(ranked).chunks(3))[0].tolist() == [[0], [1], [0]]


@pytest.mark.parametrize("unit", ["datetime64[s]", "datetime64[ns]", "date32[pyarrow]", object])
def test_a_date_is_a_slope_per_day(unit, dated):
    design = from_formula("y ~ date", dated.assign(date=dated.date.dt.date.astype(unit)))
    assert_allclose(least_squares(design), [3 - 0.5 * 18262, 0.5])
    assert on_new_rows(design, {"date": ["1970-01-03", "1969-12-31 12:00"]}).tolist() == [
        [2],
        [-0.5],
    ]


def test_expressions_of_dates_fit_and_are_saved(dated):
    design = from_formula("y ~ C(date.dt.month) + I(date > '2020-02-01') + center(date)", dated)
    assert design.recipe.terms[:2] == ("C(date.dt.month)[T.2]", "C(date.dt.month)[T.3]")
    columns = [
        (DAYS >= 31) & (DAYS < 60),
        (DAYS >= 60) & (DAYS < 91),
        DAYS > 31,
        DAYS - DAYS.mean(),
    ]
    for X in (design.X, on_new_rows(design, dated), on_new_rows(design, dated.astype(str))):
        assert_allclose(X, np.column_stack(columns))
    with pytest.warns(DataWarning, match="2 of 3 new rows.*'date'"):
        on_new_rows(design, {"date": ["2020-01-05", None, "?"]})


def test_new_dates_are_taken_to_the_time_zone_of_the_fit(dated):
    seoul = dated.assign(date=dated.date.dt.tz_localize("Asia/Seoul"))
    design = from_formula("y ~ date + I(date.dt.day) + I(date >= '2020-02-01')", seoul)
    assert_allclose(design.X[2], [18262 + 31 - 9 / 24, 1, 1])
    for new in (dated, seoul.assign(date=seoul.date.dt.tz_convert("UTC"))):
        assert_allclose(on_new_rows(design, new), design.X)


@pytest.mark.parametrize(
    ("zone", "name", "hours"),
    [
        (tz.gettz("Europe/London"), "Europe/London", [0, 1]),
        (tz.tzutc(), "UTC", [0, 0]),
        (tz.tzoffset(None, 19800), "UTC+05:30", [5.5, 5.5]),
        (timezone(timedelta(hours=-3.5)), "UTC-03:30", [-3.5, -3.5]),
        (timezone(timedelta(hours=9), "JST"), "UTC+09:00", [9, 9]),
        (timezone(timedelta(hours=1), "CET"), "UTC+01:00", [1, 1]),  # with no summer time
    ],
)
def test_every_kind_of_time_zone_reads_new_dates(zone, name, hours):
    text = pd.Series(["2020-01-01 12:00", "2020-07-01 12:00"])
    date = pd.to_datetime(text).dt.tz_localize(zone)
    formula = "y ~ date + I(date.dt.hour) + I(date > '2020-07-01 11:59')"
    design = from_formula(formula, {"date": date, "y": [0, 1]})
    assert design.recipe.dates == {"date": name}
    days = np.array([18262.5, 18444.5]) - np.array(hours) / 24
    for new in (text, date, date.astype(str), date.dt.tz_convert("Asia/Tokyo")):
        X = on_new_rows(design, {"date": new})
        assert_allclose(X, np.column_stack([days, [12, 12], [0, 1]]), rtol=1e-12)


def test_a_zone_that_was_saved_as_dateutil_prints_it():
    def hour(zone, date):
        recipe = from_formula("y ~ date", {"date": ["2020-01-01"], "y": [0]}).recipe
        rows = replace(recipe, dates={"date": zone}).rows({"date": date})
        return 24 * (next(rows.chunks(1))[0].item() - 18262)

    noon = pd.Series([pd.Timestamp("2020-01-01 12:00", tz=tz.tzoffset(None, 3600))])
    assert hour("tzoffset(None, 3600)", noon) == pytest.approx(11)
    assert hour("tzfile('/any/zoneinfo/Asia/Seoul')", ["2020-01-01 12:00"]) == pytest.approx(3)
    with pytest.raises(InputError, match="'date' in the time zone tzoffset"):
        hour("tzoffset(None, 3600)", ["2020-01-01 12:00"])


def test_what_is_no_date_is_refused(dated):
    for term in ("I(date > '01/02/2020')", "I(date > 2020)", "I(date == 'soon')"):
        with pytest.raises(InputError, match="stands for a date of 'date'"):
            from_formula(f"y ~ {term}", dated)
    with pytest.raises(InputError, match="'18262' stands for a date"):
        on_new_rows(from_formula("y ~ date", dated), {"date": [18262]})
    with pytest.raises(InputError, match="needs a column of dates"):
        from_formula("date ~ I(y.dt.month)", dated)


def test_the_dot_takes_dates_only_if_they_are_named(dated):
    assert from_formula("y ~ . + date", dated).recipe.terms == ("date",)
    assert from_formula("y ~ . - date + I(date.dt.year)", dated).X[-1] == 2021
    assert from_formula("y ~ I(date.dt.weekday)", dated).X[0] == 2  # a Wednesday
    design = from_formula("y ~ .", dated, factors="date")
    assert_array_equal(on_new_rows(design, {"date": ["2020-01-11"]}), design.X[1:2])


def test_dates_written_as_text(dated, tmp_path):
    text = dated.assign(date=dated.date.dt.strftime("%d/%m/%Y"))
    text.to_csv(path := tmp_path / "dated.csv", index=False)
    formula = "y ~ date + C(date.dt.month) + I(date > '2020-02-01')"
    design = from_formula(formula, path)
    assert_array_equal(design.X, from_formula(formula, dated).X)
    assert_array_equal(on_new_rows(design, text), design.X)
    with pytest.raises(InputError, match=r"names, ids or dates.*exclude="):
        from_formula("y ~ .", path)
    assert from_formula("y ~ I(date.str[-4:])", text).recipe.terms[0].endswith("[T.2021]")


def test_a_row_of_weight_zero_has_no_level():
    frame = pd.DataFrame({"g": list("abbccdd"), "y": [0.0, 1, 2, 5, 6, 8, 9]})
    mode = br.Model("y ~ g", frame, weights=[0, 1, 1, 1, 1, 1, 1]).map(0.5)
    assert_allclose(mode.predict({"g": list("bcd")}), [2.914, 4.793, 7.793], atol=5e-4)
    with pytest.raises(InputError, match="no such level"):
        mode.predict(frame)


@pytest.mark.parametrize(
    "formula",
    ["y ~ bs(x, df=5) + ns(x, 3) + g", "h ~ log(z)", "log(z) ~ I(x - x.mean())", "y ~ scale(x)"],
)
def test_a_row_of_weight_zero_is_as_if_absent(formula, data):
    data = data.assign(z=data.y, w=np.arange(60) > 0)
    data.loc[0, ["x", "z", "g", "h"]] = [99.0, -1.0, "A", "neither"]
    weighted, without = from_formula(formula, data, weights="w"), from_formula(formula, data[1:])
    assert replace(weighted.recipe, weights=False) == without.recipe
    assert_allclose(weighted.X[1:], without.X)
    assert_allclose(weighted.y[1:], without.y)
    assert np.isfinite(weighted.X).all() and np.isfinite(weighted.y).all()


def test_ns_is_rs():
    """In R 4.6: predict(splines::ns(c(1, 2, 3, 5, 8, 13, 21), 3), c(-2, 4, 30))."""
    x = np.array([1, 2, 3, 5, 8, 13, 21])
    design = from_formula("y ~ ns(x, 3)", {"x": x, "y": x / 2})
    expected = [
        [0.3328083359, -0.7936198780, 0.4608115421],
        [-0.1550105366, 0.5854830013, -0.3395994488],
        [-1.0708390646, 0.4766162311, 1.5942228336],
    ]
    assert design.recipe.terms == ("ns(x, 3)[1]", "ns(x, 3)[2]", "ns(x, 3)[3]")
    assert_allclose(on_new_rows(design, {"x": [-2, 4, 30]}), expected, atol=1e-10)
    w = least_squares(design)
    assert_allclose(w[0] + np.array(expected) @ w[1:], [-1, 2, 15], atol=1e-8)


@pytest.mark.parametrize("term", ["cr(x, df=4)", "cc(x, df=4)", "bs(x, include_intercept=True)"])
def test_an_unpenalised_spline_that_holds_the_constant_names_ns(term, data):
    for flat in ({"prior": br.Uniform()}, {"penalty_factors": {term: 0}}):
        with pytest.raises(InputError, match=r"add up to 1.*Use ns\("):
            br.Model(f"y ~ z + {term}", data, **flat)
    with pytest.raises(InputError, match=r"add up to 1.*Use ns\("):
        br.Model(f"y ~ {term}", data).map(0)
    br.Model(f"y ~ {term}", data).map(0.1)
    br.Model(f"y ~ 0 + {term}", data, prior=br.Uniform())
    br.Model("y ~ ns(x, 4) + cr(z, df=3, constraints='center')", data, prior=br.Uniform())


def test_ties_at_a_bound_move_the_knots_to_quantiles_of_the_distinct_values():
    s = np.append(np.zeros(63), np.arange(1, 38))
    design = from_formula("y ~ bs(s, df=5)", {"s": s, "y": s**3})
    expected = BSpline.design_matrix(s, np.pad([0, 37 / 3, 74 / 3, 37], 3, "edge"), 3).toarray()
    assert_allclose(design.X, expected[:, 1:], atol=1e-12)
    assert np.linalg.matrix_rank(from_formula("y ~ ns(s, 4)", {"s": -s, "y": s}).X) == 4


def test_the_smallest_cubic_splines(data):
    x = np.linspace(0, 4, 5)
    design = from_formula("y ~ cr(x, df=2) + cc(x, df=2)", {"x": x, "y": x})
    wave = np.array([0, 0.5, 1, 0.5, 0])
    assert_allclose(design.X, np.column_stack([1 - x / 4, x / 4, 1 - wave, wave]), atol=1e-14)


@pytest.mark.parametrize(
    ("term", "option"), [("offset(log(x))", "exposure"), ("offset(`x`)", "offset")]
)
def test_an_offset_in_the_formula_is_the_option(term, option, data):
    design = from_formula(f"y ~ . + {term}", data)
    expected = from_formula("y ~ .", data, **{option: "x"})
    assert design.recipe.to_json().replace(f" + {term}", "") == expected.recipe.to_json()
    assert_array_equal(design.offset, expected.offset)


def test_any_expression_may_be_an_offset(data):
    design = from_formula("y ~ g + offset(log(x / 1000)) + offset(z) + offset(k)", data)
    expected = np.log(data.x / 1000) + data.z + data.k
    assert_allclose(design.offset, expected)
    rows = Recipe.from_json(design.recipe.to_json()).rows(data.assign(x=data.x * (data.index > 0)))
    with pytest.warns(DataWarning, match="1 of 60"):
        ((X, offset, _, complete),) = rows.chunks(60)
    assert X.shape == (60, 2) and complete.tolist() == [False] + [True] * 59
    assert_allclose(offset[1:], expected[1:])


def test_partitions_give_what_the_frame_gives(data):
    o = pd.Categorical(ORDER * 20, ORDER, ordered=True)
    date = pd.date_range("2020-01-01", periods=60, freq="D")
    data = data.assign(o=o, date=date, w=data.k * (data.g != "a") * (data.index >= 20))
    formula = "y ~ g + I(o >= 'mid') + date + C(date.dt.month) + offset(2 * z) + offset(log(x))"
    tall = from_formula(formula, dd.from_pandas(data, npartitions=3), weights="w")
    design = from_formula(formula, data, weights="w")
    assert tall.recipe == replace(design.recipe, date_column=None)
    assert_allclose(*(x.R.T @ x.R for x in (tall.triangle(), design.triangle())), atol=1e-8)


def numbered(p):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(5, p + 1))).add_prefix("v")


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("(.)**3", "more than 1,000,000 terms"),
        (f"({'+'.join(f'v{j}' for j in range(1, 21))})^8", "1,000,000 terms or multiplications"),
        ("(.)**999999999", "more than 1,000,000 terms"),
        ("*".join(f"v{j}" for j in range(1, 40)), "more than 1,000,000 terms"),
        *((f"I({'+'.join(['v1'] * k)})", "more than 250 operations") for k in (260, 400, 5000)),
        ("(v1 + " * 400 + "v2" + ")" * 400, "more than 250 operations or brackets"),
        (":".join(f"C(v{j} > 0)" for j in range(1, 40)), "more than 12 factors"),
        (":".join(f"C(v{j})" for j in range(1, 10)), "more than 1,000,000 terms"),
    ],
    ids=lambda text: text[:20],
)
def test_limits(right, message):
    with pytest.raises(InputError, match=message):
        from_formula(f"v0 ~ {right}", numbered(2000))


@pytest.mark.parametrize(
    ("term", "message"),
    [
        *((f"{f}(x, df=50000)", "limit is 2,000") for f in ("cr", "cs", "cc", "ns", "bs")),
        ("bs(x, df=10**7)", "10,000,000 columns"),
        ("ns(x, knots=np.linspace(0.1, 0.9, 50000))", "limit is 2,000"),
        ("poly(x, 50000)", "limit is 2,000"),
        ("poly(x, 10**9, raw=True)", "limit is 2,000"),
        ("C(x, contr.sum)", "limit is 2,000"),
        ("s(x, k=50000)", "from 4 to 500"),
        *((f"bs(x, degree={d})", "whole number from 0 to 30") for d in (20000, 2.5, -1)),
        *((f"{f}500)", "MEMORY_GB") for f in ("cr(x, ", "ns(x, ", "bs(x, ", "poly(x, ", "s(x, k=")),
    ],
)
def test_a_basis_that_is_too_large_is_refused_before_it_is_built(term, message, monkeypatch):
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "1")
    x = np.linspace(0, 1, 100_000)
    with pytest.raises(InputError, match=message):
        from_formula(f"y ~ {term}", {"x": x, "y": x})


def test_large_formulas_within_the_limits():
    frame = numbered(5000)
    assert_array_equal(
        from_formula("v0 ~ " + " + ".join(frame.columns[1:]), frame).X, frame.iloc[:, 1:]
    )
    design = from_formula("v0 ~ (.)**6", frame.iloc[:, :11])
    assert design.X.shape[1] == sum(comb(10, k) for k in range(1, 7))
    assert_allclose(design.X[:, -1], frame.iloc[:, 5:11].prod(axis=1))
    design = from_formula(f"v0 ~ I({'+'.join(['v1'] * 250)})", frame.iloc[:, :2])
    assert_allclose(on_new_rows(design, frame)[:, 0], 250 * frame.v1)


def test_a_factor_of_many_levels_is_sparse(monkeypatch):
    monkeypatch.setenv("BAYESREG_MEMORY_GB", "0.01")
    rng, n = np.random.default_rng(0), 20_000
    frame = pd.DataFrame({"y": 1.0, "x": rng.normal(size=n), "k": rng.permutation(n) % 5000})
    design = from_formula("y ~ x * C(k)", frame)
    indicators = sparse.eye_array(5000, format="csr")[frame.k.to_numpy()][:, 1:]
    x = frame[["x"]].to_numpy()
    expected = sparse.hstack([x, indicators, indicators * x], format="csr")
    assert (expected != design.X).nnz == 0
    with pytest.warns(DataWarning, match="1 of 3"):
        X = on_new_rows(design, frame[:3].assign(x=[np.nan, *frame.x[1:3]]))
    assert (expected[1:3] != X[1:]).nnz == 0


@pytest.fixture
def births():
    rng, n = np.random.default_rng(0), 100
    columns = {"age": rng.normal(23, 5, n), "smoke": 1 * (rng.random(n) < 0.9)}
    return pd.DataFrame(columns).assign(
        y=rng.normal(size=n), g=["a", "b"] * 50, **{"a b": 9 + rng.random(n)}
    )


@pytest.mark.parametrize(
    ("right", "name"),
    [
        ("age * smoke", "age"),
        ("g / age", "age"),
        ("log(age) * g", "log(age)"),
        ("`a b` * g", "`a b`"),
    ],
)
def test_a_penalised_product_of_an_uncentred_number_warns(right, name, births):
    with pytest.warns(DataWarning, match="far from centred") as caught:
        br.Model(f"y ~ {right}", births, prior=br.Laplace())
    assert len(caught) == 1 and f"Write center({name})" in str(caught[0].message)


def test_other_products_do_not_warn(births):
    model = partial(br.Model, data=births, prior=br.Laplace())
    model("y ~ center(age) * smoke + smoke * g + ns(age, 2) * g + `a b`")
    model("y ~ age * smoke", prior=br.Uniform())
    model("y ~ age * smoke", penalty_factors={"age:smoke": 0})
