"""A float32 is the decimal that was written, wherever its last digits would matter."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesreg as br
from bayesreg.data.columns import label
from bayesreg.formula import Recipe, from_formula

RNG = np.random.default_rng(0)
WRITTEN = pd.DataFrame(
    {"dose": [0.1, 0.2, 0.4, 0.7] * 6, "y": RNG.normal(size=24), "x": RNG.normal(size=24)}
).assign(t=np.arange(1.0, 25), e=1, g=["a"] * 12 + ["b"] * 12)
SINGLE = WRITTEN.astype({"dose": "float32"})


def columns(recipe, new):
    return next(recipe.rows(new).chunks(100))[0]


@pytest.fixture(params=["float32", "Float32", "float32[pyarrow]", "polars", "parquet", "stata"])
def single(request, tmp_path):
    if request.param == "parquet":
        SINGLE.to_parquet(path := tmp_path / "doses.parquet")
    elif request.param == "stata":
        SINGLE.to_stata(path := tmp_path / "doses.dta", write_index=False)
    elif request.param == "polars":
        return pl.from_pandas(SINGLE)
    else:
        return SINGLE.astype({"dose": request.param})
    return path


def test_conditions_take_the_rows_as_written(single):
    right = "I(dose > 0.2) + I(dose >= 0.7) + I(dose == 0.4) + floor(10 * dose) + dose.isin([0.1])"
    expected = [[0, 0, 0, 1, 1], [0, 0, 0, 2, 0], [1, 0, 1, 4, 0], [1, 1, 0, 7, 0]] * 6
    for fitted in (single, WRITTEN):
        design = from_formula(f"y ~ {right}", fitted)
        for X in (design.X, columns(design.recipe, single), columns(design.recipe, WRITTEN)):
            assert_array_equal(X, expected)
    saved = Recipe.from_json(from_formula("y ~ I(dose > 0.2)", single).recipe.to_json())
    assert_array_equal(columns(saved, single)[:, 0], [0, 0, 1, 1] * 6)


def test_levels_are_as_written(single):
    for fitted in (single, WRITTEN, SINGLE.astype({"dose": "category"})):
        design = from_formula("y ~ dose", fitted, factors="dose", reference={"dose": 0.2})
        assert design.recipe.terms == ("dose[T.0.1]", "dose[T.0.4]", "dose[T.0.7]")
        for X in (design.X, columns(design.recipe, single), columns(design.recipe, WRITTEN)):
            assert_array_equal(X, np.tile(np.eye(4)[:, [0, 2, 3]], (6, 1)))


def test_groups_strata_and_classes_are_as_written():
    doses = ("0.1", "0.2", "0.4", "0.7")
    assert tuple(from_formula("y ~ (1 | dose)", SINGLE).recipe.groupings[0].levels) == doses
    assert br.Model("dose ~ x", SINGLE, family="ordinal")._regression.recipe.classes == doses
    for formula in ("Surv(dose, e) ~ x", "Surv(t, e) ~ x + strata(dose, g)"):
        modes = [br.Model(formula, d, family="cox").map(0.01) for d in (SINGLE, WRITTEN)]
        times = [0.2, 0.7] if "strata" not in formula else 6
        expected = modes[1].predict(WRITTEN, times=times)
        for new in (SINGLE, WRITTEN):
            assert_allclose(modes[0].predict(new, times=times), expected)


def test_a_file_that_was_fitted_to_every_digit_predicts_as_it_did():
    recipe = Recipe.from_json("""{"version": 2, "responses": ["y"], "parts": [
    {"group": "i", "variables": [
        {"name": "i", "source": {"text": "I(dose > 0.2)", "columns": ["dose"]}}]},
    {"group": "d", "variables": [{"name": "d", "source": "dose", "suffixes": ["T.2"],
        "levels": ["0.10000000149011612", "0.20000000298023224"],
        "baseline": "0.10000000149011612"}]}]}""")
    assert columns(recipe, SINGLE[:2]).tolist() == [[0, 0], [1, 1]]


def test_exact_numbers_keep_their_digits():
    exact = [2.0**-14, 1234567.25, 0.1 + 0.2, 1e-300]
    assert [float(label(x)) for x in exact] == exact
    large = {"x": np.float32([2**30, 0.5]), "y": [0, 1]}
    assert from_formula("y ~ I(x)", large).X[0, 0] == 2**30
