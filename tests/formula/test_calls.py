"""Expressions that Python or NumPy would read otherwise than a user of R means them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayesreg.errors import InputError
from bayesreg.formula import Recipe, from_formula

GRID = pd.MultiIndex.from_product(
    [[40, 60], [0, 1], [0, 1, 2], ["a&b", "c|d"]], names=["age", "sex", "k", "g"]
).to_frame(index=False)
GRID = GRID.assign(y=np.arange(24.0), **{"a|b": GRID.sex})
OLD, MALE, K = GRID.age > 50, GRID.sex == 1, GRID.k


def after_saving(design, new):
    return next(Recipe.from_json(design.recipe.to_json()).rows(new).chunks(100))[0]


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(age > 50 & sex == 1)", OLD & MALE),
        ("{ age > 50 && sex == 1 }", OLD & MALE),
        ("I(age > 50 and sex == 1 or k == 2)", (OLD & MALE) | (K == 2)),
        ("I(k == 2 | age > 50 & sex == 1)", (K == 2) | (OLD & MALE)),
        ("I((k == 2 | age > 50) & sex == 1)", ((K == 2) | OLD) & MALE),
        ("I((age > 50) & sex == 0)", OLD & ~MALE),
        ("I(sex & k == 0)", MALE & (K == 0)),
        ("I((sex & k) == 0)", ~MALE | (K == 0)),
        ("I(0 < k < 2 | sex)", (K == 1) | MALE),
        ("I(~age > 50)", ~OLD),
        ("I(not age > 50 and sex)", ~OLD & MALE),
        ("I(~k == 2 & ~sex)", (K != 2) & ~MALE),
        ("I((~k) == 2)", K > 9),
        ("I(g == 'a&b' & `a|b` == 1)", (GRID.g == "a&b") & MALE),
        ("where(age > 50 | k == 1, 3, 0)", 3 * (OLD | (K == 1))),
        ("C(age > 50 & sex == 1)", OLD & MALE),
    ],
)
def test_comparisons_bind_before_and_or_and_not(term, expected):
    design = from_formula(f"y ~ {term}", GRID)
    assert_array_equal(design.X[:, 0], expected)
    assert_array_equal(after_saving(design, GRID), design.X)


def test_the_precedence_holds_in_every_part_of_a_formula():
    design = from_formula("I(sex == 1 | k == 1) ~ age", GRID)
    assert_array_equal(design.y, MALE | (K == 1))
    assert design.recipe.responses == ("I((sex == 1) | (k == 1))",)
    right = "I((age > 50 & sex == 1).astype('int')) + (0 + I(age > 50 | sex) | g)"
    design = from_formula(f"Surv(y, k == 1 | k == 2) ~ {right}", GRID)
    assert_array_equal(design.y[:, 1], K > 0)
    assert_array_equal(design.X[:, 0], OLD & MALE)
    assert_array_equal(design.Z["g"]["values"][:, 0], OLD | MALE)


@pytest.mark.parametrize("term", ["I(k == 1 | 2)", "I(k == (1 | 2))", "I(k & 2 > 0)"])
def test_a_constant_is_no_condition(term):
    with pytest.raises(InputError, match=r"I\(k == 1 \| k == 2\)"):
        from_formula(f"y ~ {term}", GRID)


def test_a_saved_expression_keeps_the_precedence_that_it_was_fitted_with():
    recipe = Recipe.from_json("""{"version": 2, "responses": ["y"], "parts": [{"group": "i",
    "variables": [{"name": "i", "source": {"text": "I(age > 50 & sex == 1)",
    "columns": ["age", "sex"]}}]}]}""")
    assert_array_equal(next(recipe.rows(GRID).chunks(100))[0][:, 0], MALE)


def test_log_takes_a_base(data):
    design = from_formula("y ~ log(x, 10) + log(x, base=3) + log(x, k + 1) + log(log(x, 2))", data)
    log = np.log(data.x)
    expected = [
        log / np.log(10),
        log / np.log(3),
        log / np.log(data.k + 1),
        np.log(log / np.log(2)),
    ]
    assert design.recipe.terms[:3] == ("log(x, 10)", "log(x, base=3)", "log(x, k + 1)")
    assert_allclose(design.X, np.column_stack(expected))
    assert_array_equal(after_saving(design, data), design.X)
    assert_allclose(from_formula("y ~ offset(log(x, 2))", data).offset, np.log2(data.x))
    digits = from_formula("y ~ floor(log(x, 10))", {"x": [999, 1000], "y": [0, 1]})
    assert digits.X[:, 0].tolist() == [2, 3]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("np.maximum(x, z, k)", r"at most 2 arguments, not 3.*maximum\(maximum\(a, b\), c\)"),
        ("np.log(x, z)", r"one argument, not 2.*log\(x, base\)"),
        ("log(x, 2, z)", "not 3"),
        *((f"{f}(x, z)", "one argument") for f in ("sqrt", "exp10", "I", "np.arcsin")),
        *((f"{f}(x, 1, z)", "at most 2") for f in ("np.hypot", "np.logical_or", "np.round")),
        ("center(x, 1)", "one argument"),
        *((f"{f}(x, z)", "one variable") for f in ("poly", "scale", "ns")),
        ("I(sum(x, z))", "one argument"),
        ("scale(clip(x, 0, 1, z))", "at most 3"),
        ("poly(x, 2, True, 1)", "at most 3"),
        ("np.exp(x, out=z)", "no out="),
        ("log(z, where=z > 0)", r"where\(condition"),
    ],
)
def test_a_surplus_argument_is_refused(term, message, data):
    with pytest.raises(InputError, match=message):
        from_formula(f"y ~ {term}", data)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("factor(k)", "C(x)"),
        ("as.factor(k)", "C(x)"),
        ("relevel(g, ref='b')", "C(g, Treatment('b'))"),
        ("ifelse(x > 1, 1, 0)", "where(condition, a, b)"),
        ("te(x, z)", "ns(x, 3) * ns(z, 3)"),
        ("x + cluster(g)", "(1 | g)"),
        ("(1 | factor(k))", "C(x)"),
        ("ns(x, knots=c(1.2, 1.5))", "[1, 2]"),
        ("poly(x, 2, raw=TRUE)", "True"),
        ("I(g %in% c('a', 'b'))", "g.isin("),
        ("I(!k)", "~("),
        ("I(k %% 2)", "% or //"),
        ("splines::ns(x, 3)", "without its package"),
        ("arcsin(z)", "np.arcsin()"),
        ("I(2 * C(k))", "whole term"),
        ("lgo(x)", "log, log10"),
    ],
)
def test_a_function_that_is_not_ours_gets_our_spelling(theirs, ours, data):
    with pytest.raises(InputError) as caught:
        from_formula(f"y ~ {theirs}", data)
    assert ours in str(caught.value)


def test_names_and_labels_may_look_like_r(data):
    frame = data.rename(columns={"x": "factor", "z": "T", "a b": "c(!)", "h": "mean"})
    formula = "y ~ factor + I(k >= T) + `c(!)` + I(g != 'cut(!)') + I(T - T.mean()) + mean %in% g"
    assert from_formula(formula, frame).X.shape == (60, 10)
